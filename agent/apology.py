"""Says sorry when a turn can't be answered, so that the caller is never left in silence."""

import math
from dataclasses import replace

from ..tts.runner import VoiceRunner
from ..tts.text.scripts import base_language, language_of
from ..tts.voice_set import Voices
from . import events
from .config import ResponseConfig
from .reply import Reply

MAX_VOICES = 3  # Each voice that hangs costs a timeout.
_TEXTS = {
    "en": "Sorry, something went wrong. Please try again.",
    "zh": "抱歉，出了点问题，请再试一次。",
    "de": "Entschuldigung, etwas ist schiefgegangen. Bitte versuchen Sie es noch einmal.",
    "es": "Lo siento, algo ha fallado. Inténtelo de nuevo, por favor.",
    "fr": "Désolé, un problème est survenu. Veuillez réessayer.",
    "it": "Mi dispiace, qualcosa è andato storto. Riprovi, per favore.",
    "pt": "Desculpe, algo correu mal. Tente novamente, por favor.",
    "ru": "Извините, что-то пошло не так. Попробуйте ещё раз.",
}


class Apologies:
    """Makes one call's apologies. Nothing that an apology causes leads to a new one."""

    def __init__(self, wording: str | None, voices: Voices, emit: events.Emit) -> None:
        """`wording` is None for the built-in words, and empty for no apology."""
        self._wording, self._voices, self._emit = wording, voices, emit
        self._attempts: list[Reply] = []  # The one under way, then one for each other voice.
        self._ended_at = -math.inf
        self._turn_was_over_apology = False
        self._last_heard = ""

    def turn_opened(self, at: int, playing: Reply | None) -> None:
        self._turn_was_over_apology = at < self._ended_at or bool(playing and playing.apology_for)

    def heard(self, text: str) -> None:
        self._last_heard = text or self._last_heard

    def for_lost_turn(self, config: ResponseConfig) -> Reply | None:
        # Without a transcript, an apology's echo can't be told from the caller.
        return None if self._turn_was_over_apology else self._begin("stt_failed", config)

    def after(self, reply: Reply, now: int) -> Reply | None:
        """Return what should follow a reply that has ended."""
        if not reply.apology_for:
            cause = reply.lost_to if reply.is_answer and reply.config.spoken else None
            return self._begin(cause, reply.config) if cause else None
        self._ended_at = now
        self._attempts = self._attempts[1:] if reply.lost_to else []
        return self._attempts[0] if self._attempts else None

    def _begin(self, cause: str, config: ResponseConfig) -> Reply | None:
        if not config.spoken or (self._attempts and not self._attempts[0].has_ended):
            return None
        own = config.speech.runner
        language = base_language(own.voice.language)

        def order(runner: VoiceRunner) -> tuple[bool, bool]:
            has_failed = runner is own and cause == "tts_failed"
            return has_failed, base_language(runner.voice.language) != language

        self._attempts = []
        for runner in sorted(dict.fromkeys([own, *self._voices.all]), key=order):
            if len(self._attempts) < MAX_VOICES and (text := self._text_for(runner, language)):
                speech = replace(config.speech, runner=runner)
                reply = Reply(replace(config, speech=speech), self._emit, apology_for=cause)
                reply.write(text)
                reply.finish_text()
                self._attempts.append(reply)
        return self._attempts[0] if self._attempts else None

    def _text_for(self, runner: VoiceRunner, language: str) -> str | None:
        """Return a wording that the voice can read, in the caller's language if possible."""
        heard = ["zh"] if language_of(self._last_heard) == "zh" else []
        languages = *heard, language, base_language(runner.voice.language), "en"
        texts = map(_TEXTS.get, languages) if self._wording is None else [self._wording]
        return next((text for text in texts if text and not runner.unreadable(text)), None)
