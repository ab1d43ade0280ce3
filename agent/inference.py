"""A voice or Whisper as an autoscaling Ray Serve application. It needs the extra `ray`."""

import asyncio
import dataclasses
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np
from pydantic import BaseModel, Field, ValidationError, model_validator
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.types import Receive, Send

from ..runtime.hardware import DEVICE, Device
from ..runtime.scheduler import Scheduler
from ..stt.protocol import Stt
from ..tts.engines.ray_wire import CONTENT_TYPE, MAX_PHRASE_CHARS, Description, Header, Order, frame
from ..tts.load import load_voices
from ..tts.runner import VoiceRunner
from ..tts.spec import VoiceSpec
from ..tts.text.scripts import base_language, scripts_of_language
from ..tts.voice import Phrase, PhraseTooLongError, VoiceError
from .turns.thresholds import MAX_TURN

if TYPE_CHECKING:
    from ray.serve import Application

__all__ = ["build"]

MAX_ORDER_BYTES = 65_536
MAX_AUDIO_BYTES = 2 * 2 * MAX_TURN  # Two bytes a sample, and as much again to spare.
BODY_TIMEOUT_S = 10.0

# A Serve config can change each of these.
_DEPLOYMENT: dict[str, Any] = {
    # A replica runs one job at a time: with one request on average, it is busy half the time.
    "autoscaling_config": {"min_replicas": 1, "max_replicas": 16, "target_ongoing_requests": 1},
    # Well above that, since a replica's queue goes by deadline and Serve's does not.
    "max_ongoing_requests": 16,
    "max_queued_requests": 256,
    "logging_config": {"enable_access_log": False},
}

Shape = TypeVar("Shape", bound=BaseModel)


class Arguments(BaseModel, extra="forbid"):
    """Named after the flags of `voxline serve`."""

    voice: str | None = None
    stt_model: str | None = None
    language: str = "en"
    device: Device = "cpu"

    @model_validator(mode="after")
    def _names_one_model(self) -> Self:
        if bool(self.voice) == bool(self.stt_model):
            raise ValueError("Give either voice or stt_model: each is an application of its own.")
        if self.voice:
            VoiceSpec.parse(self.voice)
        return self


def build(arguments: Arguments) -> "Application":
    """For Serve's `import_path`. Its one deployment is called Speech or Transcription."""
    from ray import serve

    replica = Speech if arguments.voice else Transcription
    return serve.deployment(**_DEPLOYMENT)(replica).bind(arguments)


class _RefusalError(Exception):
    """A message and a status. It is not left to Serve, which would log it."""


class _Stream(StreamingResponse):
    async def stream_response(self, send: Send) -> None:
        """When the client hangs up, Starlette leaves the generator open, and so the voice on."""
        async with aclosing(cast(Any, self.body_iterator)):
            await super().stream_response(send)

    async def listen_for_disconnect(self, receive: Receive) -> None:
        """Serve tells of a hang-up by raising here, which would log a traceback for each."""
        with suppress(Exception):
            await super().listen_for_disconnect(receive)


class _Replica(ABC):
    async def __call__(self, request: Request) -> Response:
        try:
            if request.method != "POST":
                raise _RefusalError("Use POST.", 405)
            return await self.answer(request.url.path.rpartition("/")[2], request)
        except _RefusalError as refusal:
            return PlainTextResponse(*refusal.args)

    @abstractmethod
    async def answer(self, route: str, request: Request) -> Response: ...


class Speech(_Replica):
    async def __init__(self, arguments: Arguments) -> None:  # pyright: ignore  # Serve awaits it.
        DEVICE.set(arguments.device)
        named, scheduler = [arguments.voice or ""], Scheduler("tts")
        voices = await asyncio.to_thread(load_voices, named, None, arguments.language, scheduler)
        await voices.warm_up()
        self._runner = voices.default

    async def answer(self, route: str, request: Request) -> Response:
        if route == "describe":
            return JSONResponse(_description(self._runner).model_dump(mode="json"))
        if route != "speak":
            raise _RefusalError("This application is a voice.", 404)
        order = _checked(Order, await _body(request, MAX_ORDER_BYTES))
        phrase = Phrase(order.words, order.speed, order.style)
        return _Stream(self._frames(phrase), media_type=CONTENT_TYPE)

    async def _frames(self, phrase: Phrase) -> AsyncIterator[bytes]:
        """A window is due when those before it have played, so any first audio goes before it."""
        began, made_s, end = time.monotonic(), 0.0, Header(last=True)
        try:
            if len(phrase.text) > MAX_PHRASE_CHARS:
                raise PhraseTooLongError
            async with aclosing(self._runner.render(phrase, lambda: began + made_s)) as made:
                async for audio in made:
                    made_s += len(audio.pcm) / self._runner.voice.rate
                    yield frame(Header(word_times=list(audio.word_times)), audio.pcm)
        except VoiceError as error:
            end.error, end.too_long = str(error), isinstance(error, PhraseTooLongError)
        yield frame(end)


class _Hearing(BaseModel):
    language: str = Field(max_length=8)
    so_far: str = Field("", pattern="^([a-z]{2,3})?$")
    brief: bool = False


class Transcription(_Replica):
    def __init__(self, arguments: Arguments) -> None:
        from ..stt.engines.whisper import Whisper

        DEVICE.set(arguments.device)
        self._language = base_language(arguments.language)
        fixed = None if self._language == "auto" else self._language
        self._stt: Stt = Whisper(arguments.stt_model or "", fixed, Scheduler("stt-llm"))

    async def answer(self, route: str, request: Request) -> Response:
        if route != "transcribe":
            raise _RefusalError("This application transcribes.", 404)
        asked = _checked(_Hearing, dict(request.query_params))
        if asked.language != self._language:
            problem = f"Its language is {self._language}, and the server's is {asked.language}."
            raise _RefusalError(f"{problem} Give both the same.", 400)
        if len(body := await _body(request, MAX_AUDIO_BYTES)) % 2 or not body:
            raise _RefusalError("Send 16-bit samples at 16 kHz.", 400)
        pcm = (np.frombuffer(body, "<i2") / 32767).astype(np.float32)
        transcript = await self._stt.transcribe(pcm, asked.so_far or None, asked.brief)
        return JSONResponse(dataclasses.asdict(transcript))


def _description(runner: VoiceRunner) -> Description:
    voice, scripts = runner.voice, None
    if runner.unreadable("ᚠ"):  # Only a voice that is given every script is given runes.
        scripts = scripts_of_language(voice.language) | ({"CJK"} - runner.unreadable("中"))
    names = Description.model_fields.keys() - {"scripts"}
    return Description(scripts=scripts, **{name: getattr(voice, name) for name in names})


async def _body(request: Request, most: int) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_TIMEOUT_S):
            async for block in request.stream():
                body += block
                if len(body) > most:
                    raise _RefusalError(f"The body may have {most} bytes at most.", 413)
    except TimeoutError:
        raise _RefusalError(f"The body took more than {BODY_TIMEOUT_S:g} s.", 408) from None
    except ClientDisconnect:
        raise _RefusalError("The body broke off.", 400) from None
    return bytes(body)


def _checked(shape: type[Shape], given: bytes | dict[str, str]) -> Shape:
    try:
        return (
            shape.model_validate_json(given)
            if isinstance(given, bytes)
            else shape.model_validate(given)
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise _RefusalError(f"{(*first['loc'], 'body')[0]}: {first['msg']}", 400) from None
