"""A caller that plays one clip, and follows the turns and replies in the server's events."""

import math
import time
from collections.abc import Sequence

from .base_caller import CallError
from .caller import QUIET_S, REPLY_TIMEOUT_S, RESPONSE_TIMEOUT_S, Event, MeasuringCaller

_TRANSCRIPT = "conversation.item.input_audio_transcription"
_AFTER_REPLY_S = 0.2  # A person takes about this long to begin their turn.
_MAX_TRANSCRIPT_CHARS = 5000


class ClipCaller(MeasuringCaller):
    """Keeps each event's arrival time, so that events can be placed against the audio."""

    def __init__(self, url: str, addresses: Sequence[str] = (), key: str = "") -> None:
        super().__init__(url, addresses, key)
        self._arrivals: list[tuple[float, Event]] = []

    def on_event(self, event: Event) -> None:
        super().on_event(event)
        self._arrivals.append((time.monotonic(), event))

    def arrived(self, kind: str, after: float = 0, before: float = math.inf) -> list[Event]:
        """Return the events of one type that arrived between two times."""
        return [e for at, e in self._arrivals if e.get("type") == kind and after <= at < before]

    @property
    def reports_replies(self) -> bool:
        return bool(self.arrived("response.created"))

    @property
    def is_paused(self) -> bool:
        return len(self.arrived("speech.paused")) > len(self.arrived("speech.resumed"))

    def has_cancelled(self, after: float) -> bool:
        """Return whether the server has reported, since `after`, that it cancelled a reply."""
        cleared = self.arrived("output_audio_buffer.cleared", after)
        return bool(cleared) or "cancelled" in self.reply_statuses(after)

    def reply_statuses(self, after: float) -> list[object]:
        replies = [event.get("response") for event in self.arrived("response.done", after)]
        return [reply.get("status") for reply in replies if isinstance(reply, dict)]

    def transcript(self, before: float = math.inf) -> str | None:
        """Join the transcripts of the turns that ended before a time. None means none was sent."""
        if not (done := self.arrived(f"{_TRANSCRIPT}.completed")):
            return None
        ended = self.arrived("input_audio_buffer.committed", before=before)
        order = [event.get("item_id") for event in ended]
        # A server may finish a short turn's transcript ahead of an earlier turn's.
        turns = [event for item in order for event in done if event.get("item_id") == item]
        turns = turns or self.arrived(f"{_TRANSCRIPT}.completed", before=before)
        text = " ".join(" ".join(str(turn.get("transcript") or "") for turn in turns).split())
        return self._without_key(text)[:_MAX_TRANSCRIPT_CHARS]

    def owes_transcript(self) -> bool:
        """Return whether the server has opened a turn whose transcript has not come."""
        stages = "input_audio_buffer.speech_started", "input_audio_buffer.committed"
        ends = f"{_TRANSCRIPT}.completed", f"{_TRANSCRIPT}.failed"
        turns = max(len(self.arrived(kind)) for kind in stages)
        return turns > sum(len(self.arrived(kind)) for kind in ends)

    async def start_reply(self, text: str) -> float:
        """Have the server say `text`, and return the time at which it became audible."""
        if (began := await self.reply_began(self.say(text), RESPONSE_TIMEOUT_S)) is None:
            raise self.silence_error()
        return began

    async def wait_reply_end(self) -> None:
        if not await self.until(self._is_reply_over, REPLY_TIMEOUT_S):
            raise CallError(f"The server was still speaking after {REPLY_TIMEOUT_S:g} s.")

    def _is_reply_over(self) -> bool:
        started, stopped, cleared = (
            len(self.arrived(f"output_audio_buffer.{kind}"))
            for kind in ("started", "stopped", "cleared")
        )
        return self.is_quiet(_AFTER_REPLY_S if 0 < started <= stopped + cleared else QUIET_S)
