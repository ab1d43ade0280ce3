"""Turns incoming RTP packets into an unbroken sequence of 20 ms frames."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Protocol

import numpy as np

from .audio import HEAR_FRAME, HEAR_RATE, Samples
from .webrtc.nack import NackTracker
from .webrtc.red import Copy

# After this many frames with no packet, silence is filled in: the caller has muted, uses DTX or has
# gone. It is longer than the longest packet, which is Opus's 120 ms.
IDLE_TIMEOUT_FRAMES = 7
MAX_CONCEALED_PACKETS = 8
# How far the packets may run ahead of the clock, as they do when a stalled network recovers.
MAX_BURST_FRAMES = 100
MAX_WAIT_FRAMES = 5  # This is the longest wait for a reordered packet.
WAIT_DECAY_FRAMES = 500  # The wait shrinks by a frame after this long without reordering.
# A sequence number further back than this is a restarted stream, not a late packet.
_REORDER_RANGE = 100

SILENT_FRAME = np.zeros(HEAR_FRAME, np.float32)


class PacketDecoder(Protocol):
    """Decodes one stream's payloads to mono at HEAR_RATE."""

    rtp_rate: int
    """The rate at which the codec's timestamps count."""

    def decode(self, packet: bytes) -> Samples | None:
        """Return None for a payload that is empty or broken."""
        ...

    def conceal(self, samples: int, next_packet: bytes = b"") -> Samples:
        """Return audio in place of a lost packet, with the help of the next one if it is given."""
        ...


class Inbound:
    """Reorders and decodes one RTP stream, and repairs or conceals its losses.

    Listening tolerates jitter, so a packet in order is decoded at once. One behind a gap
    waits as long as recent reordering has needed, which on most networks is not at all, or until
    the lost packets have been sent again. Timestamps are never read, because SFUs let them jump.
    """

    def __init__(
        self, on_frame: Callable[[Samples], None], new_decoder: Callable[[], PacketDecoder]
    ) -> None:
        self._on_frame, self._new_decoder = on_frame, new_decoder
        self._decoder = new_decoder()
        self._partial = SILENT_FRAME[:0]
        self._ssrc = 0
        self._next: int | None = None
        self._early: dict[int, tuple[int, bytes]] = {}  # Arrival tick and payload, by sequence.
        self._packet_samples = HEAR_FRAME
        self._now = self._idle_frames = self._filled_frames = 0
        self._wait_frames = self._reordered_at = 0
        self._credit = float(MAX_BURST_FRAMES)
        self.lost = 0
        """The number of packets that did not arrive in time, not even as a copy."""
        self.nacks: NackTracker | None = None
        """Set this if the sender retransmits."""

    def receive(
        self, sequence: int, payload: bytes, ssrc: int = 0, copies: Sequence[Copy] = ()
    ) -> None:
        if self._credit <= 0:
            return
        if ssrc != self._ssrc:  # An SFU has switched its source, so the sequence starts anew.
            self._ssrc, self._next, self._decoder = ssrc, None, self._new_decoder()
        if sequence == self._next and not self._early:
            self._next = (sequence + 1) % 0x10000
            return self._decode(payload)
        ahead = 0 if self._next is None else (sequence - self._next) % 0x10000
        # After a silent gap, a slightly lower number means a restarted stream, not a late packet.
        if ahead > 0x10000 - _REORDER_RANGE and not self._filled_frames:
            self._note_reordering(0x10000 - ahead)
            return
        if self._next is None or ahead >= _REORDER_RANGE:
            self._next, ahead = sequence, 0
            self._early.clear()
            if self.nacks:
                self.nacks.clear()
        if not ahead and self._early and not self._awaits(sequence):
            self._note_reordering(len(self._early))
        self._hold(sequence, payload, ahead, copies)
        self._drain()

    def tick(self, fill: bool = True) -> None:
        """Advance by 20 ms. With `fill`, supply silence when no packets arrive."""
        self._now += 1
        # Credit grows a little faster than real time, so a sender with a fast clock loses nothing.
        self._credit = min(self._credit + 1.25, MAX_BURST_FRAMES)
        if self._now - self._reordered_at > WAIT_DECAY_FRAMES:
            self._wait_frames, self._reordered_at = max(0, self._wait_frames - 1), self._now
        self._idle_frames += 1
        if self.nacks:
            self.nacks.tick()
        self._drain()
        if not self._early and self._idle_frames >= IDLE_TIMEOUT_FRAMES + self._wait_frames:
            for _ in range(self._idle_frames - self._filled_frames if fill else 0):
                self._on_frame(SILENT_FRAME)
            self._filled_frames = self._idle_frames

    def _hold(self, sequence: int, payload: bytes, ahead: int, copies: Sequence[Copy]) -> None:
        """Keep a packet that is `ahead` of the next to be decoded, and repair the gap before it."""
        before = [(sequence - back) % 0x10000 for back in range(1, ahead + 1)]
        is_newest = all((held - sequence) % 0x10000 > _REORDER_RANGE for held in self._early)
        gap = list(takewhile(lambda n: n not in self._early, before)) if is_newest else []
        arrived = {sequence: payload}
        for age, copy in copies:
            back, rest = divmod(age * HEAR_RATE // self._decoder.rtp_rate, self._packet_samples)
            if copy and 0 < back <= ahead and not rest:
                arrived[before[back - 1]] = copy
        for number, packet in arrived.items():
            self._early.setdefault(number, (self._now, packet))
            if self.nacks:
                self.nacks.note_arrived(number)
        if self.nacks:
            self.nacks.note_lost([number for number in reversed(gap) if number not in arrived])

    def _awaits(self, sequence: int) -> bool:
        return bool(self.nacks and self.nacks.awaits(sequence))

    def _note_reordering(self, packets_late: int) -> None:
        if packets_late > 1 or self._early:  # Otherwise it is a duplicate of the last packet.
            self._wait_frames = max(self._wait_frames, min(packets_late + 1, MAX_WAIT_FRAMES))
            self._reordered_at = self._now

    def _drain(self) -> None:
        while self._early and (expected := self._next) is not None and not self._awaits(expected):
            missing = min((sequence - expected) % 0x10000 for sequence in self._early)
            waited = self._now - min(arrived for arrived, _ in self._early.values())
            if missing and waited < self._wait_frames and len(self._early) <= 2 * MAX_WAIT_FRAMES:
                return
            _, payload = self._early.pop((expected + missing) % 0x10000)
            self._next, self.lost = (expected + missing + 1) % 0x10000, self.lost + missing
            # A gap that has already been filled with silence needs no concealment.
            if 0 < missing <= MAX_CONCEALED_PACKETS and not self._filled_frames:
                for _ in range(missing - 1):
                    self._deliver(self._decoder.conceal(self._packet_samples))
                self._deliver(self._decoder.conceal(self._packet_samples, next_packet=payload))
            self._decode(payload)

    def _decode(self, payload: bytes) -> None:
        if (pcm := self._decoder.decode(payload)) is not None:
            self._packet_samples, self._idle_frames, self._filled_frames = len(pcm), 0, 0
            self._deliver(pcm)

    def _deliver(self, pcm: Samples) -> None:
        self._credit -= len(pcm) / HEAR_FRAME
        if len(self._partial):
            pcm = np.concatenate([self._partial, pcm])
        elif len(pcm) == HEAR_FRAME:
            return self._on_frame(pcm)
        while len(pcm) >= HEAR_FRAME:
            self._on_frame(pcm[:HEAR_FRAME])
            pcm = pcm[HEAR_FRAME:]
        self._partial = pcm
