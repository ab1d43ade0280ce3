"""Holds the loaded voices, and links each to the fallback and to the others."""

import logging
from collections.abc import Sequence

from ..runtime.models.files import ModelError
from .running.runner import VoiceRunner
from .voice import VoiceError

log = logging.getLogger(__name__)


class Voices:
    """The voices that a server or a command speaks with. The first is the default."""

    def __init__(self, runners: Sequence[VoiceRunner], fallback: VoiceRunner | None = None) -> None:
        self._runners: dict[str, VoiceRunner] = {}
        for runner in [*runners, *([fallback] if fallback else [])]:
            if self._runners.setdefault(name := runner.voice.name, runner) is not runner:
                raise ModelError(f"Two voices are called {name!r}. Add #name=... to one.")
            runner.fallback = None if runner is fallback else fallback
        self.all = list(self._runners.values())
        for runner in self.all:
            runner.others = [other for other in self.all if other is not runner]
        self.default = self.all[0]

    def get(self, name: str) -> VoiceRunner | None:
        return self._runners.get(name)

    async def warm_up(self) -> None:
        """Warm up each voice. Raises ModelError if one that has no fallback fails."""
        for runner in self.all:
            try:
                # Piper warms itself, but the default voice's cost has to be measured.
                if runner is self.default or not runner.is_stepwise:
                    await runner.warm_up()
            except VoiceError as error:
                if not runner.fallback:
                    raise ModelError(str(error)) from error
                log.warning("%s Until it works, the fallback voice speaks.", error)

    async def close(self) -> None:
        for runner in self.all:
            await runner.close()
