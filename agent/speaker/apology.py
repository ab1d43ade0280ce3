"""Says sorry when a turn can't be answered, so that the caller is never left in silence."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from ...languages.english import ENGLISH
from ...languages.known import language_for, language_of
from ...languages.language import Language
from ...tts.running.runner import VoiceRunner
from ...tts.voice_set import Voices
from .. import events
from ..config import ResponseConfig
from ..turns.thresholds import MS
from .reply import Reply

log = logging.getLogger(__name__)

ECHO_DELAY = 500 * MS
MAX_VOICES = 3  # Each voice that hangs costs a timeout.


class Apologies:
    """Makes one call's apologies. Times are in the caller's samples.

    A turn that begins over an apology may be its echo. After one such turn the apology is said
    again and can't be interrupted, and after two there is none, so that it can't loop.
    """

    def __init__(self, voices: Voices, emit: events.Emit) -> None:
        self.wording: str | None = None
        """None is the built-in words, and an empty text is no apology at all."""
        self.now = 0
        self._voices, self._emit = voices, emit
        self._current: Reply | None = None
        self._in_other_voices: list[Reply] = []
        self._ended_at = -math.inf
        self._turns_over_apology = 0
        self._covers_last_turn = False
        self._cut_cause: str | None = None  # Set while the sound that cut one off is not known.
        self._last_heard = ""

    @property
    def are_interruptible(self) -> bool:
        return not self._turns_over_apology

    def turn_opened(self, at: int, playing: Reply | None) -> None:
        is_playing = playing is not None and playing is self._current
        is_over = is_playing or at < self._ended_at + ECHO_DELAY
        self._turns_over_apology = self._turns_over_apology + 1 if is_over else 0
        self._covers_last_turn = False

    def typed(self, text: str) -> None:
        self._turns_over_apology, self._last_heard = 0, text

    def for_transcript(self, text: str | None, config: ResponseConfig) -> Reply | None:
        """Return the apology again if what cut it off had no words."""
        cause, self._cut_cause = self._cut_cause, None
        self._last_heard = text or self._last_heard
        return self._begin(cause, config) if cause and text == "" else None

    def for_lost_turn(self, config: ResponseConfig) -> Reply | None:
        """Return one apology for all the turns so far, however many a recogniser still holds."""
        return None if self._covers_last_turn else self._begin("stt_failed", config)

    def after(self, reply: Reply, outcome: events.Outcome) -> Reply | None:
        """Return what should follow a reply that has ended."""
        if not reply.apology_for:
            cause = reply.lost_to if reply.is_answer else None
            return self._begin(cause, reply.config) if cause else None
        self._ended_at = self.now
        self._cut_cause = reply.apology_for if outcome == "turn_detected" else None
        return self._next() if reply.lost_to else None

    def _next(self) -> Reply | None:
        self._current = self._in_other_voices.pop(0) if self._in_other_voices else None
        return self._current

    def _begin(self, cause: str, config: ResponseConfig) -> Reply | None:
        is_under_way = self._current and not self._current.has_ended
        if self.wording == "" or not config.spoken or is_under_way or self._turns_over_apology > 1:
            return None
        self._covers_last_turn = True
        self._in_other_voices = list(islice(self._in_each_voice(cause, config), MAX_VOICES))
        if not self._in_other_voices:
            log.warning("No voice can read the apology. Reword it with --apology.")
        return self._next()

    def _in_each_voice(self, cause: str, config: ResponseConfig) -> Iterator[Reply]:
        own = config.speech.runner
        language = language_for(own.voice.language)

        def order(runner: VoiceRunner) -> tuple[bool, bool]:
            has_failed = runner is own and cause == "tts_failed"
            return has_failed, language_for(runner.voice.language).code != language.code

        for runner in sorted(dict.fromkeys([own, *self._voices.all]), key=order):
            if text := self._text_for(runner, language):
                speech = replace(config.speech, runner=runner, switches_voice=False)
                reply = Reply(replace(config, speech=speech), self._emit, apology_for=cause)
                reply.write(text)
                reply.finish_text()
                yield reply

    def _text_for(self, runner: VoiceRunner, language: Language) -> str | None:
        """Return a wording that the voice can read, in the caller's language if possible."""
        heard = language_of(self._last_heard, otherwise=language)
        languages = heard, language, language_for(runner.voice.language), ENGLISH
        texts = [one.apology for one in languages] if self.wording is None else [self.wording]
        return next((text for text in texts if text and not runner.unreadable(text)), None)
