"""Finds a Piper voice by name or path, and synthesises timed audio with it."""

import functools
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from piper.config import PhonemeType, PiperConfig

from ...languages.scripts import length, scripts_of_language
from ...runtime.hardware import DEVICE, cores, load_at_low_priority
from ...runtime.models.files import ModelError, locate
from ..espeak import PhonemizedWords
from ..growing import NEEDS_WORDS, GrowingPhrase
from ..timing import Span
from ..traits import BuiltInVoice, Traits
from ..visemes.shapes import TimedAudio
from ..voice import Audio, Phrase, PhraseTooLongError
from .piper_model import Inputs, WindowedModel, load_model
from .piper_phonemes import ALPHABETS, Alphabet, PinyinAlphabet

REPOSITORY = "rhasspy/piper-voices"
# Piper scales each sentence by its peak, which a stream doesn't know yet. Instead, one gain per
# voice, found at warm-up, brings every voice to this RMS (-21 dBFS).
LOUDNESS = 0.09
# The encoder's time and memory grow with the square of this. Prose of the chunker's greatest
# length fits; digits and spelled-out letters, at up to ten phonemes each, may not.
MAX_PHONEMES = 360
# An awaited phrase begins with words of this length, in syllables, which outlast the next encoding.
HEAD_LENGTH = 2
CONTEXT_WORDS = 8  # A growing phrase is encoded again from this many words before the new ones.
# A phoneme is heard from this long before the gap that precedes it, as measured on the closures of
# p and b in three English voices.
EARLY_S = 0.02

_NO_AUDIO = np.zeros(0, np.float32)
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


class PiperVoice(BuiltInVoice):
    """A streaming Piper voice. The constructor loads it and warms it up."""

    streams = True
    # The model's own control rounds each phoneme up to whole frames, so that 2 is only 1.65 times
    # as fast. Time-stretching is exact, and at the same rate easier to understand.
    takes_speed = False

    def __init__(self, voice: str, speaker: str = "") -> None:
        """`speaker` is a name or a number, for a voice that has several speakers."""
        path = find_voice(voice)
        self.name = f"{path.stem}-{speaker}" if speaker else path.stem
        config, self.language = _read_config(Path(f"{path}.json"))
        self.rate, self._alphabet = config.sample_rate, ALPHABETS[config.phoneme_type](config)
        is_pinyin = isinstance(self._alphabet, PinyinAlphabet)
        self.scripts = frozenset(["CJK"]) if is_pinyin else scripts_of_language(self.language)
        scales = config.noise_scale, config.length_scale, config.noise_w_scale
        self._settings: Inputs = {"scales": np.array(scales, np.float32)}
        number = _speaker_number(config, speaker, path.stem)
        if config.num_speakers > 1:
            self._settings["sid"] = np.array([number])
        settings = self.rate, min(2, cores()), DEVICE.get()
        load = functools.partial(load_model, path.absolute(), *settings)
        self._model = load_at_low_priority(load)
        self.traits = Traits(
            takes_ipa=config.phoneme_type == PhonemeType.ESPEAK,
            reads_pinyin=is_pinyin,
            joins_phrases=isinstance(self._model, WindowedModel),
        )
        self._gain = 1.0
        self._warm_up()

    def synthesize(self, phrase: Phrase) -> Iterator[Audio]:
        rendering, word_times = self._model.start(), list[Span]()
        following = phrase.following if isinstance(phrase, GrowingPhrase) else []
        is_growing = bool(following)
        while len(word_times) < len(phrase.words):
            unspoken = range(len(word_times), len(phrase.words))
            part = self._next_part(phrase, unspoken, following, is_growing)
            if not (is_growing or word_times or any(map(str.isalpha, part.phonemes))):
                return
            if not word_times and (head := _head_of(phrase)):
                part = self._next_part(phrase, head, following, is_growing)
            inputs, first_ids = self.inputs(part.phonemes)
            first = part.span(part.start)[0] if word_times else 0
            last = part.span(part.end)[0] if part.is_followed else len(part.phonemes)
            samples = rendering.encode(inputs, first_ids[first] if word_times else 0)
            starts = (samples[first_ids] / self.rate).tolist()
            windows = rendering.windows(first_ids[last] if part.is_followed else None)
            blocks = (np.clip(pcm * self._gain, -1, 1) for pcm in windows)
            sounds = samples[np.array(first_ids[first:]) - self._alphabet.gap_before] / self.rate
            visemes = self._alphabet.visemes(part.phonemes[first:last], sounds - EARLY_S)
            yield TimedAudio(next(blocks, _NO_AUDIO), visemes=visemes)
            # Word times come second, so that the first audio does not wait the 3 ms that they take.
            spans = map(part.span, range(part.start, part.end))
            word_times += [(starts[start], starts[end]) for start, end in spans]
            yield Audio(_NO_AUDIO, [*word_times])
            yield from map(Audio, blocks)
            if following and len(word_times) == len(phrase.words):
                yield NEEDS_WORDS

    def _next_part(
        self, phrase: Phrase, wanted: range, following: list[str], is_growing: bool
    ) -> "_Part":
        """Choose the words that the encoder reads next: the `wanted` ones, and their context."""
        known = [*phrase.words, *following]
        spoken, count, context = wanted.start, len(wanted), CONTEXT_WORDS
        given = {at: self._alphabet.as_phonemes(one) for at, one in phrase.pronunciations.items()}
        # Where the writer has stalled in mid-clause, the voice should not fall as at a full stop.
        known[-1] += "," * (is_growing and not following and known[-1][-1].isalnum())
        while True:
            start, end = max(0, spoken - context), spoken + count
            read = range(start, min(end + max(1, min(context, 2)), len(known)))
            part = _Part(known, given, read, range(spoken, end), self._alphabet)
            if len(part.phonemes) <= MAX_PHONEMES or (count, context) == (1, 0):
                return part
            if not is_growing:
                raise PhraseTooLongError
            count, context = max(1, count // 2), context // 2

    def inputs(self, phonemes: str) -> tuple[Inputs, list[int]]:
        """Return the network's inputs, and the index of each phoneme's first id and of the end."""
        ids, first_ids = self._alphabet.encode(phonemes)
        sequence = {"input": np.array([ids]), "input_lengths": np.array([len(ids)])}
        return sequence | self._settings, first_ids

    def _warm_up(self) -> None:
        # eSpeak can read digits in every language. A voice that takes letters gets its alphabet.
        words = ["21", "35", "48", "69", "170."]
        if isinstance(self._alphabet, PinyinAlphabet):
            words = ["二十一", "三十五", "四十八", "六十九。"]
        elif not any(map(str.isalpha, self._alphabet.phonemize(words[0]))):
            words = re.findall(".{1,4}", "".join(filter(str.isalpha, self._alphabet.ids)))[:8]
        windows = self.synthesize(Phrase(words))
        pcm = np.concatenate([window.pcm for window in windows])
        self._gain = LOUDNESS / max(float(pcm.std()), 1e-3)


class _Part(PhonemizedWords):
    """The words of one run of the encoder. Those from `start` to `end` are to be spoken."""

    def __init__(
        self,
        words: list[str],
        given: dict[int, str],
        read: range,
        spoken: range,
        alphabet: Alphabet,
    ) -> None:
        given = {at - read.start: sounds for at, sounds in given.items() if at in read}
        super().__init__(words[read.start : read.stop], alphabet.phonemize, given)
        self.start, self.end = spoken.start - read.start, spoken.stop - read.start
        self.is_followed = spoken.stop < read.stop

    def span(self, index: int) -> tuple[int, int]:
        """Return a word's slice of the phonemes. The voice begins it during the space before."""
        start, end = self.spans[index]
        return start - (self.phonemes[start - 1 : start] == " " and start < end), end


def _head_of(phrase: Phrase) -> range | None:
    """Return the words to encode first, if the listener would wait long for all of them."""
    lengths = itertools.accumulate(map(length, phrase.words))
    count = 1 + sum(total < HEAD_LENGTH for total in lengths)
    is_awaited = isinstance(phrase, GrowingPhrase) and phrase.is_awaited
    return range(count) if is_awaited and len(phrase.words) > 2 * (count + 1) else None


def _read_config(path: Path) -> tuple[PiperConfig, str]:
    """Return a voice's config and its language."""
    try:
        given = json.loads(path.read_text(encoding="utf-8-sig"))
        if (kind := given.get("phoneme_type", "espeak")) not in [one.value for one in ALPHABETS]:
            raise ModelError(f"{path} needs {kind!r} phonemes; eSpeak, pinyin and letters work.")
        config = PiperConfig.from_dict({"num_symbols": 0, "num_speakers": 1} | given)
        language = "zh" if kind == "pinyin" else config.espeak_voice
        return config, given.get("language", {}).get("code", language)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ModelError(f"{path} is not a Piper voice config: {error!r}") from error


def _speaker_number(config: PiperConfig, speaker: str, voice: str) -> int:
    names, count = config.speaker_id_map or {}, config.num_speakers
    if speaker in names or not speaker:
        return names.get(speaker, config.default_speaker_id)
    if speaker.isdecimal() and int(speaker) < count:
        return int(speaker)
    some = f", or a name such as {', '.join(list(names)[:3])}" if names else ""
    raise ModelError(f"{voice} has no speaker {speaker!r}. Give a number up to {count - 1}{some}.")
