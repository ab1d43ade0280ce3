"""The client of any OpenAI-compatible transcription endpoint."""

import io
import json
from contextlib import suppress
from dataclasses import replace
from statistics import fmean
from typing import Any

import aiohttp

from ...media.audio import HEAR_RATE, Samples
from ...media.files import wav_writer
from ...runtime.endpoint import Endpoint, well_formed
from ...runtime.endpoint_errors import RefusalError
from ..protocol import SttContext, SttError, Transcript
from ..utterance import UtteranceStt
from .whisper.capabilities import WHISPER
from .whisper.prompt import prompt_of
from .whisper.text import without_hallucinations

TIMEOUT_S = 15.0
MAX_PROMPT_BYTES = 896  # Groq refuses more, and counts a Chinese character as three.


class RemoteStt(UtteranceStt):
    """Most of these endpoints serve Whisper, so all are treated as if they did."""

    capabilities = replace(WHISPER, partials=False)

    def __init__(self, url: str, model: str, api_key: str | None, language: str | None) -> None:
        self._endpoint = Endpoint("STT", url, "/audio/transcriptions", api_key, SttError)
        self._language = language
        self._fields = {"model": model} | ({"language": language} if language else {})
        is_gpt = model.startswith("gpt-")
        self._for_confidence = (
            {"include[]": "logprobs"} if is_gpt else {"response_format": "verbose_json"}
        )

    async def transcribe(self, pcm: Samples, context: SttContext) -> Transcript:
        if context.over_reply:  # Only the confidence tells a "yes" from a cough there.
            try:
                return await self._ask(pcm, context, self._for_confidence)
            except SttError as error:  # Some endpoints refuse to give one.
                cause = error.__context__
                if not (isinstance(cause, RefusalError) and cause.status in (400, 422)):
                    raise
        return await self._ask(pcm, context, {})

    async def close(self) -> None:
        await self._endpoint.close()

    async def _ask(self, pcm: Samples, context: SttContext, fields: dict[str, str]) -> Transcript:
        with wav_writer(wav := io.BytesIO(), HEAR_RATE) as write:
            write(pcm)
        form = aiohttp.FormData(self._fields | fields)
        if prompt := prompt_of(context, MAX_PROMPT_BYTES):
            form.add_field("prompt", prompt)
        form.add_field("file", wav.getvalue(), filename="turn.wav", content_type="audio/wav")
        body = await self._endpoint.ask(TIMEOUT_S, words=prompt, data=form)
        try:
            text = well_formed((answer := json.loads(body))["text"])
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._endpoint.failure("sent no transcript.") from None
        text = without_hallucinations(text, context.voice_s)
        return Transcript(text, _confidence(answer), self._language)


def _confidence(answer: dict[str, Any]) -> float | None:
    """Read the mean log-probability of Whisper's segments, or of the tokens of OpenAI's models."""
    for parts, field in (("segments", "avg_logprob"), ("logprobs", "logprob")):
        with suppress(LookupError, TypeError, ValueError):
            return fmean(part[field] for part in answer[parts]) or None  # Some servers make up a 0.
