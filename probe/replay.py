"""Plays a recorded caller to a server, and sets each turn beside the one that was recorded."""

import asyncio
import bisect
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from aiortc.rtp import RtpPacket

from ..media.audio import FRAME_MS, FRAME_S, level_db
from .base_caller import CallError
from .caller import QUIET_S, RESPONSE_TIMEOUT_S, Event, starts_apology
from .clip_caller import ClipCaller
from .clips import loud_span
from .replay_source import Exchange, ReplaySource

_FRAMES_AHEAD = 50
_PACKETS_KEPT = 250  # Only the last few seconds are needed, to tell when the server is quiet.
_ONSET_S = 1.0  # A server reports that speech has started within this time.
_SAME_END_MS = 1000  # Noise can put the last loud frame this long after the end of the speech.
_TAIL_S = 3 * FRAME_S  # A reply's last packets can follow the event that ends it.


@dataclass
class ReplayedTurn:
    """Holds a turn as it was recorded and as it went now. A side that had no such turn is None."""

    start_ms: int
    then: Exchange | None
    now: Exchange | None


@dataclass
class ReplayResult:
    """Holds what a replay found, with the fields that its JSON has."""

    file: str
    duration_ms: int
    played_ms: int
    has_transcript: bool
    end_reason: str | None
    """This is the server's reason for ending the call, if it gave one."""
    errors: list[str]
    turns: list[ReplayedTurn]

    def as_json(self) -> dict[str, Any]:
        return {"replay": asdict(self)}


@dataclass
class _Turn:
    """Follows one turn of the replay. Its times are those at which the server's events came."""

    opened_at: float
    closed_at: float
    exchange: Exchange
    item_id: object = None
    recorded: Exchange | None = None
    answer_from: float = math.inf
    """The first audible packet from this time on begins the answer."""
    answered_at: float | None = None


class ReplayCaller(ClipCaller):
    """Replays a recording in one call. It keeps no audio, because the call may last for hours."""

    def __init__(self, url: str, addresses: Sequence[str] = (), key: str = "") -> None:
        super().__init__(url, addresses, key)
        self._levels: list[float] = []
        self._turns: list[_Turn] = []
        self._answering: _Turn | None = None
        self._opened_at = self._reply_ended_at = 0.0
        self._end_reason: str | None = None

    async def replay(
        self, source: ReplaySource, on_second: Callable[[], None] = lambda: None
    ) -> ReplayResult:
        """Play `source` on the open call. If the call ends early, return what there is."""
        failures = []
        try:
            await self._play(source, on_second)
            await self._wait_last_answer()
        except CallError as error:
            failures = [] if self._end_reason else [str(error)]
        played_ms = min(self._played_ms, source.duration_ms)
        recorded = [turn for turn in source.turns or () if turn.start_ms <= played_ms]
        return ReplayResult(
            file=str(source.path),
            duration_ms=source.duration_ms,
            played_ms=played_ms,
            has_transcript=source.turns is not None,
            end_reason=self._end_reason,
            errors=list(dict.fromkeys([*self.errors(), *failures])),
            turns=self._compare(recorded),
        )

    def on_packet(self, packet: RtpPacket) -> None:
        super().on_packet(packet)
        del self.heard[:-_PACKETS_KEPT]
        if (turn := self._answering) and turn.answered_at is None and self.heard:
            last = self.heard[-1]
            if last.audible and last.at >= turn.answer_from and not self.hears_notice:
                turn.answered_at = last.at

    def on_event(self, event: Event) -> None:
        kind, now = str(event.get("type")), time.monotonic()
        if not kind.endswith((".delta", ".word", ".partial")):
            super().on_event(event)
        match event:
            case {"type": "input_audio_buffer.speech_started"}:
                self._opened_at = now
            case {"type": "input_audio_buffer.committed"}:
                self._turns.append(_Turn(self._opened_at, now, Exchange(), event.get("item_id")))
            case {"item_id": item_id, "transcript": str(text)} if "input_audio" in kind:
                for turn in self._turns:
                    if turn.item_id == item_id:
                        turn.exchange.heard = self._without_key(text)
            case {"type": "response.created"} if self._turns:
                turn = self._answering = self._turns[-1]
                after = max(now, self._reply_ended_at + _TAIL_S)
                turn.answer_from = math.inf if starts_apology(event) else after
            case {"type": "response.done", "response": dict(response)}:
                self._reply_ended_at = now
                if self._answering:
                    text = self._without_key(_spoken_text(response))
                    self._answering.exchange.add_reply(text, response.get("status") == "cancelled")
            case {"type": "call.ended", "reason": str(reason)}:
                self._end_reason = self._without_key(reason)

    @property
    def _played_ms(self) -> int:
        return len(self._sent_at) * FRAME_MS

    async def _play(self, source: ReplaySource, on_second: Callable[[], None]) -> None:
        typed = deque(turn for turn in source.turns or () if turn.typed and turn.heard)

        async def play_until(frames_left: int) -> None:
            def is_played() -> bool:
                while typed and typed[0].start_ms <= self._played_ms:
                    self._type(typed.popleft())
                return len(self._to_send) <= frames_left

            if not await self.until(is_played, RESPONSE_TIMEOUT_S):
                raise CallError("The call stopped taking the caller's audio.")

        for frames in source.blocks():
            self._levels += map(level_db, frames)
            self._to_send.extend(frames)
            await play_until(_FRAMES_AHEAD)
            on_second()
        await play_until(0)

    def _type(self, recorded: Exchange) -> None:
        """Send a typed turn as the page does, which interrupts the agent."""
        self.send({"type": "output_audio_buffer.clear"})
        at = self.send_text(recorded.heard or "")
        exchange = Exchange(recorded.start_ms, recorded.start_ms, recorded.heard, typed=True)
        self._turns.append(_Turn(at, at, exchange, recorded=recorded))

    async def _wait_last_answer(self) -> None:
        await asyncio.sleep(QUIET_S)  # The last sound may still become a turn.
        await self.until(lambda: not self.owes_transcript(), RESPONSE_TIMEOUT_S)
        if self._turns and (last := self._turns[-1]).exchange.heard != "":
            left_s = last.closed_at + RESPONSE_TIMEOUT_S - time.monotonic()
            await self.until(lambda: self._answering is last, left_s)
        await self.wait_reply_end()

    def _compare(self, recorded: list[Exchange]) -> list[ReplayedTurn]:
        """Time each turn, and pair it with the recorded turn that ended at the same place."""
        spoken = [turn for turn in recorded if not turn.typed]
        rows, previous_close = [], 0.0
        for turn in self._turns:
            now, ended_at = turn.exchange, turn.closed_at
            if not now.typed and self._sent_at:
                ended_at = self._locate(turn, previous_close, spoken)
                previous_close = turn.closed_at
            if turn.answered_at is not None:
                now.voice_to_voice_ms = round(1000 * (turn.answered_at - ended_at), 1)
            rows.append(ReplayedTurn(now.start_ms, turn.recorded, now))
        paired = {id(row.then) for row in rows}
        rows += [ReplayedTurn(one.start_ms, one, None) for one in recorded if id(one) not in paired]
        return sorted(rows, key=lambda row: (row.now or row.then or Exchange()).end_ms)

    def _locate(self, turn: _Turn, previous_close: float, spoken: list[Exchange]) -> float:
        """Find a spoken turn in the recording, and return when its last frame of speech left."""
        times = max(previous_close, turn.opened_at - _ONSET_S), turn.closed_at
        first, last = (max(0, bisect.bisect(self._sent_at, at) - 1) for at in times)
        start, end = loud_span(np.array(self._levels[first : last + 1]))
        now = turn.exchange
        now.start_ms, now.end_ms = (first + start) * FRAME_MS, (first + end + 1) * FRAME_MS
        earliest_ms = max((first + 1) * FRAME_MS, now.end_ms - _SAME_END_MS)
        # The recording may end at, or just before, the end of its last turn.
        latest_ms = (last + 1) * FRAME_MS if turn.closed_at < self._sent_at[-1] else math.inf
        if same := [one for one in spoken if earliest_ms < one.end_ms <= latest_ms]:
            turn.recorded = same[-1]
            now.end_ms = same[-1].end_ms  # Both waits then count from the same moment.
        return self._sent_at[min(last, max(0, math.ceil(now.end_ms / FRAME_MS) - 1))]


def _spoken_text(response: dict[str, Any]) -> str:
    """Return the words of a finished response. Voxline gives only those that were played."""
    texts = []
    output = response.get("output")
    for item in output if isinstance(output, list) else ():
        match item:
            case {"content": [{"transcript": str(text)} | {"text": str(text)}, *_]}:
                texts.append(text)
    return " ".join(texts)
