"""Runs VoxCPM 1.5 or 2 on torch, on the GPU if there is one."""

# pyright: reportMissingImports=false

import re
import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

import librosa
import numpy as np
import torch
from voxcpm.core import VoxCPM
from voxcpm.model.voxcpm2 import VoxCPM2Model

from ...languages.scripts import base_language
from ...media.files import wav_writer
from ...runtime.models.files import ModelError, locate_whole
from ...runtime.scheduler import Scheduler
from ..voice import Audio, Phrase, Voice

T = TypeVar("T")

DEFAULT_MODEL = "openbmb/VoxCPM2"
_FIRST_WORDS = {
    "en": "Hello, it is good to hear from you today.",
    "zh": "你好，很高兴今天能和你说话。",
}


class VoxCpmVoice(Voice):
    """A VoxCPM voice. Every phrase uses the same reference, or the voice would drift."""

    streams = True

    def __init__(
        self, model: str, reference: str = "", text: str = "", language: str = "en"
    ) -> None:
        """`reference` is a recording to clone, and `text` its transcript, which 1.5 needs."""
        recording = Path(reference).expanduser()
        if reference and not recording.is_file():
            raise ModelError(f"The reference recording {reference!r} does not exist.")
        if text and not reference:
            raise ModelError("The option `text` is the transcript of `reference`: give both.")
        self.name, self.language = recording.stem if reference else "voxcpm", language
        folder = locate_whole(model or DEFAULT_MODEL)
        self._thread = Scheduler("voxcpm")
        self._on_own_thread(lambda: self._load(folder, recording if reference else None, text))

    def synthesize(self, phrase: Phrase) -> Iterator[Audio]:
        style = " ".join(re.sub("[()（）]", " ", phrase.style or "").split())
        steps = self._generate(f"({style}){phrase.text}" if style else phrase.text, self._prompt)
        try:
            while audio := self._on_own_thread(lambda: next(steps, None)):
                yield audio
        finally:
            self._thread.submit(steps.close, time.monotonic())

    def close(self) -> None:
        self._thread.close()

    def _on_own_thread(self, work: Callable[[], T]) -> T:
        """On a GPU the model is compiled to CUDA graphs, which belong to their first thread."""
        return self._thread.submit(work, time.monotonic()).result()

    def _load(self, folder: Path, recording: Path | None, text: str) -> None:
        try:
            loaded = VoxCPM.from_pretrained(
                str(folder), load_denoiser=False, optimize=torch.cuda.is_available()
            )
        except Exception as error:
            raise ModelError(f"Could not load {folder} as VoxCPM: {error}") from error
        self._model: Any = loaded.tts_model
        self.rate = int(self._model.sample_rate)
        self.is_version_2 = isinstance(self._model, VoxCPM2Model)
        if recording and not (text or self.is_version_2):
            raise ModelError("VoxCPM 1.5 needs the words of the recording too: add &text=...")
        # A style would be read out when the model continues a transcript.
        self.takes_style = self.is_version_2 and not text
        self._prompt = self._encode(recording, text) if recording else self._invent_a_voice()

    def _generate(self, text: str, prompt: dict[str, Any] | None) -> Generator[Audio, None, None]:
        """Stream audio from a cached prompt. `generate_streaming` would encode it each time."""
        steps = self._model.generate_with_prompt_cache_streaming(
            target_text=text, prompt_cache=prompt, retry_badcase=False
        )
        with closing(steps):
            for pcm, *_ in steps:
                yield Audio(pcm.float().cpu().numpy().ravel())

    def _encode(self, recording: Path, text: str) -> dict[str, Any]:
        prompt = {"prompt_text": text, "prompt_wav_path": str(recording)} if text else {}
        if self.is_version_2:
            prompt["reference_wav_path"] = str(recording)
        try:
            with patch("torchaudio.load", _read_recording):
                return self._model.build_prompt_cache(**prompt)
        except Exception as error:
            raise ModelError(f"Could not use {recording} as a reference: {error}") from error

    def _invent_a_voice(self) -> dict[str, Any]:
        """Generate a reference recording from a fixed seed, so it is the same at every start."""
        text = _FIRST_WORDS.get(base_language(self.language), _FIRST_WORDS["en"])
        torch.manual_seed(0)
        pcm = np.concatenate([audio.pcm for audio in self._generate(text, None)])
        with tempfile.TemporaryDirectory() as folder:
            with wav_writer(path := Path(folder, "reference.wav"), self.rate) as write:
                write(pcm)
            return self._encode(path, "" if self.is_version_2 else text)


def _read_recording(path: str) -> tuple[Any, int]:
    """Read a recording as version 2 does. 1.5 uses torchaudio, which needs a system FFmpeg."""
    pcm, rate = librosa.load(path, sr=None)
    return torch.from_numpy(pcm)[None], rate
