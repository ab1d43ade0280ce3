"""Brings what the agent has played to the rate and the clock of the caller's frames.

The two sides have clocks of their own: frames go out on the server's tick, and come in as the
network delivers them. Each frame that comes in takes the oldest that went out. So a burst after a
stall meets the audio that was playing during the stall, and an echo's delay stays the same.
"""

from collections import deque

from ...media.audio import FRAME_MS, SEND_RATE, Samples
from ...media.pcm import frames_for_hearing

MAX_FRAMES = 2000 // FRAME_MS
WINDOW_FRAMES = 1000 // FRAME_MS  # A client may send this much audio in one piece.


class PlayedAudio:
    def __init__(self) -> None:
        self._resampler = frames_for_hearing(SEND_RATE)
        self._buffered = deque[Samples](maxlen=MAX_FRAMES)
        self._played = deque[Samples | None](maxlen=MAX_FRAMES)
        self._reads, self._least_left = 0, MAX_FRAMES

    def send_ahead(self, frame: Samples) -> None:
        """Note a frame that was sent before its time, and waits in the client's player."""
        self._buffered += self._resampler.write(frame)

    def tick(self, frame: Samples | None) -> None:
        """Note that 20 ms have passed on the server's clock, in which `frame` was sent."""
        if frame is not None:
            self.send_ahead(frame)
        if not self._reads:  # The caller's clock has not started.
            self._played.clear()
        self._played.append(self._buffered.popleft() if self._buffered else None)

    def read(self) -> Samples | None:
        """Return the frame that goes with the caller's next one, or None for silence."""
        frame = self._played.popleft() if self._played else None
        self._reads, self._least_left = self._reads + 1, min(self._least_left, len(self._played))
        if self._reads % WINDOW_FRAMES == 0:
            # What is never caught up with is the caller's lost or slow audio. Kept, it would put
            # the agent's voice after its own echo.
            for _ in range(min(self._least_left, len(self._played))):
                self._played.popleft()
            self._least_left = MAX_FRAMES
        return frame

    def restart(self) -> None:
        """Wait for the caller's clock to start anew, as it does on a new connection."""
        self._reads, self._least_left = 0, MAX_FRAMES
