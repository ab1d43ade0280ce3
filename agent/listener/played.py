"""Brings what the agent has played to the rate of the caller's frames, as it is played."""

from collections import deque

from ...media.audio import FRAME_MS, SEND_RATE, Samples
from ...media.pcm import frames_for_hearing

MAX_FRAMES = 2000 // FRAME_MS


class PlayedAudio:
    def __init__(self) -> None:
        self._resampler = frames_for_hearing(SEND_RATE)
        self._buffered = deque[Samples](maxlen=MAX_FRAMES)
        self._played = deque[Samples | None](maxlen=MAX_FRAMES)

    def send_ahead(self, frame: Samples) -> None:
        """Note a frame that was sent before its time, and waits in the client's player."""
        self._buffered += self._resampler.write(frame)

    def tick(self, frame: Samples | None) -> None:
        """Note that 20 ms have passed on the server's clock, in which `frame` was sent."""
        if frame is not None:
            self.send_ahead(frame)
        self._played.append(self._buffered.popleft() if self._buffered else None)

    def read(self) -> list[Samples | None]:
        """Return the frames since the last call. The caller's come on a clock of their own."""
        played = list(self._played)
        self._played.clear()
        return played
