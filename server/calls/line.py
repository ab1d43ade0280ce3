"""Defines a transport, and the line through which it gives a call audio and takes the agent's."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from typing import Protocol

from ...agent.conversation import Conversation
from ...media.audio import Samples
from ...media.mixer import mix
from ..records.recorder import Recorder
from ..records.recording import Recording
from .ending import FAULT, Ending, unknown_call
from .metrics import Metrics

log = logging.getLogger(__name__)


class Transport(Protocol):
    """Carries one call's audio. It is built on the call's `Line`, and never holds the call.

    Every 20 ms it calls `next_frame`, and gives `hear` or `hear_room` a frame, silent if need be.
    """

    async def run(self) -> Ending:
        """Carry the audio until the far end is gone, and then return why, or end the line.

        It is cancelled if the call ends first, or if another transport takes the call over.
        """
        ...


class Tap(Protocol):
    """Gets a copy of both sides' audio, as a recording does."""

    def heard(self, frame: Samples) -> None: ...

    def said(self, frame: Samples | None) -> None: ...


class Line:
    """A call as its transport sees it. A fault in handling a frame ends the call, and no more."""

    def __init__(
        self, conversation: Conversation, metrics: Metrics, recorder: Recorder | None
    ) -> None:
        self._conversation, self._recorder = conversation, recorder
        self.log_id, self.metrics = conversation.call.id[:12], metrics
        self.taps: dict[str, Tap] = {}
        self.recording: Recording | None = None
        self.has_connected = False
        self.is_parked = False
        """The caller was cut off, and may come back. Meanwhile the call holds no slot."""
        self.ending: asyncio.Future[Ending] = asyncio.get_running_loop().create_future()

    @property
    def transcripts_requested(self) -> int:
        """A transport whose audio can come faster than it was spoken is paced by this."""
        return self._conversation.listener.transcripts_requested

    @property
    def may_hurry(self) -> bool:
        """False during the wait for a transcript, which is counted in the caller's audio."""
        return not self._conversation.awaits_transcript

    def hear(self, frame: Samples) -> None:
        """Take the caller's next 20 ms, at HEAR_RATE."""
        try:
            if not self.ending.done():
                self._conversation.hear(frame)
                for tap in self._all_taps:
                    tap.heard(frame)
        except Exception:
            self.fail()

    def hear_room(self, frames: Mapping[str, Samples]) -> None:
        """Take the next 20 ms of each participant in a room."""
        try:
            if not self.ending.done():
                self._conversation.hear_room(frames)
                for tap in self._all_taps:
                    tap.heard(mix(list(frames.values())))
        except Exception:
            self.fail()

    def next_frame(self) -> Samples | None:
        """Return the agent's next 20 ms at SEND_RATE, or None for silence.

        Ask for the first only when the caller can hear it, since that starts the agent.
        """
        try:
            if not self.has_connected and not self.ending.done():
                self.has_connected = True
                self.recording = self._recorder and self._recorder.record(self._conversation.call)
                self._conversation.start()
            return self._said(self._conversation.next_frame())
        except Exception:
            self.fail()

    def frame_ahead(self) -> Samples | None:
        """Return a frame before its time, for a far end that buffers, or None if none is ready."""
        try:
            frame = self._conversation.frame_ahead()
            return None if frame is None else self._said(frame)
        except Exception:
            self.fail()

    def leave_playout_to_client(self, send: Callable[[Samples], None]) -> None:
        """Note that the far end has a player of its own. `send` gets each frame, in its place
        among the call's events."""
        self._conversation.leave_playout_to_client(send)

    def lost_since(self, since: float) -> None:
        """Note that the caller has heard nothing since this monotonic time."""
        self._conversation.forget_unheard(since)

    def end(self, ending: Ending) -> None:
        if not self.ending.done():
            self.ending.set_result(ending)

    def fail(self) -> None:
        """Log the current exception and end the call, whose audio would otherwise just stop."""
        log.exception("Call %s failed", self.log_id)
        self.end(FAULT)

    def check_open(self) -> None:
        if self.ending.done():
            raise unknown_call()

    async def wait_ending(self) -> Ending:
        return await asyncio.shield(self.ending)

    @property
    def _all_taps(self) -> list[Tap]:
        return [*self.taps.values(), *([self.recording] if self.recording else [])]

    def _said(self, frame: Samples | None) -> Samples | None:
        for tap in self._all_taps:
            tap.said(frame)
        return frame
