"""Defines a stage of listening, and the frame that the stages pass along."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from ....media.audio import Samples
from ...turns.thresholds import VOICED


@dataclass(slots=True)
class HeardFrame:
    """20 ms from one microphone, with what the stages have learned of it so far."""

    pcm: Samples
    played: Sequence[Samples | None] = ()
    """What the agent has played since the frame before, at the same rate. None is silence.

    That is one frame, but none or several where the caller's audio comes unevenly.
    """
    voice: float = 0.0
    """The probability that this is the caller's speech."""
    over_echo: bool = False
    """An echo has been taken out of this frame, perhaps with some of the caller's voice."""
    echoed: int = 0
    """This many frames, up to this one, have just turned out to be only the agent's echo."""

    @property
    def is_voiced(self) -> bool:
        return self.voice >= VOICED


class Stage(ABC):
    """One step of listening to one microphone. It runs on the event loop, and does no I/O."""

    def begin(self, frame: HeardFrame) -> bool:
        """Start on the frame. Return True to let other calls' frames join a batch first."""
        return False

    @abstractmethod
    def process(self, frame: HeardFrame) -> None:
        """Set the frame's fields. To change the audio, replace `pcm`, since others share it."""
