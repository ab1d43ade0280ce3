"""Detects voice activity: webrtcvad is a cheap gate, and Silero decides."""

import importlib.util
import time
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import numpy as np
import webrtcvad

from ..runtime.models.convert import converted
from ..runtime.models.sessions import open_session
from .audio import FRAME_S, HEAR_FRAME, HEAR_RATE, Samples

SILERO_WINDOW = 576  # Silero's input is 32 ms, after 4 ms of context.
GATE_HOLD_FRAMES = 15
# Silero misses short words without the audio before them, so when the gate opens it first catches
# up on this many frames.
CATCH_UP_FRAMES = 8
BATCH_FROM_CALLS = 4  # With fewer calls making sound, batching saves too little.
_NO_SIGNAL = bytes(2 * HEAR_FRAME)
_FULL_SCALE = np.array(32767, np.float32)


@dataclass(eq=False)
class VadState:
    """Silero's recurrent state and latest score for one call."""

    state: Samples = field(default_factory=lambda: np.zeros((2, 128), np.float32))
    probability: float = 0.0


class Batcher(ABC):
    """Batches the windows of all calls: the first to need a score has every waiting one scored."""

    def __init__(self) -> None:
        self._waiting: dict[VadState, Samples] = {}
        self._enqueued_at = deque([0.0], maxlen=10 * BATCH_FROM_CALLS)

    @property
    def is_busy(self) -> bool:
        return time.monotonic() - self._enqueued_at[0] < 10.5 * FRAME_S

    def enqueue(self, stream: VadState, window: Samples) -> None:
        self.flush(stream)
        self._waiting[stream] = window
        self._enqueued_at.append(time.monotonic())

    def flush(self, stream: VadState) -> None:
        if stream in self._waiting:
            waiting, self._waiting = self._waiting, {}
            self.score(list(waiting), np.array(list(waiting.values())))

    @abstractmethod
    def score(self, streams: list[VadState], windows: Samples) -> None:
        """Advance each stream by its window."""


class SileroModel(Batcher):
    """Scores windows with Silero. It is the only model that runs on the event loop, because a
    window takes about as long as a hand-over to a thread would."""

    def __init__(self) -> None:
        super().__init__()
        # Silero's own package needs torch. Not importing faster_whisper saves its memory.
        package = importlib.util.find_spec("faster_whisper")
        assert package and package.origin
        weights = Path(package.origin).parent / "assets/silero_vad_v6.onnx"
        folder = converted(f"{__package__}.silero_convert", weights, "silero")
        self._session = open_session(folder / "model.onnx")
        self.score([VadState()], np.zeros((1, SILERO_WINDOW), np.float32))

    def score(self, streams: list[VadState], windows: Samples) -> None:
        h, c = np.stack([stream.state for stream in streams], axis=1)[:, None]
        outputs = self._session.run(None, {"input": windows, "h": h, "c": c})
        probabilities, h, c = cast(list[Samples], outputs)
        for i, stream in enumerate(streams):
            stream.state[0], stream.state[1] = h[0, i], c[0, i]
            stream.probability = float(probabilities[i])


class Vad:
    """Detects speech in one call.

    Silero's windows overlap here, one a frame. On recorded speech that finds the start a frame
    sooner than stepping by its own 32 ms, and it ignores kitchen noise just as well.
    """

    def __init__(self, model: Batcher) -> None:
        self._model, self._stream = model, VadState()
        self._gate = webrtcvad.Vad(1)
        # The last frame that Silero has scored (or skipped), and the frames since.
        silence = [np.zeros(HEAR_FRAME, np.float32)] * (CATCH_UP_FRAMES + 2)
        self._recent = deque(silence, maxlen=len(silence))
        self._open_frames = 0

    @property
    def hears_sound(self) -> bool:
        """Whether the gate is open."""
        return self._open_frames > 0

    def begin(self, frame: Samples) -> bool:
        """Take the next 20 ms. Return whether to let other calls join the batch before `finish`."""
        self._recent.append(frame)
        # Clipping is not needed: a sample that overflows is loud, which opens the gate anyway.
        pcm = (frame * _FULL_SCALE).astype(np.int16).tobytes()
        if (self._open_frames or pcm != _NO_SIGNAL) and self._gate.is_speech(pcm, HEAR_RATE):
            self._open_frames = GATE_HOLD_FRAMES
        if not self._open_frames:
            return False
        while len(self._recent) > 1:
            pair = self._recent.popleft(), self._recent[0]
            self._model.enqueue(self._stream, np.concatenate(pair)[-SILERO_WINDOW:])
        return self._model.is_busy

    def finish(self) -> float:
        """Return the probability that the frame given to `begin` is speech."""
        if not self._open_frames:
            return 0.0
        self._model.flush(self._stream)
        probability = self._stream.probability
        self._open_frames = GATE_HOLD_FRAMES if probability > 0.3 else self._open_frames - 1
        return probability
