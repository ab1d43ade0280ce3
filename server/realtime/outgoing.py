"""A conversation's events in OpenAI Realtime's words, with Voxline's additions."""

from dataclasses import replace
from typing import Any

from ...agent import events
from ...llm.protocol import Message
from ...media.audio import Samples
from ..http.messages import Json, new_id
from .clients import Clients
from .items import Item, Items
from .response import RealtimeResponse
from .settings import Options


class Reporter:
    def __init__(self, clients: Clients, items: Items, options: Options) -> None:
        self._clients, self._items = clients, items
        self._turn_prefix = new_id("item")
        self._untold: events.TurnStarted | None = None
        self.options = options
        self.asked: tuple[Options, Json | None] | None = None
        """The options and metadata of an answer that a client waits for."""
        self.response: RealtimeResponse | None = None

    def report(self, event: events.Event) -> None:
        match event:
            case events.TurnStarted(under_reply=under_reply):
                # At this event a client with its own player stops it, so only a cut may cause it.
                self._untold = event
                if not (self._clients.player and (under_reply or not self.options.detection)):
                    self._tell_started()
            case events.TurnEnded(turn, at_ms, message):
                self._turn_ended(self._turn_id(turn), at_ms, message)
            case events.Transcribed(turn, text, seconds):
                if item := self._items.find(self._turn_id(turn)):
                    item.fields["content"] = [{"type": "input_audio", "transcript": text}]
                if text:
                    self._transcription(turn, "delta", delta=text)
                usage = {"type": "duration", "seconds": seconds}
                self._transcription(turn, "completed", transcript=text, usage=usage)
            case events.TranscriptionFailed(turn, message):
                error = {"type": "server_error", "code": "stt_failed", "message": message}
                self._transcription(turn, "failed", error=error)
            case events.ReplyStarted(is_answer=is_answer, spoken=spoken):
                self.response = self._new_response(is_answer, spoken)
                self.response.report(event)
            case _ if response := self.response:
                self.response = None if isinstance(event, events.ReplyEnded) else response
                response.report(event)
                if not self.response and self.options.detection:
                    self._tell_started()

    def send_audio(self, frame: Samples) -> None:
        if self.response:
            self.response.send_audio(frame)

    def drop_asked(self) -> None:
        """OpenAI's clients ask for nothing more until their last request has had a response."""
        if self.asked:
            response = self._new_response(True, self.asked[0].brief.spoken)
            response.report(events.ReplyEnded("client_cancelled", "", 0))

    def _new_response(self, is_answer: bool, spoken: bool) -> RealtimeResponse:
        options, metadata = self.options, None
        if is_answer and self.asked:
            (options, metadata), self.asked = self.asked, None
        options = replace(options, brief=replace(options.brief, spoken=spoken))
        return RealtimeResponse(self._clients, self._items, options, metadata)

    def _turn_id(self, turn: int) -> str:
        return f"{self._turn_prefix}_{turn}"

    def _tell_started(self) -> None:
        if started := self._untold:
            fields = {"audio_start_ms": started.at_ms, "item_id": self._turn_id(started.turn)}
            self._clients.send("input_audio_buffer.speech_started", **fields)
        self._untold = None

    def _turn_ended(self, item_id: str, at_ms: int, message: Message) -> None:
        send = self._clients.send
        if not self._untold:
            send("input_audio_buffer.speech_stopped", audio_end_ms=at_ms, item_id=item_id)
        self._untold = None
        fields = {"role": "user", "content": [{"type": "input_audio", "transcript": None}]}
        item = self._items.append(Item(item_id, "message", fields, messages=[message]))
        previous = self._items.before(item)
        send("input_audio_buffer.committed", previous_item_id=previous, item_id=item_id)
        for stage in ("added", "done"):
            self._clients.send_item(stage, item.json, previous)

    def _transcription(self, turn: int, result: str, **fields: Any) -> None:
        kind = f"conversation.item.input_audio_transcription.{result}"
        self._clients.send(kind, item_id=self._turn_id(turn), content_index=0, **fields)
