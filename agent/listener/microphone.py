"""Runs the frames of one microphone through its row of stages."""

from collections.abc import Sequence

from ...media.vad import Batcher
from .echo.canceller import EchoCanceller
from .stages.echo import EchoStage, EchoVoiceStage
from .stages.stage import HeardFrame, Stage
from .stages.voice import VoiceStage


def usual_stages(vad: Batcher) -> list[Stage]:
    """Return the stages of a caller's microphone, or of one participant's in a room.

    They run in this order, so one that cleans the audio goes before the one that finds a voice.
    """
    canceller = EchoCanceller()
    return [
        EchoStage(canceller),
        VoiceStage(vad),
        EchoVoiceStage(canceller),
    ]


class Microphone:
    """Takes each frame in two steps, so that a stage can score those of many calls at once."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self._stages = stages
        self._waiting_at = len(stages)  # The stage that has begun the frame, and not processed it.

    def begin(self, frame: HeardFrame) -> bool:
        """Run the stages until one asks to wait, and tell whether one did."""
        for at, stage in enumerate(self._stages):
            if stage.begin(frame):
                self._waiting_at = at
                return True
            stage.process(frame)
        return False

    def finish(self, frame: HeardFrame) -> None:
        """Run the stages that `begin` has left, if any."""
        left, self._waiting_at = self._stages[self._waiting_at :], len(self._stages)
        for stage in left:
            if stage is not left[0]:
                stage.begin(frame)
            stage.process(frame)
