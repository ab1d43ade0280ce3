"""Whoever is told a session's events: the caller, and any sidebands."""

from typing import Any

from ..http.messages import Json, Transmit, new_id


class Clients:
    def __init__(self) -> None:
        self.all: list[Transmit] = []
        self.player: Transmit | None = None
        """The one that sends and gets the audio as events, if there is one."""

    def send(self, kind: str, only: Transmit | None = None, /, **fields: Any) -> None:
        event = {"type": kind, "event_id": new_id("event"), **fields}
        for transmit in [only] if only else self.all:
            transmit(event)

    def send_item(self, stage: str, item: Json, previous_id: str | None) -> None:
        self.send(f"conversation.item.{stage}", previous_item_id=previous_id, item=item)

    def error(
        self,
        code: str,
        message: str,
        kind: str = "invalid_request_error",
        only: Transmit | None = None,
        event_id: str | None = None,
    ) -> None:
        error = {"type": kind, "code": code, "message": message, "event_id": event_id}
        self.send("error", only, error=error)
