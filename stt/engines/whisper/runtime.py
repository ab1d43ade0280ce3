"""The interface between Whisper's rules and the runtime that computes its network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ....runtime.models.sessions import RunOptions

MAX_POSITIONS = 448  # The prompt and the transcript share these.


@dataclass(frozen=True)
class Decoded:
    tokens: list[int]
    confidence: float
    """The mean log-probability of the tokens."""
    no_speech: float
    """The probability that the audio holds no speech."""


class Runtime(Protocol):
    """Runs the network. A runtime that `can_stop` raises once `run.terminate` has been set."""

    n_mels: int
    is_multilingual: bool
    can_stop: bool

    def learn_silence(self, features: np.ndarray) -> None:
        """Keep the encoding of a full window of silence."""
        ...

    def encode(self, features: np.ndarray, run: RunOptions | None) -> Any:
        """Encode a window, and fill it up to a full one with the encoding of silence.

        The decoder has only ever seen full windows, and on a short one it repeats itself.
        """
        ...

    def detect_language(self, encoded: Any, run: RunOptions | None) -> str: ...

    def decode(
        self,
        encoded: Any,
        prompt: list[int],
        draft: Sequence[int],
        most: int,
        run: RunOptions | None,
    ) -> Decoded:
        """Write at most `most` tokens, greedily. A `draft` of them may save time."""
        ...
