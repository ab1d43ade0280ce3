"""Divides a text's chunks into phrases, each with one voice, one speed and one style."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..languages.known import detected_codes, language_of
from ..languages.scripts import CJK_MARKS, HAN, SYLLABLE_S, base_language, join, length
from .growing import GrowingPhrase
from .options import MAX_SPEED, MAX_STYLE_CHARS, MIN_SPEED, SpeechOptions
from .running.runner import VoiceRunner
from .text.tokens import Cue, Cut, Pronunciation, Token
from .voice import Phrase

SENTENCE_CHARS = 100  # This much of its sentence so far counts towards a phrase's language.
SHORT_SENTENCE = 3  # A sentence of less length, such as "OK!", is in the language of the last.
# A slow encoder may take this share of its phrase's duration, on a slow and busy machine.
SLOW_ENCODER_RTF = 0.3


@dataclass(frozen=True)
class PlannedPhrase:
    runner: VoiceRunner
    tokens: list[Token]
    speed: float
    style: str | None

    def phrase(self, following: Sequence[str], is_awaited: bool = False) -> Phrase:
        words, given = [token.spoken for token in self.tokens], pronunciations_of(self.tokens)
        if following or is_awaited:
            return GrowingPhrase(words, self.speed, self.style, given, [*following], is_awaited)
        return Phrase(words, self.speed, self.style, given)


class Phrasing:
    """Plans the phrases of one text, in order."""

    def __init__(self, options: SpeechOptions) -> None:
        own, self._options = options.runner, options
        others = own.others if options.switches_voice else []
        self._runners = [own, *filter(None, [own.fallback]), *others]
        # A voice that may read any script is not known to be worse at either language.
        detected = detected_codes() & {_language(runner) for runner in (own, *others)}
        is_multilingual = len(detected) > 1 and _language(own) in detected
        self._follows_language = is_multilingual and own.has_scripts
        self._sentence, self._last_language, self._cued_style = "", "", ""

    def readable_parts(self, token: Token) -> list[Token]:
        """Return the token, or its parts if it takes two voices, or nothing if none reads it."""
        for parts in ([token], _by_script(token)):
            if all(any(_reads(runner, [part]) for runner in self._runners) for part in parts):
                return parts
        return []

    def runner_for(self, tokens: list[Token]) -> VoiceRunner | None:
        """Return the first voice that reads all of them, and if possible one of their language."""
        readers = [runner for runner in self._runners if _reads(runner, tokens)]
        if self._follows_language and (language := self._language_with(tokens)):
            readers.sort(key=lambda runner: _language(runner) != language)
        return readers[0] if readers else None

    def take(self, tokens: list[Token], ahead_s: float, is_growing: bool) -> PlannedPhrase:
        """Remove the next phrase from `tokens`, each of which some voice reads.

        `ahead_s` is how much audio the listener has left. A growing phrase is taken whole.
        """
        options, runner, count = self._options, self._options.runner, len(tokens)
        if not is_growing:
            runner = self.runner_for(tokens) or self.runner_for(tokens[:1]) or runner
            count = self._count_alike(runner, tokens)
            count = self._count_in_time(runner, tokens[:count], ahead_s)
        taken, tokens[:count] = tokens[:count], []
        self._last_language, has_ended = self._language_with(taken), taken[-1].cut >= Cut.SENTENCE
        self._sentence = "" if has_ended else self._sentence_with(taken)[-SENTENCE_CHARS:]
        self.note_cues(taken[0].cues)
        style = ", ".join(filter(None, [options.style, self._cued_style]))[-MAX_STYLE_CHARS:]
        speed = min(max(options.speed * taken[0].rate, MIN_SPEED), MAX_SPEED)
        return PlannedPhrase(runner, taken, speed, style or None)

    def note_cues(self, cues: list[Cue]) -> None:
        """A cue's style holds until the next, or to the end of the text."""
        self._cued_style = _style_of(cues) or self._cued_style

    def _count_alike(self, runner: VoiceRunner, tokens: list[Token]) -> int:
        def continues(token: Token) -> bool:
            changes_style = runner.voice.takes_style and _style_of(token.cues)
            return token.rate == tokens[0].rate and not changes_style and _reads(runner, [token])

        return 1 + len([*itertools.takewhile(continues, tokens[1:])])

    def _count_in_time(self, runner: VoiceRunner, tokens: list[Token], ahead_s: float) -> int:
        """End at the first clause if the listener would otherwise wait for a slow encoder."""
        if runner.traits.encodes_slowly:
            ends = [*itertools.accumulate(length(token.spoken) for token in tokens)]
            is_late = ends[-1] * SYLLABLE_S * SLOW_ENCODER_RTF > ahead_s
            for count, (token, end) in enumerate(zip(tokens, ends, strict=True), 1):
                if is_late and token.cut >= Cut.CLAUSE and end >= self._options.profile.min_clause:
                    return count
        return len(tokens)

    def _sentence_with(self, tokens: list[Token]) -> str:
        return join([self._sentence, *(token.spoken for token in tokens)])

    def _language_with(self, tokens: list[Token]) -> str:
        text = self._sentence_with(tokens)
        is_short = self._last_language and length(text) < SHORT_SENTENCE
        return self._last_language if is_short else language_of(text).code


def pronunciations_of(tokens: Sequence[Token]) -> dict[int, Pronunciation]:
    return {at: token.pronunciation for at, token in enumerate(tokens) if token.pronunciation}


def _reads(runner: VoiceRunner, tokens: list[Token]) -> bool:
    return not any(map(runner.unreadable_in, tokens))


def _by_script(token: Token) -> list[Token]:
    """Split a word such as "A四". Its first part stands for all of it in the text."""
    first, *others = re.findall(f"[{HAN}][{HAN}{CJK_MARKS}]*|[^{HAN}]+", token.spoken) or [""]
    parts = [Token(token.start, token.end, first, Cut.BOUND, cues=token.cues, rate=token.rate)]
    parts += [replace(parts[0], start=token.end, spoken=part, cues=[]) for part in others]
    parts[-1].cut, parts[-1].pause_s = token.cut, token.pause_s
    return parts


def _language(runner: VoiceRunner) -> str:
    return base_language(runner.voice.language)


def _style_of(cues: list[Cue]) -> str:
    return ", ".join(cue.name for cue in cues if cue.is_style)
