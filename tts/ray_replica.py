"""A voice as a Ray Serve replica. It needs the extra `ray`."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Any, cast

from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Send

from ..languages.scripts import scripts_of_language
from ..runtime.hardware import DEVICE, Device
from ..runtime.ray_replica import Replica, ReplicaError, read_body, validated
from ..runtime.scheduler import Scheduler
from .engines.ray_wire import (
    CONTENT_TYPE,
    MAX_PHRASE_CHARS,
    Description,
    Header,
    SpeakRequest,
    frame,
)
from .load import load_voices
from .visemes.shapes import TimedAudio
from .voice import Phrase, PhraseTooLongError, VoiceError

MAX_REQUEST_BYTES = 65_536


class _Stream(StreamingResponse):
    async def stream_response(self, send: Send) -> None:
        """Close the generator, which Starlette leaves running when the client disconnects."""
        async with aclosing(cast(Any, self.body_iterator)):
            await super().stream_response(send)

    async def listen_for_disconnect(self, receive: Receive) -> None:
        with suppress(Exception):  # Serve reports a disconnect by raising, and would log it.
            await super().listen_for_disconnect(receive)


class VoiceReplica(Replica):
    async def __init__(self, voice: str, language: str, device: Device) -> None:  # pyright: ignore
        """Load the voice. Serve awaits this constructor."""
        DEVICE.set(device)
        voices = await asyncio.to_thread(load_voices, [voice], None, language, Scheduler("tts"))
        await voices.warm_up()
        self._runner = voices.default

    async def answer(self, route: str, request: Request) -> Response:
        if route == "describe":
            return JSONResponse(self._description().model_dump(mode="json"))
        if route != "speak":
            raise ReplicaError("This application is a voice.", 404)
        asked = validated(SpeakRequest, await read_body(request, MAX_REQUEST_BYTES))
        given = {at: one for at, one in asked.pronunciations.items() if 0 <= at < len(asked.words)}
        phrase = Phrase(asked.words, asked.speed, asked.style, given)
        return _Stream(self._frames(phrase), media_type=CONTENT_TYPE)

    async def _frames(self, phrase: Phrase) -> AsyncIterator[bytes]:
        began, made_s, end = time.monotonic(), 0.0, Header(last=True)
        try:
            if len(phrase.text) > MAX_PHRASE_CHARS:
                raise PhraseTooLongError
            # A window is due when those before it have played, so any first audio goes first.
            async with aclosing(self._runner.render(phrase, lambda: began + made_s)) as made:
                async for audio in made:
                    made_s += len(audio.pcm) / self._runner.voice.rate
                    visemes = audio.visemes if isinstance(audio, TimedAudio) else ()
                    header = Header(word_times=[*audio.word_times], visemes=[*visemes])
                    yield frame(header, audio.pcm)
        except VoiceError as error:
            end.error, end.too_long = str(error), isinstance(error, PhraseTooLongError)
        yield frame(end)

    def _description(self) -> Description:
        voice, unreadable, scripts = self._runner.voice, self._runner.unreadable, None
        if unreadable("ᚠ"):  # Only a voice that accepts every script accepts runes.
            scripts = scripts_of_language(voice.language) | ({"CJK"} - unreadable("中"))
        return Description(
            name=voice.name,
            rate=voice.rate,
            language=voice.language,
            streams=voice.streams,
            takes_speed=voice.takes_speed,
            takes_style=voice.takes_style,
            scripts=scripts,
            reads_pinyin=self._runner.traits.reads_pinyin,
        )
