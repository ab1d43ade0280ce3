"""Mixes several streams of 20 ms frames, each on its own clock, into one."""

from collections import defaultdict, deque
from collections.abc import Hashable
from functools import partial

import numpy as np
from aiortc.rtp import RtpPacket

from .audio import AUDIBLE_DB, Samples, level_db
from .inbound import SILENT_FRAME, Inbound

MAX_WAITING_FRAMES = 50
MAX_VOICES = 32


class Mixer:
    """Sums one frame from each source. It adds no delay of its own: a backlog left by jitter
    absorbs later jitter, and is drained during the next pause."""

    def __init__(self) -> None:
        new_queue = partial(deque, maxlen=MAX_WAITING_FRAMES)
        self._waiting: dict[Hashable, deque[Samples | None]] = defaultdict(new_queue)

    def write(self, source: Hashable, frame: Samples | None) -> None:
        self._waiting[source].append(frame)

    def remove(self, source: Hashable) -> None:
        self._waiting.pop(source, None)

    def read(self) -> Samples | None:
        """Return the next mixed frame, or None for silence. Call this every 20 ms."""
        frames: list[Samples] = []
        for waiting in self._waiting.values():
            while len(waiting) > 2 and _is_quiet(waiting[0]) and _is_quiet(waiting[1]):
                waiting.popleft()
            if waiting and (frame := waiting.popleft()) is not None:
                frames.append(frame)
        if len(frames) > 1:
            return np.clip(np.sum(frames, axis=0), -1, 1)
        return frames[0] if frames else None


class RoomMixer:
    """Decodes and mixes the RTP streams of a room's participants."""

    def __init__(self) -> None:
        self._mixer = Mixer()
        self._streams: dict[Hashable, Inbound] = {}

    def receive(self, source: Hashable, packet: RtpPacket) -> None:
        # Reinserting keeps the least recently active stream first, to be evicted when over limit.
        stream = self._streams.pop(source, None) or Inbound(partial(self._mixer.write, source))
        self._streams[source] = stream
        if len(self._streams) > MAX_VOICES:
            self.remove(next(iter(self._streams)))
        stream.receive(packet.sequence_number, packet.payload, packet.ssrc)

    def remove(self, source: Hashable) -> None:
        self._streams.pop(source, None)
        self._mixer.remove(source)

    def read(self) -> Samples:
        """Return the next mixed frame. Call this every 20 ms."""
        frame = self._mixer.read()
        for stream in self._streams.values():
            stream.tick(fill=False)
        return SILENT_FRAME if frame is None else frame


def _is_quiet(frame: Samples | None) -> bool:
    return frame is None or level_db(frame) < AUDIBLE_DB
