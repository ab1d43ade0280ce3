"""Finds a Kokoro voice by name or path, and synthesises timed audio with it."""

import functools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np
from onnxruntime import InferenceSession

from ....runtime.hardware import DEVICE, cores, load_at_low_priority, most_threads
from ....runtime.models.convert import converted
from ....runtime.models.files import ModelError, locate, reading
from ....runtime.models.sessions import open_session
from ...postprocess import soft_clip
from ...traits import BuiltInVoice, Traits
from ...voice import Audio, Phrase, Samples
from .calibration import Calibration
from .layout import RATE
from .model import StreamingModel, encoder_inputs
from .speaker import EARLY_STEPS, KokoroSpeaker, Reading

REPOSITORY = "onnx-community/Kokoro-82M-v1.0-ONNX"
DEFAULT_VOICE = "af_heart"
# Kokoro puts over a second of silence around a phrase, and swallows syllables if that is shortened.
# The vocoder skips all but this much of it. A final "s" has no pitch and can be long.
LEAD_STEPS, TAIL_STEPS = 6, 20
UNVOICED_STEPS = 6  # A phrase's sound usually ends this long after its pitch.
VOICED_HZ = 50

_LANGUAGES = {"a": "en_US", "b": "en_GB", "z": "zh_CN"}  # By the first letter of a voice's name.


class KokoroVoice(BuiltInVoice):
    """An English or Mandarin Kokoro voice, which streams unless it is exact."""

    rate = RATE
    takes_speed = False  # The model's own control is inexact, and swallows words at 2.

    def __init__(self, voice: str, model: str = REPOSITORY, exact: str = "false") -> None:
        """`voice` is a name in `model`'s `voices/` folder, or the path of such a file."""
        path = Path(voice).expanduser()
        self.name = path.stem
        if not re.match("[abz][fm]_", self.name):
            raise ModelError(
                f"Unknown Kokoro voice {voice!r}. English and Mandarin ones work, and their names "
                "start with af_, am_, bf_, bm_, zf_ or zm_."
            )
        if exact not in ("true", "false"):
            raise ModelError(f"Kokoro's option exact is true or false, not {exact!r}.")
        self.language = _LANGUAGES[self.name[0]]
        if path.suffix != ".bin":
            path = locate(model, [file := f"voices/{voice}.bin"]) / file
        source = locate(model, ["tokenizer.json", "onnx/model.onnx"])
        with reading(source):
            ids = json.loads((source / "tokenizer.json").read_bytes())["model"]["vocab"]
        self._speaker, weights = KokoroSpeaker(path, self.language, ids), source / "onnx/model.onnx"
        # onnxruntime has no int8 for a GPU.
        self.streams = exact == "false" and DEVICE.get() == "cpu"
        self.traits = Traits(
            takes_ipa=True, reads_pinyin=self.language == "zh_CN", encodes_slowly=self.streams
        )
        if not self.streams:
            self._exact = _load_exact(weights, DEVICE.get())
            return
        entry, self._model = _load_streaming(weights)
        given = entry, self.language, json.dumps(ids)
        calibration = converted(f"{__package__}.calibration", path, self.name, arguments=given)
        self._calibration = Calibration(calibration)
        for _ in self.synthesize(Phrase(["你好" if self.language == "zh_CN" else "Hello"])):
            pass  # The first run is slow.

    def synthesize(self, phrase: Phrase) -> Iterator[Audio]:
        read = self._speaker.read(phrase)
        if any(map(str.isalpha, "".join(read.words))):
            yield from self._in_windows(read) if self.streams else self._whole(read)

    def _in_windows(self, read: Reading) -> Iterator[Audio]:
        encoded = self._model.encode(read.ids, read.style)
        yield Audio(np.zeros(0, np.float32))  # A more urgent phrase may go first.
        first_sound = 2 * int(encoded.durations[0]) - EARLY_STEPS
        voiced = np.flatnonzero(encoded.pitch > VOICED_HZ).tolist() or [first_sound, encoded.steps]
        start, end = max(0, min(first_sound, voiced[0]) - LEAD_STEPS), voiced[-1] + TAIL_STEPS
        windows = self._model.windows(encoded, self._calibration.predict(encoded), start, end)
        blocks = (soft_clip(pcm * np.float32(self._calibration.gain)) for pcm in windows)
        yield read.timed(next(blocks), encoded.durations, start, voiced[-1] + UNVOICED_STEPS)
        yield from map(Audio, blocks)

    def _whole(self, read: Reading) -> Iterator[Audio]:
        outputs = self._exact.run(None, encoder_inputs(read.ids, read.style))
        pcm, durations = cast(list[Samples], outputs)
        yield read.timed(pcm.ravel(), durations.ravel(), start=0, end=np.inf)


@functools.cache  # All of a model's voices share it.
def _load_streaming(weights: Path) -> tuple[str, StreamingModel]:
    folder = converted(f"{__package__}.convert", weights, "Kokoro")
    return folder.name, load_at_low_priority(lambda: StreamingModel(folder, min(2, cores())))


@functools.cache
def _load_exact(weights: Path, device: str) -> InferenceSession:
    folder = converted(f"{__package__}.export", weights, "Kokoro-exact")
    return open_session(folder / "model.onnx", most_threads(), device)
