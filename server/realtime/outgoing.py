"""Translates a call's events into Realtime's server events, with Voxline's additions."""

from typing import Any

from ...agent import events
from ...agent.config import ResponseConfig
from ...agent.conversation import Conversation
from ...llm.protocol import Message
from ...media.audio import Samples
from ..calls.call import CallEnded, CallEvent
from ..http.messages import Json, new_id
from .clients import Clients
from .items import Item, Items
from .params import ResponseParams
from .response import RealtimeResponse
from .settings import SessionSettings


class Reporter:
    def __init__(
        self, clients: Clients, items: Items, conversation: Conversation, settings: SessionSettings
    ) -> None:
        self._clients, self._items, self._conversation = clients, items, conversation
        self._turn_prefix = new_id("item")
        self._unreported: events.TurnStarted | None = None
        self._notice: events.WaitNoticed | None = None
        self._early: RealtimeResponse | None = None  # It was begun to carry a wait notice.
        self._is_early_answer = False
        self.settings = settings
        self.requested: ResponseParams | None = None
        """The `response.create` whose response has not started yet."""
        self.response: RealtimeResponse | None = None

    @property
    def current(self) -> RealtimeResponse | None:
        return self.response or self._early

    def report(self, event: CallEvent) -> None:
        push_to_talk = self._conversation.config.push_to_talk
        match event:
            case CallEnded(reason):
                self._clients.send("call.ended", reason=reason)
            case events.MessageSent(data):
                self._clients.send("app.message", data=data)
            case events.WentIdle(from_ms, until_ms, is_clients=True):
                self._report_timeout(from_ms, until_ms)
            case events.RequestError():
                self._clients.refuse(event)
            case events.TurnStarted(under_reply=under_reply):
                # At this event a client with its own player stops it, so only a cut may cause it.
                self._unreported = event
                if not (self._clients.player and (under_reply or push_to_talk)):
                    self._report_speech_started()
            case events.TurnTyped(message):
                content = {"type": "input_text", "text": message["content"]}
                self.item_created(self._add_user_item(new_id("item"), content, message))
            case events.TurnEnded(turn, at_ms, message):
                self._turn_ended(self._turn_id(turn), at_ms, message)
            case events.PartlyTranscribed(turn, text):
                speaker = _of(self._conversation.listener.participant)
                self._clients.send(
                    "turn.partial", item_id=self._turn_id(turn), text=text, **speaker
                )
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
            case events.ReplyUnheard(message, heard_ms):
                self._truncate(message, heard_ms)
            case events.ReplyWithdrawn(message):
                # The item is not deleted, since a client's own truncation may be on its way.
                self._truncate(message, 0)
            case events.TurnJoined(turn, earlier):
                if item := self._items.holding(earlier):
                    ids = {"item_id": self._turn_id(turn), "previous_item_id": item.id}
                    self._clients.send("turn.joined", **ids)
            case events.WaitNoticed(text):
                self._notice = event
                self._clients.send("wait_notice.started", text=text)
            case events.WaitNoticeEnded():
                self._end_notice_response()
                self._clients.send("wait_notice.stopped")
            case events.ReplyStarted(_, is_answer, config, apology_for):
                self._end_notice_response()
                metadata = {"apology": apology_for} if apology_for else None
                self.response = self._new_response(is_answer, config, metadata)
                self.response.report(event)
            case events.AnswerDropped(config):
                # OpenAI's clients ask for nothing more until their last request has had a response.
                ended = events.ReplyEnded("client_cancelled", "", 0)
                self._new_response(True, config).report(ended)
            case _ if response := self.response:
                self.response = None if isinstance(event, events.ReplyEnded) else response
                response.report(event)
                if not self.response and not push_to_talk:
                    self._report_speech_started()

    def send_audio(self, frame: Samples) -> None:
        """Send audio as part of the reply. A wait notice that has none gets a response early."""
        if not self.current and (notice := self._notice):
            # A client that has asked for an answer takes the next response for it.
            self._is_early_answer = self.requested is not None
            metadata = {"wait_notice": "true"}
            self._early = self._new_response(self._is_early_answer, notice.config, metadata)
            unkept = Message(role="assistant", content="")
            self._early.report(events.ReplyStarted(unkept, False, notice.config))
        if response := self.current:
            response.send_audio(frame)

    def item_created(self, item: Item) -> None:
        for stage in ("added", "done"):
            self._clients.send_item(stage, item.json, self._items.before(item))

    def _truncate(self, message: Message, heard_ms: float) -> None:
        if item := self._items.holding(message):
            item.truncate(heard_ms)
            self._clients.send_truncated(item.id, heard_ms)

    def _end_notice_response(self) -> None:
        if self._early and not self._is_early_answer:
            own, self._early = self._early, None
            own.report(events.ReplyEnded("completed", "", 0))

    def _new_response(
        self, is_answer: bool, config: ResponseConfig, metadata: Json | None = None
    ) -> RealtimeResponse:
        if is_answer and self._early and self._is_early_answer:
            early, self._early, self.requested = self._early, None, None
            return early
        form = self.settings.output_format
        if is_answer and self.requested:
            form, metadata = self.settings.response_format(self.requested), self.requested.metadata
            self.requested = None
        return RealtimeResponse(self._clients, self._items, config, form, metadata)

    def _add_user_item(self, item_id: str, content: Json, message: Message) -> Item:
        fields: Json = {"role": "user", "content": [content], **_of(message.get("name"))}
        return self._items.append(Item(item_id, "message", fields, messages=[message]))

    def _turn_id(self, turn: int) -> str:
        return f"{self._turn_prefix}_{turn}"

    def _report_speech_started(self) -> None:
        if started := self._unreported:
            fields = {"audio_start_ms": started.at_ms, "item_id": self._turn_id(started.turn)}
            self._clients.send(
                "input_audio_buffer.speech_started", **fields, **_of(started.speaker)
            )
        self._unreported = None

    def _report_timeout(self, from_ms: int, until_ms: int) -> None:
        """As OpenAI does, commit the silence as a turn with no words."""
        item_id, times = new_id("item"), {"audio_start_ms": from_ms, "audio_end_ms": until_ms}
        self._clients.send("input_audio_buffer.timeout_triggered", item_id=item_id, **times)
        self._commit(item_id, Message(role="user", content=""), transcript="")

    def _turn_ended(self, item_id: str, at_ms: int, message: Message) -> None:
        if not self._unreported:
            fields = {"audio_end_ms": at_ms, "item_id": item_id, **_of(message.get("name"))}
            self._clients.send("input_audio_buffer.speech_stopped", **fields)
        self._unreported = None
        self._commit(item_id, message, transcript=None)

    def _commit(self, item_id: str, message: Message, transcript: str | None) -> None:
        content = {"type": "input_audio", "transcript": transcript}
        item = self._add_user_item(item_id, content, message)
        previous = self._items.before(item)
        self._clients.send(
            "input_audio_buffer.committed", previous_item_id=previous, item_id=item_id
        )
        self.item_created(item)

    def _transcription(self, turn: int, result: str, **fields: Any) -> None:
        kind = f"conversation.item.input_audio_transcription.{result}"
        item = self._items.find(item_id := self._turn_id(turn))
        speaker = _of(item and item.fields.get("speaker"))
        self._clients.send(kind, item_id=item_id, content_index=0, **fields, **speaker)


def _of(speaker: str | None) -> Json:
    return {"speaker": speaker} if speaker else {}
