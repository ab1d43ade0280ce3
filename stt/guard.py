"""Holds a user's own recogniser to the protocol, so that a fault in it costs only a turn."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from ..media.audio import Samples
from .engines.whisper.capabilities import WHISPER
from .protocol import Stt, SttContext, SttError, SttStream, Transcript

T = TypeVar("T")
LogFailure = Callable[[str, BaseException], None]

CLOSE_TIMEOUT_S = 2.0


class GuardedStt(Stt):
    def __init__(self, stt: Stt, log_failure: LogFailure) -> None:
        self._stt, self._log_failure = stt, log_failure
        # The docs ask a user's recogniser for text and confidences like Whisper's.
        self.capabilities = WHISPER if stt.capabilities is Stt.capabilities else stt.capabilities

    def stream(self, on_partial: Callable[[Transcript], None]) -> SttStream:
        return _GuardedStream(lambda: self._stt.stream(on_partial), self._log_failure)


class _GuardedStream:
    """After a failure the stream gets no more of that utterance, whose transcript is the error."""

    def __init__(self, open_stream: Callable[[], SttStream], log_failure: LogFailure) -> None:
        self._open, self._log_failure = open_stream, log_failure
        self._stream: SttStream | None = None
        self._error: SttError | None = None
        self._use(lambda stream: None)  # It can connect before the caller speaks.

    def push(self, frame: Samples) -> None:
        self._use(lambda stream: stream.push(frame))

    def request_partial(self, context: SttContext, in_pause: bool = False) -> None:
        self._use(lambda stream: stream.request_partial(context, in_pause))

    def flush(self, context: SttContext) -> asyncio.Future[Transcript]:
        pending = self._use(lambda stream: asyncio.ensure_future(stream.flush(context)))
        if pending is None:
            assert self._error
            (pending := asyncio.Future[Transcript]()).set_exception(self._error)
            return pending
        checked = asyncio.create_task(self._checked(pending))
        checked.add_done_callback(lambda _: pending.cancel())
        return checked

    def reset(self) -> None:
        self._error = None
        if self._stream:
            self._use(lambda stream: stream.reset())

    async def close(self) -> None:
        try:
            if self._stream:
                await asyncio.wait_for(self._stream.close(), CLOSE_TIMEOUT_S)
        except Exception as error:
            self._log_failure("Closing the recogniser's stream", error)

    def _use(self, act: Callable[[SttStream], T]) -> T | None:
        if self._error:
            return None
        try:
            self._stream = self._stream or self._open()
            return act(self._stream)
        except Exception as error:
            self._error = self._explained(error)

    async def _checked(self, pending: asyncio.Future[Transcript]) -> Transcript:
        try:
            return await pending
        except Exception as error:
            raise self._explained(error) from None

    def _explained(self, error: Exception) -> SttError:
        if isinstance(error, SttError):
            return error
        self._log_failure("The recogniser", error)
        return SttError(f"Transcription failed ({type(error).__name__}).")
