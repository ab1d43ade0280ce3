"""The client of any OpenAI-compatible transcription endpoint."""

import io
import json

import aiohttp

from ...media.audio import HEAR_RATE, Samples
from ...media.files import wav_writer
from ...runtime.endpoint import Endpoint, well_formed
from ..context import prompt_of
from ..protocol import SttContext, SttError, Transcript
from ..utterance import UtteranceStt
from .whisper_text import without_hallucinations

TIMEOUT_S = 15.0
MAX_PROMPT_BYTES = 896  # Groq refuses more, and counts a Chinese character as three.


class RemoteStt(UtteranceStt):
    def __init__(self, url: str, model: str, api_key: str | None, language: str | None) -> None:
        self._endpoint = Endpoint("STT", url, "/audio/transcriptions", api_key, SttError)
        self._language = language
        self._fields = {"model": model} | ({"language": language} if language else {})

    async def transcribe(self, pcm: Samples, context: SttContext) -> Transcript:
        with wav_writer(wav := io.BytesIO(), HEAR_RATE) as write:
            write(pcm)
        form = aiohttp.FormData(self._fields)
        if prompt := prompt_of(context, MAX_PROMPT_BYTES):
            form.add_field("prompt", prompt)
        form.add_field("file", wav.getvalue(), filename="turn.wav", content_type="audio/wav")
        body = await self._endpoint.ask(TIMEOUT_S, data=form)
        try:
            text = well_formed(json.loads(body)["text"])
        except (ValueError, LookupError, TypeError, AttributeError):
            quoted = body.decode(errors="replace")
            raise self._endpoint.failure("sent no transcript:", quoted) from None
        # Most of these endpoints serve Whisper.
        return Transcript(without_hallucinations(text, context.voice_s), 0, self._language)

    async def close(self) -> None:
        await self._endpoint.close()
