"""Runs Kokoro on onnxruntime."""

import functools
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np

from ...runtime.hardware import DEVICE, cores
from ...runtime.models.convert import converted
from ...runtime.models.files import ModelError, locate, reading
from ...runtime.models.sessions import open_session
from ..voice import Audio, Phrase, PhraseTooLongError, Samples, Voice
from . import kokoro_phonemes

REPOSITORY = "onnx-community/Kokoro-82M-v1.0-ONNX"
DEFAULT_VOICE = "af_heart"
MAX_PHONEMES = 510
FRAME_S = 0.025
EARLY_FRAMES = 2.5  # The sound runs this far ahead of the durations.
# The silence to keep, at two steps a frame. A final "s" has no pitch and can be long.
LEAD_STEPS, TAIL_STEPS = 16, 20
VOICED_HZ = 50

_LANGUAGES = {"a": "en_US", "b": "en_GB", "z": "zh_CN"}  # By the first letter of a voice's name.
_STYLE_SIZE = 256


class KokoroVoice(Voice):
    """An English or Mandarin Kokoro voice. It returns each phrase whole."""

    rate = 24_000
    takes_speed = False  # The model's own control is inexact, and swallows words at 2.

    def __init__(self, voice: str, model: str = REPOSITORY) -> None:
        """`voice` is a name in `model`'s `voices/` folder, or the path of such a file."""
        path = Path(voice).expanduser()
        self.name = path.stem
        if not re.match("[abz][fm]_", self.name):
            raise ModelError(
                f"Unknown Kokoro voice {voice!r}. English and Mandarin ones work, and their names "
                "start with af_, am_, bf_, bm_, zf_ or zm_."
            )
        self.language = _LANGUAGES[self.name[0]]
        if self.language == "zh_CN":
            self._phonemize = kokoro_phonemes.mandarin_phonemizer()
        else:
            accent = self.language.lower().replace("_", "-")
            self._phonemize = functools.partial(kokoro_phonemes.english, accent=accent)
        if path.suffix != ".bin":
            path = locate(model, [file := f"voices/{voice}.bin"]) / file
        try:
            self._styles = np.fromfile(path, np.float32).reshape(MAX_PHONEMES, 1, _STYLE_SIZE)
        except (OSError, ValueError) as error:
            raise ModelError(f"{path} is not a Kokoro voice file: {error}") from error
        self._model = _load(model)

    def synthesize(self, phrase: Phrase) -> Iterator[Audio]:
        model, phonemes = self._model, self._phonemize(phrase.words)
        phonemes[-1] = phonemes[-1].rstrip()
        words = [
            [model.ids[phoneme] for phoneme in word if phoneme in model.ids] for word in phonemes
        ]
        ids = [one for word in words for one in word]
        if not any(map(str.isalpha, "".join(phonemes))):
            return
        if len(ids) > MAX_PHONEMES:
            raise PhraseTooLongError
        style = self._styles[len(ids) - 1]
        durations, pitch, features = model.encode(ids, style)
        yield Audio(np.zeros(0, np.float32))  # This lets the job be cancelled before the vocoder.
        pcm, skipped_s = model.vocode(pitch, features, style)
        starts = (np.cumsum(durations) - EARLY_FRAMES) * FRAME_S - skipped_s
        edges = starts[np.cumsum([0, *map(len, words)])].tolist()
        yield Audio(pcm, list(itertools.pairwise(edges)))


class _Model:
    def __init__(self, model: str) -> None:
        source = locate(model, ["tokenizer.json", "onnx/model.onnx"])
        folder = converted(f"{__package__}.kokoro_split", source / "onnx/model.onnx", "Kokoro")
        with reading(source):
            vocabulary = json.loads((source / "tokenizer.json").read_bytes())["model"]["vocab"]
        self.ids: dict[str, int] = {phoneme: one for phoneme, one in vocabulary.items() if one}
        self._encoder = open_session(folder / "encoder.onnx", min(4, cores()), DEVICE.get())
        self._vocoder = open_session(folder / "vocoder.onnx", min(4, cores()), DEVICE.get())

    def encode(self, ids: list[int], style: Samples) -> list[np.ndarray]:
        """Return each id's duration in frames, then pitch and features at two steps a frame."""
        inputs = {"input_ids": np.array([[0, *ids, 0]]), "speed": np.ones(1, np.float32)}
        return cast(list[np.ndarray], self._encoder.run(None, {**inputs, "style": style}))

    def vocode(self, pitch: Samples, features: Samples, style: Samples) -> tuple[Samples, float]:
        """Return the audio, and how many seconds of silence were skipped before it."""
        total, voiced = pitch.size, np.flatnonzero(pitch.ravel() > VOICED_HZ)
        start = max(0, int(voiced[0]) - LEAD_STEPS) if len(voiced) else 0
        end = min(total, int(voiced[-1]) + TAIL_STEPS) if len(voiced) else total
        shares = np.ones(end - start, np.float32)
        shares[:4] += start / 4
        shares[-4:] += (total - end) / 4
        coarse, fine = np.repeat(shares, 10), np.append(np.repeat(shares, 60), np.float32(1))
        values = [pitch[..., start:end], features[..., start:end], style]
        values += [(part / part.sum())[None, :, None] for part in (coarse, fine)]
        names = [spec.name for spec in self._vocoder.get_inputs()]
        [pcm] = self._vocoder.run(None, dict(zip(names, values, strict=True)))
        return cast(Samples, pcm).ravel(), start * FRAME_S / 2


_load = functools.cache(_Model)  # All of a model's voices share it.
