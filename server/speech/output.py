"""Speech for a listener who is not on a call: how many there may be, and what each is sent."""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager

from ...media.audio import Samples
from ...media.encoders import AudioEncoder
from ...tts.speech import Piece, SpeechStream
from ..http.errors import HttpError

RATE = 24_000  # OpenAI's, which raw PCM has no header to tell.
MAX_STREAMS = 64
SEND_TIMEOUT_S = 300.0  # A player may be paused for a while, but not hold its place for good.


class Streams:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[object]] = set()

    @contextmanager
    def place(self) -> Iterator[None]:
        if len(self._tasks) >= MAX_STREAMS:
            raise HttpError(503, "too_many_streams", f"{MAX_STREAMS} speech streams are open.")
        task = asyncio.current_task()
        assert task
        self._tasks.add(task)
        try:
            yield
        finally:
            self._tasks.remove(task)

    def __len__(self) -> int:
        return len(self._tasks)

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()


async def pieces_of(speech: SpeechStream) -> AsyncGenerator[Piece, None]:
    """As fast as they are taken. The listener is taken to play them as they come, so synthesis
    yields to calls, and to whoever has less left."""
    dry_at = 0.0

    def ahead_s() -> float:
        return max(0, dry_at - time.monotonic())

    async with aclosing(speech.pieces(ahead_s, after_calls=True)) as pieces:
        async for piece in pieces:
            dry_at = max(dry_at, time.monotonic()) + len(piece.pcm) / RATE
            yield piece


async def encoded(encoder: AudioEncoder, pcm: Samples) -> bytes:
    return await asyncio.to_thread(encoder.encode, pcm) if encoder.is_slow else encoder.encode(pcm)
