"""Hands a reply's mouth shapes to the client shortly before their audio."""

from collections import deque

from ...media.audio import SEND_RATE
from ...media.playout import MAX_REWIND
from ...tts.visemes.shapes import Viseme, merged

# A batch is due when less than the first is left of the last, and reaches as far as the second.
# Short batches keep a client's clock true through a pause, a stall or a lost packet.
LEAD_S, BATCH_S = 0.15, 0.4


class VisemeBatches:
    def __init__(self) -> None:
        self._sent, self._unsent = deque[Viseme](), deque[Viseme]()

    def add(self, visemes: list[Viseme]) -> None:
        self._unsent += visemes

    def resend(self) -> None:
        """Forget what was sent, as the client does at a pause."""
        self._unsent, self._sent = self._sent + self._unsent, deque()

    def take_due(self, position_s: float) -> list[Viseme]:
        """Return the next batch, if it is due with the audio at `position_s`."""
        if not self._unsent or self._unsent[0].start_s > position_s + LEAD_S:
            return []
        while self._sent and self._sent[0].end_s < position_s - MAX_REWIND / SEND_RATE:
            self._sent.popleft()
        batch = []
        while self._unsent and self._unsent[0].start_s < position_s + BATCH_S:
            self._sent.append(viseme := self._unsent.popleft())
            batch.append(Viseme(viseme.shape, max(viseme.start_s, position_s), viseme.end_s))
        return merged(batch)
