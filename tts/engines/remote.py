"""Uses any OpenAI-compatible speech endpoint as a voice."""

import struct
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

import aiohttp
import numpy as np
import soxr

from ...runtime.endpoint import is_http_url
from ...runtime.endpoint_errors import RefusalError
from ...runtime.keys import api_key
from ...runtime.models.files import ModelError
from ..voice import Audio, Phrase, Samples, Voice, VoiceError
from .endpoint import VoiceEndpoint

_WAV_TYPES = "audio/wav", "audio/x-wav", "audio/wave", "application/octet-stream"
_MAX_HEADER_BYTES = 65_536
_READ_BYTES = 65_536
# By format tag and bits: the samples' type, and their full scale.
_ENCODINGS = {(1, 16): ("<i2", 2**15), (1, 32): ("<i4", 2**31), (3, 32): ("<f4", 1)}
_EXTENSIBLE = 0xFFFE


class RemoteVoice(Voice):
    """A voice behind an HTTP endpoint. It requests WAV, whose header gives the model's own rate.
    Speed is changed locally, because vLLM-Omni can't change it while it streams."""

    rate = 24_000
    streams = takes_style = True

    def __init__(self, url: str, voice: str = "", model: str = "", language: str = "en") -> None:
        if not is_http_url(url):
            raise ModelError("--voice: Give a URL such as http://127.0.0.1:8000/v1.")
        self.name, self.language = voice or "remote", language
        self._endpoint = VoiceEndpoint("TTS", url, "/audio/speech", api_key("tts"), VoiceError)
        self._fields = {key: value for key, value in [("voice", voice), ("model", model)] if value}
        # vLLM-Omni needs this in order to stream, and Groq refuses it.
        self._streaming = {"stream_format": "audio"}

    async def synthesize(self, phrase: Phrase) -> AsyncIterator[Audio]:
        body = {"input": phrase.text, "response_format": "wav"} | self._streaming | self._fields
        body |= {"instructions": phrase.style} if phrase.style else {}

        async def attempt() -> AsyncGenerator[Audio, None]:
            async with await self._endpoint.send(*_WAV_TYPES, json=body) as response:
                self._streaming = self._streaming if "stream_format" in body else {}
                try:
                    async for pcm in _read_wav(response.content, self.rate):
                        yield Audio(pcm)
                except (ValueError, EOFError, struct.error):
                    raise self._endpoint.failure("sent no 16- or 32-bit WAV audio.") from None

        def adapt(refusal: RefusalError) -> bool:
            is_quote = "stream_format" in f"{phrase.text} {phrase.style}"
            is_refused = "stream_format" in refusal.text and not is_quote
            return is_refused and bool(body.pop("stream_format", None))

        async with aclosing(self._endpoint.audio(attempt, adapt)) as blocks:
            async for audio in blocks:
                yield audio

    async def close(self) -> None:
        await self._endpoint.close()


async def _read_wav(stream: aiohttp.StreamReader, rate: int) -> AsyncIterator[Samples]:
    """Yield a WAV stream's audio as mono at `rate`. Its stated length may be 0 or the maximum."""
    if (await stream.readexactly(12))[8:] != b"WAVE":
        raise ValueError
    form, read = b"", 0
    while True:
        kind, size = struct.unpack("<4sI", await stream.readexactly(8))
        if kind == b"data":
            break
        if (read := read + 8 + size) > _MAX_HEADER_BYTES:
            raise ValueError
        content = await stream.readexactly(size + size % 2)
        form = content if kind == b"fmt " else form
    tag, channels, own_rate, _, _, bits = struct.unpack_from("<HHIIHH", form)
    tag = struct.unpack_from("<H", form, 24)[0] if tag == _EXTENSIBLE else tag
    if (tag, bits) not in _ENCODINGS or not channels or not 8000 <= own_rate <= 192_000:
        raise ValueError
    (dtype, full_scale), frame = _ENCODINGS[tag, bits], channels * bits // 8
    resampler, data, left = soxr.ResampleStream(own_rate, rate, 1), b"", size or 2**32
    while left and (block := await stream.read(min(left, _READ_BYTES))):
        data, left = data + block, left - len(block)
        whole = len(data) // frame * frame
        pcm = np.frombuffer(data[:whole], dtype).reshape(-1, channels).mean(axis=1) / full_scale
        data = data[whole:]
        yield resampler.resample_chunk(pcm.astype(np.float32))
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
