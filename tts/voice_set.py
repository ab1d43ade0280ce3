"""The voices that are loaded."""

import logging
from collections.abc import Sequence

from ..runtime.models.files import ModelError
from .runner import Speaker
from .voice import VoiceError

log = logging.getLogger(__name__)


class Voices:
    """The voices that a server or a command speaks with. The first is the default."""

    def __init__(self, speakers: Sequence[Speaker], fallback: Speaker | None = None) -> None:
        self._speakers: dict[str, Speaker] = {}
        for speaker in [*speakers, *([fallback] if fallback else [])]:
            if self._speakers.setdefault(name := speaker.voice.name, speaker) is not speaker:
                raise ModelError(f"Two voices are called {name!r}. Add #name=... to one.")
            speaker.fallback = None if speaker is fallback else fallback

    @property
    def default(self) -> Speaker:
        return next(iter(self._speakers.values()))

    @property
    def all(self) -> list[Speaker]:
        return list(self._speakers.values())

    def get(self, name: str) -> Speaker | None:
        return self._speakers.get(name)

    async def warm_up(self) -> None:
        """Raises ModelError, unless the voice that fails has a fallback."""
        for speaker in self.all:
            try:
                if not speaker.is_level:  # Piper warms itself, to find its gain.
                    await speaker.warm_up()
            except VoiceError as error:
                if not speaker.fallback:
                    raise ModelError(str(error)) from error
                log.warning("%s Until it works, the fallback voice speaks.", error)

    async def close(self) -> None:
        for speaker in self.all:
            await speaker.close()
