"""Brings several streams of 20 ms frames, each on its own clock, into step, and mixes them."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from functools import partial

import numpy as np
from aiortc.rtp import RtpPacket

from .audio import AUDIBLE_DB, Samples, level_db
from .inbound import SILENT_FRAME, Inbound, PacketDecoder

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

    def read_each(self) -> dict[Hashable, Samples]:
        """Return the next frame of each source that has one. Call this every 20 ms."""
        frames: dict[Hashable, Samples] = {}
        for source, waiting in self._waiting.items():
            while len(waiting) > 2 and _is_quiet(waiting[0]) and _is_quiet(waiting[1]):
                waiting.popleft()
            if waiting and (frame := waiting.popleft()) is not None:
                frames[source] = frame
        return frames

    def read(self) -> Samples | None:
        """Return the next mixed frame, or None for silence."""
        return mix(list(frames.values())) if (frames := self.read_each()) else None


class RoomStreams:
    """Decodes the RTP streams of a room's participants, and keeps them in step."""

    def __init__(self, new_decoder: Callable[[], PacketDecoder]) -> None:
        self._mixer, self._new_decoder = Mixer(), new_decoder
        self._streams: dict[Hashable, tuple[str, Inbound]] = {}

    def receive(self, source: Hashable, speaker: str, packet: RtpPacket) -> None:
        # Reinserting keeps the least recently active stream first, to be evicted when over limit.
        _, stream = self._streams.pop(source, (speaker, None))
        stream = stream or Inbound(partial(self._mixer.write, source), self._new_decoder)
        self._streams[source] = speaker, stream
        if len(self._streams) > MAX_VOICES:
            self.remove(next(iter(self._streams)))
        stream.receive(packet.sequence_number, packet.payload, packet.ssrc)

    def remove(self, source: Hashable) -> None:
        self._streams.pop(source, None)
        self._mixer.remove(source)

    def read(self) -> dict[str, Samples]:
        """Return each speaker's next frame. Call this every 20 ms."""
        frames, by_speaker = self._mixer.read_each(), defaultdict[str, list[Samples]](list)
        for source, (speaker, stream) in self._streams.items():
            by_speaker[speaker] += [frames[source]] if source in frames else []
            stream.tick(fill=False)
        return {speaker: mix(own) for speaker, own in by_speaker.items()}


def mix(frames: Sequence[Samples]) -> Samples:
    if len(frames) > 1:
        return np.clip(np.sum(frames, axis=0), -1, 1)
    return frames[0] if frames else SILENT_FRAME


def _is_quiet(frame: Samples | None) -> bool:
    return frame is None or level_db(frame) < AUDIBLE_DB
