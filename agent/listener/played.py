"""Brings what the agent has played to the rate and the clock of the caller's frames.

The two sides have clocks of their own: frames go out on the server's tick, and come in as the
network delivers them. Each frame that comes in takes the oldest that went out, so a little jitter
does not move an echo's delay. After a gap it takes several, or an echo would precede its cause.
"""

from collections import deque

from ...media.audio import FRAME_MS, SEND_RATE, Samples
from ...media.pcm import frames_for_hearing

MAX_FRAMES = 2000 // FRAME_MS
MAX_LAG_FRAMES = 2  # No echo returns sooner than this.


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
        """Return the frames that go with the caller's next one. Each is returned once."""
        waiting = len(self._played)
        count = max(min(waiting, 1), waiting - MAX_LAG_FRAMES)
        return [self._played.popleft() for _ in range(count)]
