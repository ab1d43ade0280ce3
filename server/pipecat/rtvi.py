"""Pipecat's RTVI messages, translated to and from a session's own events."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, ValidationError

from ..calls.call import Call
from ..http.messages import Json, Transmit, new_id, to_json
from ..realtime.params import Id

VERSION = "2.1.0"
_SENTENCE_END = re.compile(r"""[.!?…]["'”’)]*\s+|[。！？]+[”’」）]*|\n+""")
_STATES = {
    "input_audio_buffer.speech_started": "user-started-speaking",
    "input_audio_buffer.speech_stopped": "user-stopped-speaking",
    "response.created": "bot-llm-started",
}


class _Message(BaseModel):
    type: Id
    id: Id | None = None
    data: Any = None


class _TextOptions(BaseModel):
    run_immediately: bool = True
    audio_response: bool = True


class _Text(BaseModel):
    content: str
    options: _TextOptions | None = None


@dataclass
class _Sentence:
    id: int
    start: int
    end: int


class Rtvi:
    def __init__(self, call: Call, transmit: Transmit) -> None:
        self._call, self._transmit = call, transmit
        self._is_version_1 = self._is_speaking = self._is_hearing = False
        self._segments = 0
        # Of the reply: its text, how much of it has been told as sentences, and as spoken.
        self._text, self._told, self._said, self._spoken = "", 0, 0, True
        self._sentences: list[_Sentence] = []
        call.session.attach(self._tell)

    def receive(self, raw: str | bytes) -> None:
        if raw[:4] in ("ping", b"ping"):
            return
        message = None
        try:
            self._handle(message := _Message.model_validate_json(raw))
        except ValidationError as errors:
            error = errors.errors()[0]
            problem = f"{'.'.join(map(str, error['loc'])):.80}: {error['msg']}.".lstrip(": ")
            self._send("error-response", {"error": problem}, message.id if message else None)

    def catch_up(self) -> None:
        """For a client that is back, and has missed what was sent into its dead connection."""
        self._send(f"user-{'started' if self._is_hearing else 'stopped'}-speaking")
        self._send(f"bot-{'started' if self._is_speaking else 'stopped'}-speaking")

    def _handle(self, message: _Message) -> None:
        match message.type:
            case "client-ready":
                version = message.data.get("version") if isinstance(message.data, dict) else ""
                self._is_version_1 = not str(version).startswith("2.")
                ready = {"version": VERSION, "about": {"library": "voxline"}}
                self._send("bot-ready", ready, message.id)
            case "send-text":
                self._send_text(_Text.model_validate(message.data))
            case "disconnect-bot":
                self._call.hang_up("the caller hung up")
            case "signalling":
                pass  # It says which tracks are muted, and a muted one is simply silent.
            case _:
                known = "Voxline takes client-ready, send-text and disconnect-bot"
                self._send("error-response", {"error": f"{known}: not {message.type}."}, message.id)

    def _send_text(self, text: _Text) -> None:
        options = text.options or _TextOptions()
        content = [{"type": "input_text", "text": text.content}]
        item = {"type": "message", "role": "user", "content": content}
        response = {"output_modalities": ["audio" if options.audio_response else "text"]}
        steps: list[Json] = [{"type": "conversation.item.create", "item": item}]
        if options.run_immediately:
            steps += [{"type": "output_audio_buffer.clear"}]
            steps += [{"type": "response.create", "response": response}]
        errors: list[Json] = []
        for step in steps:
            if not errors:
                self._call.session.receive(errors.append, to_json(step))
        for error in errors:
            self._tell(error)

    def _tell(self, event: Json) -> None:
        if state := _STATES.get(event["type"]):
            self._send(state)
            self._is_hearing = state == "user-started-speaking"
        match event["type"]:
            case "conversation.item.input_audio_transcription.completed" if event["transcript"]:
                said = {"text": event["transcript"]}
                now = datetime.now(UTC).isoformat()
                self._send(
                    "user-transcription", {**said, "final": True, "timestamp": now, "user_id": ""}
                )
                self._send("user-llm-text", said)
            case "response.created":
                self._text, self._told, self._said, self._sentences = "", 0, 0, []
                self._spoken = event["response"]["output_modalities"] == ["audio"]
            case "response.output_audio_transcript.delta" | "response.output_text.delta":
                self._text += event["delta"]
                self._send("bot-llm-text", {"text": event["delta"]})
                for end in _SENTENCE_END.finditer(self._text, self._told):
                    self._tell_sentence(end.end())
            case "output_audio_buffer.started":
                self._is_speaking = True
                self._send("bot-tts-started")
                self._send("bot-started-speaking")
            case "speech.word":
                self._tell_word(event["text"])
            case "turn.metrics":
                stages = ("stt", "llm", "tts")
                ttfb = [{"processor": s, "value": event[f"{s}_ms"] / 1000} for s in stages]
                self._send("metrics", {"ttfb": ttfb})
            case "response.done":
                self._end_reply(was_cut=event["response"]["status"] == "cancelled")
            case "error" | "conversation.item.input_audio_transcription.failed":
                message = event["error"]["message"]
                self._send("error", {"error": message, "message": message, "fatal": False})
            case "call.ended":
                self._transmit({"type": "signalling", "message": {"type": "peerLeft"}})

    def _tell_sentence(self, end: int) -> None:
        start, self._told = self._told, end
        if text := self._text[start:end].strip():
            self._segments += 1
            self._sentences.append(sentence := _Sentence(self._segments, start, end))
            self._send("bot-transcription", {"text": text})
            self._output(sentence, "new")

    def _tell_word(self, word: str) -> None:
        at = self._text.find(word, self._said)
        self._said = self._said if at < 0 else at + len(word)
        if self._said > self._told:  # The text's end, or a clause spoken before its sentence ended.
            self._tell_sentence(len(self._text))
        self._send("bot-tts-text", {"text": word})
        if self._is_version_1:
            self._send("bot-output", {"text": word, "spoken": True, "aggregated_by": "word"})
            return
        while self._sentences and self._sentences[0].start < self._said:
            if self._text[self._said : self._sentences[0].end].strip():
                self._output(self._sentences[0], "in-progress")
                break
            self._output(self._sentences.pop(0), "completed")

    def _output(self, sentence: _Sentence, status: str) -> None:
        text = self._text[sentence.start : sentence.end].strip()
        data: Json = {"text": text, "aggregated_by": "sentence", "spoken": False}
        if not self._is_version_1:
            data |= {"segment_id": sentence.id, "will_be_spoken": self._spoken}
            data |= {"spoken": status != "new", "spoken_status": status}
            if self._spoken:
                said = self._text[sentence.start : self._said].lstrip()
                said = {"new": "", "completed": text}.get(status, said)
                data["spoken_progress"] = {
                    "accumulated_text": said,
                    "remaining_text": text[len(said) :],
                }
        self._send("bot-output", data)

    def _end_reply(self, was_cut: bool) -> None:
        if was_cut:
            self._send("bot-interrupted")
        else:
            self._tell_sentence(len(self._text))
            for sentence in self._sentences if self._spoken and not self._is_version_1 else ():
                self._output(sentence, "completed")
        self._send("bot-llm-stopped")
        if self._is_speaking:
            self._is_speaking = False
            self._send("bot-tts-stopped")
            self._send("bot-stopped-speaking")

    def _send(self, kind: str, data: Json | None = None, message_id: str | None = None) -> None:
        head = {"label": "rtvi-ai", "type": kind, "id": message_id or new_id("msg")}
        self._transmit({**head, "data": data or {}})
