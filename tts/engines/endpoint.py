"""Streams a voice's audio from an HTTP endpoint."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from ...runtime.endpoint import Endpoint
from ...runtime.endpoint_errors import RefusalError
from ..voice import Audio, VoiceBusyError


class VoiceEndpoint(Endpoint):
    """Leaves a rate limit to the voice's runner, which knows how long the listener can wait."""

    async def audio(
        self,
        attempt: Callable[[], AsyncGenerator[Audio, None]],
        adapt: Callable[[RefusalError], bool] = lambda refusal: False,
    ) -> AsyncGenerator[Audio, None]:
        """Yield the audio of the first attempt that works. Raises VoiceError."""
        with self.translating_errors():
            try:
                async with aclosing(self.retrying(attempt, adapt)) as blocks:
                    async for audio in blocks:
                        yield audio
            except RefusalError as refusal:
                # OpenAI gives the same status when the account has no credit left.
                if refusal.status != 429 or "insufficient_quota" in refusal.text:
                    raise
                message = str(self.refused(refusal))
                raise VoiceBusyError(message, refusal.retry_after_s) from None

    def _is_transient(self, error: Exception) -> bool:
        is_limited = isinstance(error, RefusalError) and error.status == 429
        return not is_limited and super()._is_transient(error)
