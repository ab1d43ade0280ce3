"""Synthesises and encodes speech for a listener who is not on a call."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from ...media.audio import Samples
from ...media.encoders import AudioEncoder
from ...tts.pieces import Piece
from ...tts.speech import SpeechStream
from ...tts.text.markup.stripper import left_out_of
from ..calls.metrics import Metrics
from ..http.messages import LEFT_OUT_HEADER

RATE = 24_000  # This is OpenAI's rate, and raw PCM has no header to name another.


async def pieces_of(
    speech: SpeechStream, metrics: Metrics, mid_clause: bool = False
) -> AsyncGenerator[Piece, None]:
    """Yield audio as fast as it is read. Calls, and streams with less buffered, go first."""
    # The listener is assumed to play the audio as it comes.
    plays_until = 0.0

    def ahead_s() -> float:
        return max(0, plays_until - time.monotonic())

    async with aclosing(speech.pieces(ahead_s, after_calls=True, mid_clause=mid_clause)) as pieces:
        async for piece in pieces:
            if not plays_until and speech.first_chunk_at:
                waited_s = time.monotonic() - speech.first_chunk_at
                metrics.time("speech_first_audio", 1000 * waited_s)
            plays_until = max(plays_until, time.monotonic()) + len(piece.pcm) / RATE
            yield piece


async def encoded(encoder: AudioEncoder, pcm: Samples) -> bytes:
    return await asyncio.to_thread(encoder.encode, pcm) if encoder.is_slow else encoder.encode(pcm)


async def left_out_header(text: str) -> dict[str, str]:
    """Name what will be left out of a whole text, since plain audio has no place for a notice."""
    kinds = ", ".join(hidden.value for hidden in await asyncio.to_thread(left_out_of, text))
    return {LEFT_OUT_HEADER: kinds} if kinds else {}
