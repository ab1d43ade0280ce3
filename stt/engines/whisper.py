"""Whisper on CTranslate2, with a window fitted to the utterance."""

import logging
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import ctranslate2
import numpy as np
from ctranslate2.models import Whisper as Model
from faster_whisper.feature_extractor import FeatureExtractor
from tokenizers import Tokenizer

from ...media.audio import HEAR_RATE, Samples
from ...runtime.hardware import DEVICE, load_at_idle_priority, load_at_low_priority, stt_llm_threads
from ...runtime.models.convert import converted
from ...runtime.models.files import ModelError, locate
from ...runtime.scheduler import Scheduler
from ...runtime.spare_time import SpareTime
from ..context import prompt_of
from ..protocol import SttContext, Transcript
from ..segments import quietest_cut
from ..utterance import UtteranceStt
from .whisper_text import has_credits, repeats_itself, without_hallucinations

log = logging.getLogger(__name__)

# The English model makes a third fewer errors in English, and is faster.
ENGLISH_STT, MULTILINGUAL_STT = "openai/whisper-base.en", "openai/whisper-base"
FULL_WINDOW_S = 30
MIN_WINDOW_S = 6
TRAILING_SILENCE_S = 2
# This is enough for a live caption, and to tell apart the words that a paused reply waits for.
QUICK_WINDOW_S = 3
# A single word has no context, and a multilingual model needs this window to recognise it as well
# as in a full one. An English model does not.
LONE_WORD_S, LONE_WORD_WINDOW_S = 1.2, 15
MAX_TOKENS_PER_S = 10  # This is over twice the pace of fast speech, so it cuts only loops short.
NO_SPEECH, DOUBTFUL = 0.6, -1  # Whisper's own thresholds.
# Shorter audio is too little to detect a language, so it takes the call's language if known.
DETECT_S = 1.5
# As prompts, these make Whisper spell a lone word or hum the expected way.
OVER_REPLY_PROMPTS = {
    "en": " Yeah. Okay. Right. I see. Uh-huh. Mm-hmm. Stop. Wait. No.",
    "zh": "嗯。对。好的。等一下。停。不是。",
}
# Without this prompt, Whisper mixes simplified and traditional characters and omits punctuation.
PROMPTS = {"zh": "以下是普通话的句子，请听。"}
MAX_PROMPT_TOKENS = 200  # The prompt and the transcript share the decoder's 448 positions.
# Captions run on a second copy of the model. Above `base`, that is too slow and too large.
MAX_CAPTION_MODEL_BYTES = 150e6
_NO_CONTEXT = SttContext()


def find_whisper(model: str) -> Path:
    """Return the CTranslate2 folder of `model`: a size such as `base`, a hub name or a folder."""
    folder = Path(model).expanduser()
    if (folder / "model.bin").is_file():  # Already converted.
        return locate(model, ["config.json", "tokenizer.json"])
    if "/" not in model and not folder.is_dir():
        model = f"openai/whisper-{model.removeprefix('whisper-')}"
    files = ["config.json", "generation_config.json", "tokenizer.json", "model.safetensors"]
    return converted(f"{__package__}.whisper_convert", locate(model, files) / files[-1], model)


def default_whisper(language: str | None) -> str:
    """Return the name of the best Whisper for `language` that is here or can be downloaded."""
    if language != "en":
        return MULTILINGUAL_STT
    try:
        find_whisper(ENGLISH_STT)
    except ModelError as error:
        log.warning("Using %s, which makes more errors in English. %s", MULTILINGUAL_STT, error)
        return MULTILINGUAL_STT
    return ENGLISH_STT


class Whisper(UtteranceStt):
    """The local recogniser. Constructing it loads it. With no `language`, it detects one."""

    def __init__(self, model: str, language: str | None, scheduler: Scheduler) -> None:
        folder = find_whisper(model)
        # float32 takes 1.4 times as long as int8.
        load = partial(Model, str(folder), DEVICE.get(), compute_type="int8")
        try:
            self._model = load_at_low_priority(partial(load, intra_threads=stt_llm_threads()))
        except (RuntimeError, ValueError) as error:
            raise ModelError(f"Could not load {folder}: {error}") from error
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._features = FeatureExtractor(feature_size=self._model.n_mels)
        self._folder, self._scheduler = folder, scheduler
        self._captions: tuple[Model, SpareTime] | None = None
        self._language = language if self._model.is_multilingual else "en"
        if language and (
            language != self._language
            or len(language) > 3
            or not self._tokenizer.token_to_id(f"<|{language}|>")
        ):
            raise ModelError(f"{model} knows no language {language!r}. Give a code such as 'en'.")
        self._silence = self._encode(self._model, np.zeros(0, np.float32), FULL_WINDOW_S)
        self.recognize(np.zeros(HEAR_RATE, np.float32))

    async def transcribe(self, pcm: Samples, context: SttContext) -> Transcript:
        # Turns are not batched: four together save 7% each, and each waits for all four.
        parts: list[Transcript] = []
        for part in _within_windows(pcm):
            job = partial(self.recognize, part, context)
            parts.append(await self._scheduler.run(job, time.monotonic()))
        text = " ".join(part.text for part in parts)
        return replace(parts[-1], text=without_hallucinations(text, context.voice_s))

    def load_captions(self) -> None:
        """Load a second copy for live captions, unless the model is too large. Blocks.

        A run can't be stopped, so on the first copy a caption would hold up a transcript.
        """
        if (self._folder / "model.bin").stat().st_size <= MAX_CAPTION_MODEL_BYTES:
            load = partial(Model, str(self._folder), "cpu", compute_type="int8", intra_threads=1)
            self._captions = load_at_idle_priority(load), SpareTime("captions", self._scheduler)

    def has_spare_time(self) -> bool:
        return self._captions is not None and self._captions[1].is_free()

    async def transcribe_if_idle(self, pcm: Samples, context: SttContext) -> Transcript | None:
        if not self._captions:
            return None
        model, spare_time = self._captions
        return await spare_time.run(partial(self._caption, model, pcm, context))

    async def close(self) -> None:
        if self._captions:
            self._captions[1].close()

    def recognize(self, pcm: Samples, context: SttContext = _NO_CONTEXT) -> Transcript:
        """Transcribe at most 30 s of audio, in the shortest window that suits it. Blocks."""
        fitted_s = max(MIN_WINDOW_S, math.ceil(len(pcm) / HEAR_RATE) + TRAILING_SILENCE_S)
        is_word = len(pcm) < LONE_WORD_S * HEAR_RATE
        if is_word and (context.over_reply or self._model.is_multilingual):
            fitted_s = QUICK_WINDOW_S if context.over_reply else LONE_WORD_WINDOW_S
        transcript = self.recognize_in(min(fitted_s, FULL_WINDOW_S), pcm, context)
        if fitted_s < FULL_WINDOW_S and repeats_itself(transcript.text):
            if not context.over_reply:
                return self.recognize_in(FULL_WINDOW_S, pcm, context)
            # A paused reply can't wait for a full window, so retry without the prompt instead.
            # Text of few distinct words, such as "No, no, no", is real repetition.
            if len(set(transcript.text.lower().split())) > 3:
                return self.recognize_in(fitted_s, pcm, replace(context, over_reply=False))
        return transcript

    def recognize_in(
        self, window_s: int, pcm: Samples, context: SttContext = _NO_CONTEXT
    ) -> Transcript:
        """Transcribe with only `window_s` encoded, since the encoder's time follows its window.

        The decoder has only ever seen full windows, and on a short one it repeats itself. So the
        rest is filled with the encoding of silence, which is computed once.
        """
        return self._recognize_with(self._model, window_s, pcm, context)

    def _caption(self, model: Model, pcm: Samples, context: SttContext) -> Transcript:
        """Transcribe a few seconds in one pass, and give no text where it is in doubt."""
        window_s = max(QUICK_WINDOW_S, math.ceil(len(pcm) / HEAR_RATE) + 1)
        rough = self._recognize_with(model, window_s, pcm, context)
        if rough.confidence <= DOUBTFUL or repeats_itself(rough.text) or has_credits(rough.text):
            return replace(rough, text="")
        return replace(rough, text=without_hallucinations(rough.text, context.voice_s))

    def _recognize_with(
        self, model: Model, window_s: int, pcm: Samples, context: SttContext
    ) -> Transcript:
        heard = self._encode(model, pcm, window_s)
        filled = np.concatenate([heard, self._silence[:, heard.shape[1] :]], axis=1)
        encoded = ctranslate2.StorageView.from_array(filled)
        language = self._language or (context.language if len(pcm) < DETECT_S * HEAR_RATE else None)
        language = language or str(model.detect_language(encoded)[0][0][0]).strip("<|>")
        task = [f"<|{language}|>", "<|transcribe|>"] if model.is_multilingual else []
        prompt = ["<|startoftranscript|>", *task, "<|notimestamps|>"]
        if before := _prompt(context, language):
            before_tokens = self._tokenizer.encode(before, add_special_tokens=False).tokens
            prompt = ["<|startofprev|>", *before_tokens[-MAX_PROMPT_TOKENS:], *prompt]
        tokens = len(prompt) + 4 + math.ceil(len(pcm) / HEAR_RATE * MAX_TOKENS_PER_S)
        [result] = model.generate(
            encoded,
            [prompt],
            beam_size=1,
            max_length=min(2 * tokens, 448),  # CTranslate2 writes at most half of this.
            return_no_speech_prob=True,
            return_scores=True,
        )
        confidence = result.scores[0]
        if not pcm.any() or (result.no_speech_prob > NO_SPEECH and confidence < DOUBTFUL):
            return Transcript("")
        text = self._tokenizer.decode(result.sequences_ids[0]).strip()
        return Transcript(text, confidence, language)

    def _encode(self, model: Model, pcm: Samples, window_s: int) -> np.ndarray:
        padded = np.pad(pcm, (0, window_s * HEAR_RATE - len(pcm)))
        features = np.ascontiguousarray(self._features(padded, padding=0)[None], np.float32)
        encoded = model.encode(ctranslate2.StorageView.from_array(features), to_cpu=True)
        return np.array(encoded)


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
