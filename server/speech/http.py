"""Streams the answer to `POST /v1/audio/speech`, which is OpenAI's speech route."""

import asyncio
import base64
import json
import logging
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any, Literal

from aiohttp import web

from ...agent.events import RequestError
from ...agent.models.shared import Models
from ...media.encoders import CONTENT_TYPES, AudioEncoder, Format
from ...runtime.endpoint_errors import for_caller
from ...runtime.tasks import first_of
from ...tts.options import SpeechOptions
from ...tts.pieces import LEFT_OUT, Problem, unspeakable
from ...tts.speech import SpeechStream
from ...tts.text.chunker import spoken_words
from ...tts.voice_set import Voices
from ..calls.allowance import Allowance
from ..calls.metrics import Metrics
from ..http.body import json_of
from ..http.connection import cut_off, wait_disconnected
from ..http.errors import HttpError
from ..http.messages import SEND_TIMEOUT_S
from .output import RATE, encoded, left_out_header, pieces_of
from .params import MAX_INPUT_CHARS, SpeechParams

log = logging.getLogger(__name__)

_POLL_CLIENT_S = 0.05


class _Request(SpeechParams):
    input: str
    response_format: Format = "mp3"
    stream_format: Literal["audio", "sse"] | None = None


async def speak(
    request: web.Request, models: Models, metrics: Metrics, allowance: Allowance
) -> web.StreamResponse:
    asked = await json_of(request, _Request)
    if not asked.input.strip():
        raise RequestError("empty_text", "input: the text is empty.")
    if len(asked.input) > MAX_INPUT_CHARS:
        raise RequestError("text_too_long", f"input: {MAX_INPUT_CHARS} characters at most.")
    options = asked.apply(models.speech_options, models.voices)
    allowance.speak(len(asked.input))
    options = await _choose_voice(asked, options, models.voices)
    response = _SpeechResponse(request, asked)
    response.out.headers.update(await left_out_header(asked.input))
    speech = SpeechStream(options, RATE, response.report)
    speech.write(asked.input)
    speech.finish()
    with suppress(ConnectionError, TimeoutError):
        if await first_of(
            response.stream(speech, metrics), wait_disconnected(request, _POLL_CLIENT_S)
        ):
            return response.out
    cut_off(request)
    return response.out


async def _choose_voice(asked: _Request, options: SpeechOptions, voices: Voices) -> SpeechOptions:
    """Use the named voice, or else the first that can read the text's scripts.

    This is checked first, since the client can't be told of an error once audio flows.
    """
    is_named = bool(voices.get(asked.voice or ""))
    options = replace(options, switches_voice=not is_named)
    if asked.input.isascii():
        return options
    choices = [options.runner] if is_named else voices.all
    lacking = {runner: runner.unreadable(asked.input) for runner in choices}
    if all(lacking.values()):  # Perhaps only in what is not spoken.
        words = await asyncio.to_thread(spoken_words, asked.input)
        lacking = {one: {s for word in words for s in one.unreadable(word)} for one in choices}
    if able := [runner for runner in choices if not lacking[runner]]:
        return replace(options, runner=able[0])
    fallback = options.runner.fallback
    if fallback and not lacking[choices[0]] & fallback.unreadable(asked.input):
        return options
    problem = unspeakable(choices[0], lacking[choices[0]])
    raise RequestError(problem.code, problem.message)


class _SpeechResponse:
    """Its headers wait for the first audio, so that a voice that is down gets a proper error."""

    def __init__(self, request: web.Request, asked: _Request) -> None:
        self._request, self._asked, self._sse = request, asked, asked.stream_format == "sse"
        content_type = "text/event-stream" if self._sse else CONTENT_TYPES[asked.response_format]
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        self.out = web.StreamResponse(headers={"Content-Type": content_type, **headers})
        self._problems: list[Problem] = []
        self._has_silent_gap = False

    async def stream(self, speech: SpeechStream, metrics: Metrics) -> bool:
        """Send the speech. Return False if the response must not look whole."""
        encoder = AudioEncoder(self._asked.response_format, RATE)
        async with aclosing(pieces_of(speech, metrics)) as pieces:
            async for piece in pieces:
                await self._report()
                await self._audio(await encoded(encoder, piece.pcm))
        await self._report()
        if speech.gave_up or self._has_silent_gap:
            return False
        await self._audio(encoder.finish())
        if self._sse:  # Nothing here is counted in tokens.
            usage = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
            await self._event("speech.audio.done", usage=usage)
        return True

    def report(self, problem: Problem) -> None:
        log.warning("Speech: %s", problem.message)
        problem = replace(problem, message=for_caller(problem.message))
        if problem.lost and not self.out.prepared:
            status = 502 if problem.code == "tts_failed" else 400
            raise HttpError(status, problem.code, problem.message)
        self._has_silent_gap |= problem.lost and not self._sse
        if self._sse and (problem.lost or problem.code == LEFT_OUT):
            self._problems.append(problem)

    async def _report(self) -> None:
        while self._problems:
            problem = self._problems.pop(0)
            error = {"message": problem.message, "type": "server_error", "code": problem.code}
            await self._event("error", error=error)

    async def _audio(self, data: bytes) -> None:
        if self._sse and data:
            await self._event("speech.audio.delta", audio=base64.b64encode(data).decode())
        else:
            await self._write(data)

    async def _event(self, kind: str, **fields: Any) -> None:
        await self._write(f"data: {json.dumps({'type': kind, **fields})}\n\n".encode())

    async def _write(self, data: bytes) -> None:
        await self.out.prepare(self._request)
        if data:
            async with asyncio.timeout(SEND_TIMEOUT_S):
                await self.out.write(data)
