"""Whisper, with a window fitted to the utterance.

Only that window is encoded. Silence that was encoded beforehand fills the rest of the 30 s, since
the decoder otherwise repeats itself. If it still does, the full window is run.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor
from tokenizers import Tokenizer

from ....languages.turn_words import plain
from ....media.audio import HEAR_RATE, Samples
from ....runtime.models.files import ModelError, reading
from ....runtime.models.sessions import RunOptions, stopped_on_exit
from ....runtime.scheduler import URGENT_S, Scheduler
from ....runtime.spare_time import SpareTime
from ...copying import may_repeat
from ...protocol import SttContext, Transcript
from ...segments import quietest_cut
from ...utterance import UtteranceStt
from .capabilities import WHISPER
from .files import load_runtime
from .prompt import prompt_of
from .text import has_credits, repeats_itself, without_hallucinations

FULL_WINDOW_S = 30
MIN_WINDOW_S = 6
TRAILING_SILENCE_S = 2
# This is enough for a live caption, and to tell apart the words that a paused reply waits for.
QUICK_WINDOW_S = 3
# A single word has no context, and a multilingual model needs this window to recognise it as well
# as in a full one. An English model does not.
LONE_WORD_S, LONE_WORD_WINDOW_S = 1.2, 15
MAX_TOKENS_PER_S = 10  # This is over twice the pace of fast speech, so it cuts only loops short.
SPARE_TOKENS = 8
NO_SPEECH, DOUBTFUL = 0.6, -1  # Whisper's own thresholds.
# Shorter audio is too little to detect a language, so it takes the call's language if known.
DETECT_S = 1.5
# As prompts, these make Whisper spell a lone word or hum the expected way. None of their words
# interrupts, since Whisper also hears a prompt's words in a bark or an echo.
OVER_REPLY_PROMPTS = {
    "en": " Yeah. Okay. Right. I see. Uh-huh. Mm-hmm.",
    "zh": "嗯。对。好的。",
}
_PROMPTED_WORDS = set(plain(" ".join(OVER_REPLY_PROMPTS.values())).split())
# Without this prompt, Whisper mixes simplified and traditional characters and omits punctuation.
PROMPTS = {"zh": "以下是普通话的句子，请听。"}
MAX_PROMPT_TOKENS = 200  # The prompt and the transcript share the decoder's 448 positions.
_NO_CONTEXT = SttContext()


class Whisper(UtteranceStt):
    """The local recogniser. Constructing it loads it. With no `language`, it detects one."""

    capabilities = WHISPER

    def __init__(self, model: str, language: str | None, scheduler: Scheduler) -> None:
        self._runtime, folder = load_runtime(model)
        with reading(folder):
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._extractor = FeatureExtractor(feature_size=self._runtime.n_mels)
        self._language = language if self._runtime.is_multilingual else "en"
        if language and (
            language != self._language
            or len(language) > 3
            or not self._tokenizer.token_to_id(f"<|{language}|>")
        ):
            raise ModelError(f"{model} knows no language {language!r}. Give a code such as 'en'.")
        self._runtime.learn_silence(self._features(np.zeros(0, np.float32), FULL_WINDOW_S))
        self.recognize(np.zeros(HEAR_RATE, np.float32))
        self._scheduler, self._recordings = scheduler, Scheduler("recordings")
        self._spare_time = SpareTime("partials", scheduler)

    async def transcribe(self, pcm: Samples, context: SttContext) -> Transcript:
        # Turns are not batched, because each would wait for all.
        scheduler = self._recordings if context.is_recording else self._scheduler
        slack_s = 2 * URGENT_S * context.is_recording
        parts: list[Transcript] = []
        with stopped_on_exit() as run:
            for part in _within_windows(pcm):
                job = partial(self.recognize, part, context, run)
                parts.append(await scheduler.run(job, time.monotonic() + slack_s))
        text = " ".join(part.text for part in parts)
        return replace(parts[-1], text=without_hallucinations(text, context.voice_s))

    def has_spare_time(self, at_once: bool = False) -> bool:
        # A partial that can't be stopped would hold up the final transcript.
        return self._runtime.can_stop and self._spare_time.is_free(at_once)

    async def transcribe_partial(self, pcm: Samples, context: SttContext) -> Transcript:
        with stopped_on_exit() as run:
            return await self._spare_time.run(partial(self._recognize_roughly, pcm, context, run))

    async def close(self) -> None:
        self._recordings.close()
        self._spare_time.close()

    def recognize(
        self, pcm: Samples, context: SttContext = _NO_CONTEXT, run: RunOptions | None = None
    ) -> Transcript:
        """Transcribe at most 30 s of audio, in the shortest window that suits it. Blocks."""
        fitted_s = self._window_s(pcm, context)
        transcript = self.recognize_in(fitted_s, pcm, context, run)
        if fitted_s < FULL_WINDOW_S and repeats_itself(transcript.text):
            if not context.over_reply:
                retry = replace(context, draft=transcript.text)
                return self.recognize_in(FULL_WINDOW_S, pcm, retry, run)
            # A paused reply can't wait for a full window, so retry without the prompt instead.
            # A few distinct words, as in "No, no, no", are real repetition, unless the prompt's.
            said = set(plain(transcript.text).split())
            if len(said) > 3 or said <= _PROMPTED_WORDS:
                bare = replace(context, over_reply=False)
                return self.recognize_in(self._window_s(pcm, bare), pcm, bare, run)
        return transcript

    def _window_s(self, pcm: Samples, context: SttContext) -> int:
        is_word = len(pcm) < LONE_WORD_S * HEAR_RATE
        if is_word and (context.over_reply or self._runtime.is_multilingual):
            return QUICK_WINDOW_S if context.over_reply else LONE_WORD_WINDOW_S
        fitted_s = max(MIN_WINDOW_S, math.ceil(len(pcm) / HEAR_RATE) + TRAILING_SILENCE_S)
        return min(fitted_s, FULL_WINDOW_S)

    def recognize_in(
        self,
        window_s: int,
        pcm: Samples,
        context: SttContext = _NO_CONTEXT,
        run: RunOptions | None = None,
    ) -> Transcript:
        """Transcribe with only `window_s` encoded, since the encoder's time follows its window."""
        runtime = self._runtime
        encoded = runtime.encode(self._features(pcm, window_s), run)
        language = self._language or (context.language if len(pcm) < DETECT_S * HEAR_RATE else None)
        language = language or runtime.detect_language(encoded, run)
        task = [f"<|{language}|>", "<|transcribe|>"] if runtime.is_multilingual else []
        prompt = self._special_tokens("<|startoftranscript|>", *task, "<|notimestamps|>")
        if before := self._tokens(_prompt(context, language))[-MAX_PROMPT_TOKENS:]:
            prompt = [*self._special_tokens("<|startofprev|>"), *before, *prompt]
        space = " " * context.draft[:1].isascii()  # Whisper begins with one, except in Chinese.
        draft = self._tokens(space + context.draft) if context.draft else []
        most = SPARE_TOKENS + math.ceil(len(pcm) / HEAR_RATE * MAX_TOKENS_PER_S)
        decoded = runtime.decode(encoded, prompt, draft, most, run)
        if not pcm.any() or (decoded.no_speech > NO_SPEECH and decoded.confidence < DOUBTFUL):
            return Transcript("")
        text = self._tokenizer.decode(decoded.tokens).strip()
        return Transcript(text, decoded.confidence, language)

    def _recognize_roughly(self, pcm: Samples, context: SttContext, run: RunOptions) -> Transcript:
        """Transcribe a few seconds in one pass, and give no text where it is in doubt."""
        window_s = max(QUICK_WINDOW_S, math.ceil(len(pcm) / HEAR_RATE) + 1)
        rough = self.recognize_in(window_s, pcm, context, run)
        is_made_up = repeats_itself(rough.text) or has_credits(rough.text)
        if rough.is_below(DOUBTFUL) or is_made_up or may_repeat(rough, context, WHISPER.confidence):
            return replace(rough, text="")
        return replace(rough, text=without_hallucinations(rough.text, context.voice_s))

    def _features(self, pcm: Samples, window_s: int) -> np.ndarray:
        padded = np.pad(pcm, (0, window_s * HEAR_RATE - len(pcm)))
        return np.ascontiguousarray(self._extractor(padded, padding=0)[None], np.float32)

    def _tokens(self, text: str) -> list[int]:
        """Tokenize text, and leave out any special token that it spells."""
        tokens = self._tokenizer.encode(text, add_special_tokens=False).ids
        [first_special] = self._special_tokens("<|endoftext|>")
        return [token for token in tokens if token < first_special]

    def _special_tokens(self, *names: str) -> list[int]:
        return self._tokenizer.encode("".join(names), add_special_tokens=False).ids


def load(model: str, language: str | None, scheduler: Scheduler) -> Whisper:
    return Whisper(model, language, scheduler)


def _prompt(context: SttContext, language: str) -> str:
    if context.over_reply:  # The agent's words would make its own echo sound like speech.
        given = prompt_of(replace(context, agent_text=""))
        return f" {given}".rstrip() + OVER_REPLY_PROMPTS.get(language, "")
    return PROMPTS.get(language, "") + f" {prompt_of(context)}".rstrip()


def _within_windows(pcm: Samples) -> Iterator[Samples]:
    """Split `pcm` into parts that fit a window, cutting where it is quietest."""
    most = (FULL_WINDOW_S - TRAILING_SILENCE_S) * HEAR_RATE
    while len(pcm) > most:
        cut = quietest_cut(pcm, most)
        yield pcm[:cut]
        pcm = pcm[cut:]
    yield pcm
