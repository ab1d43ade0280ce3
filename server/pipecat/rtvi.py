"""Translates between Pipecat's RTVI messages and a call."""

import logging
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from ...agent import events
from ..calls.call import CallEnded, CallEvent, ServerCall
from ..calls.ending import BY_CALLER
from ..http.errors import explained
from ..http.messages import Json, Transmit, new_id

log = logging.getLogger(__name__)

VERSION = "2.1.0"
_SENTENCE_END = re.compile(r"""[.!?…]["'”’)]*\s+|[。！？]+[”’」）]*|\n+""")
_Id = Annotated[str, Field(max_length=512)]


class _Message(BaseModel):
    type: _Id
    id: _Id | None = None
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
    def __init__(self, call: ServerCall, transmit: Transmit) -> None:
        self._call, self._transmit = call, transmit
        self._is_version_1 = self._is_speaking = self._is_hearing = self._shows_interim = False
        self._segments = 0
        # Of the reply: its text, and how much of it has been sent as sentences and as spoken words.
        self._text, self._sent, self._said, self._spoken = "", 0, 0, True
        self._sentences: list[_Sentence] = []
        call.observers.append(self._on_event)
        if warning := call.warning:
            call.warning = None
            self._on_event(warning)

    def receive(self, raw: str | bytes) -> None:
        if raw[:4] in ("ping", b"ping"):
            return
        message = None
        try:
            self._handle(message := _Message.model_validate_json(raw))
        except ValidationError as errors:
            problem = str(explained(errors))
            self._send("error-response", {"error": problem}, message.id if message else None)
        except events.RequestError as error:
            self._send_error(str(error))
        except Exception:
            log.exception("An RTVI message could not be handled")
            self._send_error("The message failed.")

    def catch_up(self) -> None:
        """Send who is speaking to a client that has reconnected, and so has missed messages."""
        self._send(f"user-{'started' if self._is_hearing else 'stopped'}-speaking")
        self._send(f"bot-{'started' if self._is_speaking else 'stopped'}-speaking")

    def _handle(self, message: _Message) -> None:
        match message.type:
            case "client-ready":
                version = message.data.get("version") if isinstance(message.data, dict) else ""
                self._is_version_1 = not str(version).startswith("2.")
                # A client chooses how to read `bot-output` by the version that it is told.
                own = version if re.fullmatch(r"1\.\d{1,4}\.\d{1,4}", str(version)) else "1.0.0"
                ready = {
                    "version": own if self._is_version_1 else VERSION,
                    "about": {"library": "voxline"},
                }
                self._send("bot-ready", ready, message.id)
            case "send-text":
                self._take_text(_Text.model_validate(message.data))
            case "disconnect-bot":
                self._call.hang_up(BY_CALLER)
            case "client-message":
                self._call.conversation.controls.receive_message(message.data)
            case "signalling":
                pass  # It says which tracks are muted, and a muted one is simply silent.
            case _:
                known = "Voxline takes client-ready, send-text, client-message and disconnect-bot"
                self._send("error-response", {"error": f"{known}: not {message.type}."}, message.id)

    def _take_text(self, text: _Text) -> None:
        controls, options = self._call.conversation.controls, text.options or _TextOptions()
        controls.add_typed_turn(text.content.strip())
        if options.run_immediately:
            controls.cancel()
            controls.answer(lambda config: replace(config, spoken=options.audio_response))

    def _on_event(self, event: CallEvent) -> None:
        match event:
            case events.TurnStarted() | events.TurnEnded():
                self._is_hearing = isinstance(event, events.TurnStarted)
                self._send(f"user-{'started' if self._is_hearing else 'stopped'}-speaking")
            case events.PartlyTranscribed(text=text):
                self._send_transcript(text, final=False)
            case events.Transcribed(text=text) if text:
                self._send_transcript(text, final=True)
                self._send("user-llm-text", {"text": text})
            case events.Transcribed() | events.TranscriptionFailed() if self._shows_interim:
                self._send_transcript("", final=True)
            case events.ReplyStarted(config=config):
                self._text, self._sent, self._said, self._sentences = "", 0, 0, []
                self._spoken = config.spoken
                self._send("bot-llm-started")
            case events.AnswerDropped():
                self._send("bot-llm-started")
                self._end_reply(was_cut=True)
            case events.ReplyText(delta):
                self._text += delta
                self._send("bot-llm-text", {"text": delta})
                for end in _SENTENCE_END.finditer(self._text, self._sent):
                    self._send_sentence(end.end())
            case events.ReplyAudible(stages_ms):
                self._is_speaking = True
                self._send("bot-tts-started")
                self._send("bot-started-speaking")
                stages = "stt", "llm", "tts"
                ttfb = [{"processor": stage, "value": stages_ms[stage] / 1000} for stage in stages]
                self._send("metrics", {"ttfb": ttfb})
            case events.WordPlayed(text):
                self._send_word(text)
            case events.ReplyEnded(outcome):
                self._end_reply(was_cut=outcome in ("turn_detected", "client_cancelled"))
            case events.ReplyFailed(message=message) | events.TranscriptionFailed(message=message):
                self._send_error(message)
            case events.RequestError():
                self._send_error(str(event))
            case events.MessageSent(data):
                self._transmit({**_head("server-message"), "data": data})
            case CallEnded():
                self._transmit({"type": "signalling", "message": {"type": "peerLeft"}})

    def _send_transcript(self, text: str, final: bool) -> None:
        self._shows_interim = not final
        details = {"final": final, "timestamp": datetime.now(UTC).isoformat(), "user_id": ""}
        self._send("user-transcription", {"text": text, **details})

    def _send_error(self, message: str) -> None:
        self._send("error", {"error": message, "message": message, "fatal": False})

    def _send_sentence(self, end: int) -> None:
        start, self._sent = self._sent, end
        if text := self._text[start:end].strip():
            self._segments += 1
            self._sentences.append(sentence := _Sentence(self._segments, start, end))
            self._send("bot-transcription", {"text": text})
            self._output(sentence, "new")

    def _send_word(self, word: str) -> None:
        at = self._text.find(word, self._said)
        self._said = self._said if at < 0 else at + len(word)
        if self._said > self._sent:  # The text's end, or a clause spoken before its sentence ended.
            self._send_sentence(len(self._text))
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
            self._send_sentence(len(self._text))
            for sentence in self._sentences if self._spoken and not self._is_version_1 else ():
                self._output(sentence, "completed")
        self._send("bot-llm-stopped")
        if self._is_speaking:
            self._is_speaking = False
            self._send("bot-tts-stopped")
            self._send("bot-stopped-speaking")

    def _send(self, kind: str, data: Json | None = None, message_id: str | None = None) -> None:
        self._transmit({**_head(kind, message_id), "data": data or {}})


def _head(kind: str, message_id: str | None = None) -> Json:
    return {"label": "rtvi-ai", "type": kind, "id": message_id or new_id("msg")}
