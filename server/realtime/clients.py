"""Sends a session's events to its clients: the caller, and any sidebands."""

from collections.abc import Callable
from typing import Any

from ...agent.events import RequestError
from ..http.messages import Json, Transmit, new_id

# Voxline's own events begin with these. Some stock clients report each unknown event as an error.
_ADDITIONS = "speech.", "turn.", "wait_notice.", "app.", "call.", "pong"


class Clients:
    def __init__(self, shown: Callable[[Json], Json | None]) -> None:
        """`shown` returns what a client that is not trusted may see of an event."""
        self._shown = shown
        self.all: list[Transmit] = []
        self.trusted = set[Transmit]()
        self.with_additions = set[Transmit]()
        self.player: Transmit | None = None
        """The client that sends and gets the audio as events, if there is one."""

    def remove(self, client: Transmit) -> None:
        self.all.remove(client)
        self.trusted.discard(client)
        self.with_additions.discard(client)

    def send(self, kind: str, only: Transmit | None = None, /, **fields: Any) -> None:
        event = {"type": kind, "event_id": new_id("event"), **fields}
        shown, is_addition = self._shown(event), kind.startswith(_ADDITIONS)
        for transmit in [only] if only else self.all:
            if is_addition and transmit not in self.with_additions:
                continue
            if seen := event if transmit in self.trusted else shown:
                transmit(seen)

    def send_truncated(self, item_id: str, heard_ms: float) -> None:
        cut = {"content_index": 0, "audio_end_ms": round(heard_ms)}
        self.send("conversation.item.truncated", item_id=item_id, **cut)

    def send_item(self, stage: str, item: Json, previous_id: str | None) -> None:
        self.send(f"conversation.item.{stage}", previous_item_id=previous_id, item=item)

    def refuse(
        self, error: RequestError, only: Transmit | None = None, event_id: str | None = None
    ) -> None:
        fields = {"code": error.code, "message": str(error), "event_id": event_id}
        self.send("error", only, error={"type": "invalid_request_error", **fields})

    def server_error(self, code: str, message: str, only: Transmit | None = None) -> None:
        error = {"type": "server_error", "code": code, "message": message, "event_id": None}
        self.send("error", only, error=error)
