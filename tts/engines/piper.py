"""Finds a Piper voice by name or path, and synthesises timed audio with it."""

import functools
import itertools
import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime.hardware import DEVICE, cores, load_at_low_priority
from ...runtime.models.files import ModelError, locate
from ..growing import NEEDS_WORDS, GrowingPhrase
from ..timing import Span
from ..voice import Audio, Phrase, PhraseTooLongError, Voice
from .phonemes import phonemize, word_spans
from .piper_model import Inputs, WindowedModel, load_model

REPOSITORY = "rhasspy/piper-voices"
# Piper scales each sentence by its peak, which a stream doesn't know yet. Instead, one gain per
# voice, found at warm-up, brings every voice to this RMS (-21 dBFS).
LOUDNESS = 0.09
# The encoder's time and memory grow with the square of this. Prose of the chunker's greatest
# length fits; digits and spelled-out letters, at up to ten phonemes each, may not.
MAX_PHONEMES = 360
CONTEXT_WORDS = 8  # A growing phrase is encoded again from this many words before the new ones.

_NAME = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)")


def find_voice(voice: str) -> Path:
    """Return the ONNX file of `voice`, a hub name or a path. Its config lies beside it."""
    path = Path(voice).expanduser()
    if path.suffix == ".onnx":
        for needed in (path, Path(f"{path}.json")):
            if not needed.is_file():
                raise ModelError(f"The voice file {str(needed)!r} does not exist.")
        return path
    if not (parts := _NAME.fullmatch(voice)):
        raise ModelError(
            f"Unknown voice {voice!r}. Give a Piper voice's name, such as en_US-ljspeech-medium, "
            "the path of its .onnx file, or another engine's voice, such as kokoro:af_heart."
        )
    locale, language, speaker, quality = parts.groups()
    file = f"{language}/{locale}/{speaker}/{quality}/{voice}.onnx"
    return locate(REPOSITORY, [f"{file}.json", file]) / file


class PiperVoice(Voice):
    """A streaming Piper voice. The constructor loads it and warms it up."""

    streams = True
    # The model's own control rounds each phoneme up to whole frames, so that 2 is only 1.65 times
    # as fast. Time-stretching is exact, and at the same rate easier to understand.
    takes_speed = False

    def __init__(self, voice: str, speaker: str = "") -> None:
        """`speaker` is a name or a number, for a voice that has several speakers."""
        path = find_voice(voice)
        self.name = f"{path.stem}-{speaker}" if speaker else path.stem
        try:
            config = json.loads(Path(f"{path}.json").read_text(encoding="utf-8-sig"))
            self.rate = config["audio"]["sample_rate"]
            self._espeak_voice: str = config["espeak"]["voice"]
            self.language = config.get("language", {}).get("code", self._espeak_voice)
            self._ids: dict[str, list[int]] = config["phoneme_id_map"]
            scales = [config["inference"][k] for k in ("noise_scale", "length_scale", "noise_w")]
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(f"{path}.json is not a Piper voice config: {error!r}") from error
        if (kind := config.get("phoneme_type", "espeak")) not in ("espeak", "text"):
            raise ModelError(f"{self.name} needs {kind!r} phonemes; eSpeak and plain letters work.")
        self._phonemize = functools.partial(phonemize, espeak_voice=self._espeak_voice)
        if kind == "text":
            self._phonemize = lambda text: unicodedata.normalize("NFD", text.casefold())
        self._settings: Inputs = {"scales": np.array(scales, np.float32)}
        number = _speaker_number(config, speaker, path.stem)
        if config.get("num_speakers", 1) > 1:
            self._settings["sid"] = np.array([number])
        settings = self.rate, min(2, cores()), DEVICE.get()
        load = functools.partial(load_model, path.absolute(), *settings)
        self._model = load_at_low_priority(load)
        self._joins_phrases = isinstance(self._model, WindowedModel)
        self._gain = 1.0
        self._warm_up()

    def synthesize(self, phrase: Phrase) -> Iterator[Audio]:
        rendering, word_times = self._model.start(), list[Span]()
        following = phrase.following if isinstance(phrase, GrowingPhrase) else []
        is_growing = bool(following)
        while len(word_times) < len(phrase.words):
            part = self._next_part(phrase.words, len(word_times), following, is_growing)
            if not (is_growing or any(map(str.isalpha, part.phonemes))):
                return
            inputs, first_ids = self.inputs(part.phonemes)
            first_id = first_ids[part.spans[part.start][0]] if word_times else 0
            end_id = first_ids[part.spans[part.end][0]] if part.end < len(part.words) else None
            starts = (rendering.encode(inputs, first_id)[first_ids] / self.rate).tolist()
            blocks = (Audio(np.clip(pcm * self._gain, -1, 1)) for pcm in rendering.windows(end_id))
            # Word times come second, so that the first audio does not wait the 3 ms that they take.
            yield from itertools.islice(blocks, 1)
            word_times += [(starts[a], starts[b]) for a, b in part.spans[part.start : part.end]]
            yield Audio(np.zeros(0, np.float32), [*word_times])
            yield from blocks
            if following and len(word_times) == len(phrase.words):
                yield NEEDS_WORDS

    def _next_part(
        self, words: Sequence[str], spoken: int, following: list[str], is_growing: bool
    ) -> "_Part":
        """Choose the words that the encoder reads next: the unspoken ones, and their context."""
        if not is_growing:
            if len((part := _Part(words, 0, len(words), self._phonemize)).phonemes) > MAX_PHONEMES:
                raise PhraseTooLongError
            return part
        known, count, context = [*words, *following], len(words) - spoken, CONTEXT_WORDS
        # Where the writer has stalled in mid-clause, the voice should not fall as at a full stop.
        known[-1] += "," * (not following and known[-1][-1].isalnum())
        while True:
            start, end = max(0, spoken - context), spoken + count
            read = known[start : end + max(1, min(context, 2))]
            part = _Part(read, spoken - start, end - start, self._phonemize)
            if len(part.phonemes) <= MAX_PHONEMES or (count, context) == (1, 0):
                return part
            count, context = max(1, count // 2), context // 2

    def inputs(self, phonemes: str) -> tuple[Inputs, list[int]]:
        """Return the network's inputs, and the index of each phoneme's first id and of the end."""
        gap = self._ids["_"]
        ids, first_ids = [*self._ids["^"], *gap], []
        for phoneme in phonemes:
            first_ids.append(len(ids))
            if phoneme in self._ids:
                ids += [*self._ids[phoneme], *gap]
        first_ids.append(len(ids))
        ids += self._ids["$"]
        sequence = {"input": np.array([ids]), "input_lengths": np.array([len(ids)])}
        return sequence | self._settings, first_ids

    def _warm_up(self) -> None:
        # eSpeak can read digits in every language. A voice that takes letters gets its alphabet.
        words = ["21", "35", "48", "69", "170."]
        if not any(map(str.isalpha, self._phonemize(words[0]))):
            words = re.findall(".{1,4}", "".join(filter(str.isalpha, self._ids)))[:8]
        windows = self.synthesize(Phrase(words))
        pcm = np.concatenate([window.pcm for window in windows])
        self._gain = LOUDNESS / max(float(pcm.std()), 1e-3)


@dataclass
class _Part:
    """The words of one run of the encoder. Those from `start` to `end` are to be spoken."""

    words: Sequence[str]
    start: int
    end: int
    phonemize: Callable[[str], str]

    @functools.cached_property
    def phonemes(self) -> str:
        return self.phonemize(" ".join(self.words))

    @functools.cached_property
    def spans(self) -> list[tuple[int, int]]:
        """Each word's slice of the phonemes. The voice begins a word during the space before it."""
        return [
            (start - (self.phonemes[start - 1 : start] == " " and start < end), end)
            for start, end in word_spans(self.words, self.phonemes, self.phonemize)
        ]


def _speaker_number(config: dict[str, Any], speaker: str, voice: str) -> int:
    names, count = config.get("speaker_id_map") or {}, config.get("num_speakers", 1)
    if speaker in names or not speaker:
        return names.get(speaker, 0)
    if speaker.isdecimal() and int(speaker) < count:
        return int(speaker)
    some = f", or a name such as {', '.join(list(names)[:3])}" if names else ""
    raise ModelError(f"{voice} has no speaker {speaker!r}. Give a number up to {count - 1}{some}.")
