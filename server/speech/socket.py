"""Speaks text as it is written, on `WS /v1/audio/speech/stream`, with vLLM-Omni's messages."""

import asyncio
import base64
import logging
import time
from collections import deque
from collections.abc import Awaitable
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from aiohttp import WSMsgType, web
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from ...agent.events import RequestError
from ...agent.models.shared import Models
from ...media.encoders import AudioEncoder, Format
from ...runtime.endpoint_errors import for_caller
from ...runtime.tasks import first_of
from ...tts.pieces import Piece, Problem, Word
from ...tts.speech import SpeechStream
from ..calls.allowance import Allowance
from ..calls.metrics import Metrics
from ..http.connection import cut_off
from ..http.errors import RateLimitError, explained
from ..http.messages import SEND_TIMEOUT_S, SUBPROTOCOLS
from .output import RATE, encoded, pieces_of
from .params import MAX_INPUT_CHARS, SpeechParams

log = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 256 * 1024  # The longest text, in JSON's longest escapes.
MAX_WAITING = 16
IDLE_TIMEOUT_S = 120.0


class _Config(SpeechParams):
    type: Literal["session.config"]
    response_format: Format | None = None
    word_timestamps: bool | None = None
    visemes: bool | None = None


class _Text(BaseModel):
    type: Literal["input.text"]
    text: str


class _Command(BaseModel):
    type: Literal["input.done", "input.cancel", "session.close", "ping"]


_MESSAGES: TypeAdapter[_Config | _Text | _Command] = TypeAdapter(
    Annotated[_Config | _Text | _Command, Field(discriminator="type")]
)


@dataclass
class _Utterance:
    """The text up to an `input.done`, with the settings that held when it began."""

    index: int
    speech: SpeechStream
    problems: list[Problem]
    form: Format
    as_json: bool
    sentences: int = 0
    cancelled: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class _Sentence:
    encoder: AudioEncoder
    ids: dict[str, int]
    start_s: float
    words: list[Word] = field(default_factory=list)
    chunks: int = 0
    size: int = 0


class SpeechSocket:
    def __init__(self, models: Models, metrics: Metrics, allowance: Allowance) -> None:
        self._socket = web.WebSocketResponse(
            protocols=SUBPROTOCOLS, max_msg_size=MAX_MESSAGE_BYTES, compress=False
        )
        self._options, self._voices = models.speech_options, models.voices
        self._metrics, self._allowance = metrics, allowance
        self._form: Format = "wav"
        self._as_json = False
        self._count = 0
        self._writing: _Utterance | None = None
        self._waiting: deque[_Utterance] = deque()  # The first is being spoken.
        self._has_work = asyncio.Event()
        self._refused = False  # After refused text, the rest of its utterance is dropped too.
        self._sending, self._sent_at = False, 0.0

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        await self._socket.prepare(request)
        try:
            await first_of(self._listen(), self._speak_in_turn())
        except (ConnectionError, TimeoutError):
            cut_off(request)
        return self._socket

    async def _listen(self) -> None:
        """Read messages without waiting for the audio, so that a slow client can still cancel."""
        while True:
            try:
                message = await self._socket.receive(IDLE_TIMEOUT_S)
            except TimeoutError:
                if self._sending or time.monotonic() < self._sent_at + IDLE_TIMEOUT_S:
                    continue
                await self._error("idle_timeout", f"No message came for {IDLE_TIMEOUT_S:g} s.")
                return
            if message.type not in (WSMsgType.TEXT, WSMsgType.BINARY):
                return
            try:
                event = _MESSAGES.validate_json(message.data)
                if event.type == "session.close":
                    return
                if event.type == "ping":
                    await self._send("pong")
                else:
                    self._handle(event)
            except (ValidationError, RequestError, RateLimitError) as error:
                error = explained(error) if isinstance(error, ValidationError) else error
                await self._error(error.code, str(error))

    def _handle(self, event: _Config | _Text | _Command) -> None:
        match event:
            case _Config():
                self._options = event.apply(self._options, self._voices)
                if event.visemes is not None:
                    self._options = replace(self._options, visemes=event.visemes)
                self._form = event.response_format or self._form
                if event.word_timestamps is not None:
                    self._as_json = event.word_timestamps
            case _Text() if self._refused:
                pass
            case _Text():
                self._refused = True
                speech = self._utterance().speech
                if len(speech.text) + len(event.text) > MAX_INPUT_CHARS:
                    limit = f"An utterance may have {MAX_INPUT_CHARS} characters"
                    raise RequestError("text_too_long", f"{limit}: the rest of it is left out.")
                self._allowance.speak(len(event.text), is_new_text=not speech.text)
                speech.write(event.text)
                self._refused = False
            case _Command(type="input.done"):
                if self._writing or not self._refused:
                    self._utterance().speech.finish()
                self._writing, self._refused = None, False
            case _Command():
                self._writing, self._refused = None, False
                for utterance in self._waiting:
                    utterance.cancelled.set()

    def _utterance(self) -> _Utterance:
        if not self._writing:
            if len(self._waiting) >= MAX_WAITING:
                raise RequestError("queue_full", f"{MAX_WAITING} texts are already waiting.")
            speech = SpeechStream(self._options, RATE, (problems := list[Problem]()).append)
            self._writing = _Utterance(self._count, speech, problems, self._form, self._as_json)
            self._count += 1
            self._waiting.append(self._writing)
            self._has_work.set()
        return self._writing

    async def _speak_in_turn(self) -> None:
        while await self._has_work.wait():
            utterance = self._waiting[0]
            if not utterance.cancelled.is_set():
                await first_of(self._speak(utterance), utterance.cancelled.wait())
            counts = {"utterance_index": utterance.index, "total_sentences": utterance.sentences}
            self._waiting.popleft()
            if not self._waiting:
                self._has_work.clear()
            await self._send("session.done", **counts, cancelled=utterance.cancelled.is_set())

    async def _speak(self, utterance: _Utterance) -> None:
        sentence, samples = None, 0
        # In the other formats each chunk is a file of its own, and those play with a gap.
        mid_clause = utterance.form == "pcm"
        async with aclosing(pieces_of(utterance.speech, self._metrics, mid_clause)) as pieces:
            async for piece in pieces:
                await self._report(utterance)
                if piece.opens:
                    sentence = await self._open(utterance, piece.opens.source, samples / RATE)
                assert sentence
                await self._send_piece(utterance, sentence, piece)
                samples += len(piece.pcm)
        await self._report(utterance)

    async def _open(self, utterance: _Utterance, text: str, start_s: float) -> _Sentence:
        ids = {"utterance_index": utterance.index, "sentence_index": utterance.sentences}
        utterance.sentences += 1
        form = {"format": utterance.form, "sample_rate": RATE}
        await self._send("audio.start", **ids, sentence_text=text.strip(), **form)
        return _Sentence(AudioEncoder(utterance.form, RATE), ids, start_s)

    async def _send_piece(self, utterance: _Utterance, sentence: _Sentence, piece: Piece) -> None:
        index = {"utterance_index": utterance.index}
        if piece.visemes:
            visemes = [viseme.as_json() for viseme in piece.visemes]
            await self._send("speech.visemes", **index, visemes=visemes)
        for cue in piece.cues:
            start_ms = round(cue.start_s * 1000)
            await self._send("speech.cue", **index, name=cue.name, start_ms=start_ms)
        data = (
            sentence.encoder.finish()
            if piece.closes
            else await encoded(sentence.encoder, piece.pcm)
        )
        sentence.size += len(data)
        if data and utterance.as_json:
            await self._send_chunk(sentence, data, None)
        elif data:
            await self._in_time(self._socket.send_bytes(data))
        for word in piece.words:
            place = {"text": word.text, "text_end": word.text_end, **_times_ms(word, 0)}
            await self._send("speech.word", **index, **place)
        sentence.words += piece.words
        if piece.closes and utterance.as_json:
            stamps = [{"word": w.text, **_times_ms(w, sentence.start_s)} for w in sentence.words]
            await self._send_chunk(sentence, b"", stamps)
        if piece.closes:
            await self._send("audio.done", **sentence.ids, total_bytes=sentence.size, error=False)

    async def _send_chunk(self, sentence: _Sentence, data: bytes, timestamps: object) -> None:
        audio = {"audio_b64": base64.b64encode(data).decode(), "sample_rate": RATE}
        ids = {**sentence.ids, "chunk_id": sentence.chunks}
        sentence.chunks += 1
        await self._send("audio.chunk", **ids, **audio, timestamps=timestamps)

    async def _report(self, utterance: _Utterance) -> None:
        while utterance.problems:
            problem = utterance.problems.pop(0)
            log.warning("Speech: %s", problem.message)
            await self._error(problem.code, for_caller(problem.message))

    async def _error(self, code: str, message: str) -> None:
        await self._send("error", code=code, message=message)

    async def _send(self, kind: str, **fields: Any) -> None:
        await self._in_time(self._socket.send_json({"type": kind, **fields}))

    async def _in_time(self, sending: Awaitable[None]) -> None:
        self._sending = True
        try:
            async with asyncio.timeout(SEND_TIMEOUT_S):
                await sending
        finally:
            self._sending, self._sent_at = False, time.monotonic()


def _times_ms(word: Word, from_s: float) -> dict[str, int]:
    start, end = (max(0, round((at - from_s) * 1000)) for at in (word.start_s, word.end_s))
    return {"start_ms": start, "end_ms": end}
