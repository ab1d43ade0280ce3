"""The transport of a call whose audio comes as bytes on a stream, such as a WebSocket.

A stream has no clock. The caller's audio may come in pieces, in a burst or not at all, so this
supplies the silence and bounds the speed. The agent's audio runs a little ahead of the far end.
"""

import asyncio
import time
from collections.abc import Callable

from ...media.audio import FRAME_S, Samples
from ...media.clock import run_clock
from ...media.inbound import SILENT_FRAME
from ...media.pcm import WireDecoder, WireFormat
from ..calls.allowance import Allowance
from ..calls.ending import Ending
from ..calls.line import Line, Transport

# How far the audio runs ahead of the client's player. A pause is heard that much later.
LEAD_FRAMES = 5
# Audio that is this overdue is taken for silence. TCP stalls for longer than UDP loses.
OVERDUE_S = 0.4
LONGEST_CHUNK_S = 1.0
# A recording may come all at once: 10 s of it is heard at once, and more at ten times its speed.
BURST_FRAMES, FASTEST = 500, 10
_SLICE_BYTES = 4800


class StreamedAudio(Transport):
    """Whoever reads the stream calls `open` and then `hear`, and ends the line when it closes."""

    def __init__(self, line: Line, allowance: Allowance) -> None:
        self._line, self._allowance = line, allowance
        self._decoder = WireDecoder("audio/pcm")
        self._heard_until, self._is_silent = time.monotonic(), True
        self._paid = line.transcripts_requested
        self._credit, self._lead = 0 if allowance.uploads.wait_s else BURST_FRAMES, 0
        self._opened = asyncio.Event()

    def open(self, send: Callable[[Samples], None]) -> None:
        """Start the clock, now that the far end can hear. `send` gets each frame of the agent's."""
        self._line.leave_playout_to_client(send)
        self._opened.set()

    async def run(self) -> Ending:
        await self._opened.wait()
        await run_clock(self._tick)

    async def hear(self, audio: bytes, form: WireFormat) -> None:
        """Feed audio to the call. This returns only then, so the next event comes after it."""
        if form != self._decoder.form:
            self._decoder = WireDecoder(form)
        for start in range(0, len(audio), _SLICE_BYTES):
            await self._pay_for_transcripts()
            for frame in self._decoder.decode(audio[start : start + _SLICE_BYTES]):
                now, self._is_silent = time.monotonic(), False
                until = max(self._heard_until, now) + FRAME_S
                self._heard_until = min(until, now + LONGEST_CHUNK_S)
                self._credit -= 1
                self._allowance.uploads.spend(FRAME_S)
                self._line.hear(frame)
            await asyncio.sleep(0)
            while self._credit <= 0:
                await asyncio.sleep(FRAME_S)

    async def _pay_for_transcripts(self) -> None:
        while self._paid < self._line.transcripts_requested:
            await self._allowance.transcripts.take()
            self._paid += 1

    def _tick(self) -> None:
        line = self._line
        speed = FASTEST if line.may_hurry and not self._allowance.uploads.wait_s else 1
        self._credit = min(self._credit + speed, BURST_FRAMES)
        if self._is_silent:
            line.hear(SILENT_FRAME)
        elif time.monotonic() > self._heard_until + OVERDUE_S:
            self._is_silent = True
            for _ in range(round(OVERDUE_S / FRAME_S)):
                line.hear(SILENT_FRAME)
        if line.next_frame() is None:
            self._lead = max(0, self._lead - 1)
        while self._lead < LEAD_FRAMES and line.frame_ahead() is not None:
            self._lead += 1
