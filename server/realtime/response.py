"""Reports one reply as a Realtime response, with its items and their events."""

import base64
from typing import Any

from ...agent import events
from ...agent.config import ResponseConfig
from ...agent.turns.turn_end import end_fields
from ...llm.protocol import ToolCall, Usage
from ...media.audio import FRAME_MS, Samples
from ...media.pcm import WireEncoder, WireFormat
from ..calls.call import CallEvent
from ..http.messages import Json, new_id
from .clients import Clients
from .items import Item, Items, call_item
from .settings import describe_output


class RealtimeResponse:
    def __init__(
        self,
        clients: Clients,
        items: Items,
        config: ResponseConfig,
        form: WireFormat,
        metadata: Json | None,
    ) -> None:
        self.id = new_id("resp")
        self._clients, self._items = clients, items
        self._spoken, self._metadata = config.spoken, metadata
        self._audio = {"output": describe_output(config, form)}
        self._output: list[Item] = []
        self._words: list[tuple[int, int]] = []
        self._message = Item(new_id("item"), "message", {"role": "assistant", "content": []})
        self._format: WireFormat = form
        self._encoder: WireEncoder | None = None
        self._sent_ms = 0
        self._failure: Json = {}
        clients.send("response.created", response=self._describe("in_progress"))

    def report(self, event: CallEvent) -> None:
        match event:
            case events.ReplyStarted(message):
                self._message.messages = [message]
            case events.ReplyText(delta):
                self._text(delta)
            case events.ClientToolCalled(call):
                self._tool_called(call)
            case events.ReplyAudible(stages_ms, turn_end):
                self._send("output_audio_buffer.started")
                stages = {f"{stage}_ms": ms for stage, ms in stages_ms.items()}
                stages["total_ms"] = sum(stages_ms.values())
                self._send("turn.metrics", **stages, **end_fields(turn_end))
            case events.WordPlayed(text, start_ms, end_ms, text_end):
                at_ms = self._on_clients_clock(start_ms)
                self._words.append((at_ms, text_end))
                self._message.last_word_ms = at_ms
                until_ms = at_ms + end_ms - start_ms
                self._send("speech.word", text=text, start_ms=at_ms, end_ms=until_ms)
            case events.CuePlayed(name, start_ms, text_end):
                self._words.append((at_ms := self._on_clients_clock(start_ms), text_end))
                self._send("speech.cue", name=name, start_ms=at_ms)
            case events.VisemesDue(visemes, position_ms):
                at_ms = self._on_clients_clock(position_ms)
                shapes = [viseme.as_json(at_ms - position_ms) for viseme in visemes]
                self._send("speech.visemes", visemes=shapes, position_ms=at_ms)
            case events.ReplyHeld(paused):
                self._send("speech.paused" if paused else "speech.resumed")
            case events.ReplyFailed(code, message, lost):
                if lost:
                    self._failure = {"type": "server_error", "code": code, "message": message}
                self._clients.server_error(code, message)
            case events.ReplyEnded():
                self._ended(event)

    def send_audio(self, frame: Samples) -> None:
        self._open_message()  # A wait notice may come before any text.
        self._encoder = self._encoder or WireEncoder(self._format)
        self._sent_ms += FRAME_MS
        delta = base64.b64encode(self._encoder.encode(frame)).decode()
        fields = {"response_id": self.id, **self._part(), "delta": delta}
        self._clients.send("response.output_audio.delta", self._clients.player, **fields)

    def _on_clients_clock(self, position_ms: int) -> int:
        """A client's own player also counts the fades, and words said again after a pause."""
        return self._sent_ms if self._clients.player else position_ms

    def _open_message(self) -> None:
        """Add the message only when it has content: a response may be a function call alone."""
        if (item := self._message) not in self._output:
            item.words = self._words if self._spoken else None
            self._add(item)
            self._send("response.content_part.added", part=self._content(""), **self._part())

    def _text(self, delta: str) -> None:
        self._open_message()
        self._message.text += delta
        kind = "output_audio_transcript" if self._spoken else "output_text"
        self._send(f"response.{kind}.delta", delta=delta, **self._part())

    def _tool_called(self, call: ToolCall) -> None:
        item = call_item(call)
        call_id = item.fields["call_id"]
        self._add(item)
        ids = {"item_id": item.id, "output_index": self._output.index(item), "call_id": call_id}
        kind = "response.function_call_arguments"
        self._send(f"{kind}.delta", delta=call.arguments, **ids)
        self._send(f"{kind}.done", name=call.name, arguments=call.arguments, **ids)
        self._finish(item, "completed")

    def _ended(self, ended: events.ReplyEnded) -> None:
        details = None
        if (status := ended.outcome) == "failed":
            details = {"type": status, "error": self._failure}
        elif status == "incomplete":
            details = {"type": status, "reason": "max_output_tokens"}
        elif status != "completed":
            status, details = "cancelled", {"type": "cancelled", "reason": ended.outcome}
            self._send("output_audio_buffer.cleared")
        if self._message in self._output:
            self._end_message(ended, status)
        usage = _describe_usage(ended.usage or Usage())
        done = self._describe(status, details) | {"usage": usage}
        self._clients.send("response.done", response=done)
        if status != "cancelled" and ended.played_ms:
            self._send("output_audio_buffer.stopped")

    def _end_message(self, ended: events.ReplyEnded, status: str) -> None:
        item, text = self._message, ended.played_text
        if self._spoken:
            item.fields["content"] = [{"type": "output_audio", "transcript": text}]
            # A client with its own player says itself where the cut fell.
            if status == "cancelled" and not self._clients.player:
                self._clients.send_truncated(item.id, ended.played_ms)
            self._send("response.output_audio.done", **self._part())
            self._send("response.output_audio_transcript.done", transcript=text, **self._part())
        else:
            item.fields["content"] = [{"type": "output_text", "text": text}]
            self._send("response.output_text.done", text=text, **self._part())
        self._send("response.content_part.done", part=self._content(text), **self._part())
        self._finish(item, "completed" if status == "completed" else "incomplete")

    def _add(self, item: Item) -> None:
        item.status = "in_progress"
        self._output.append(self._items.append(item))
        self._send("response.output_item.added", output_index=len(self._output) - 1, item=item.json)
        self._clients.send_item("added", item.json, self._items.before(item))

    def _finish(self, item: Item, status: str) -> None:
        item.status = status
        index = self._output.index(item)
        self._send("response.output_item.done", output_index=index, item=item.json)
        self._clients.send_item("done", item.json, self._items.before(item))

    def _send(self, kind: str, /, **fields: Any) -> None:
        self._clients.send(kind, response_id=self.id, **fields)

    def _part(self) -> Json:
        index = self._output.index(self._message)
        return {"item_id": self._message.id, "output_index": index, "content_index": 0}

    def _content(self, text: str) -> Json:
        if self._spoken:
            return {"type": "audio", "transcript": text}
        return {"type": "text", "text": text}

    def _describe(self, status: str, details: Json | None = None) -> Json:
        return {
            "id": self.id,
            "object": "realtime.response",
            "status": status,
            "status_details": details,
            "output": [item.json for item in self._output],
            "output_modalities": ["audio" if self._spoken else "text"],
            "audio": self._audio,
            "metadata": self._metadata,
        }


def _describe_usage(usage: Usage) -> Json:
    """Return Realtime's usage object. The model reads and writes only text."""
    read, written = usage.input_tokens, usage.output_tokens
    return {
        "total_tokens": read + written,
        "input_tokens": read,
        "output_tokens": written,
        "input_token_details": {"text_tokens": read, "audio_tokens": 0, "cached_tokens": 0},
        "output_token_details": {"text_tokens": written, "audio_tokens": 0},
    }
