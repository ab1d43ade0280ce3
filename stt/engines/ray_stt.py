"""Transcription on Ray Serve."""

from pydantic import TypeAdapter

from ...media.audio import Samples, to_pcm16
from ...runtime.ray_serve import RayEndpoint
from ..protocol import SttError, Transcript

TIMEOUT_S = 30.0
_TRANSCRIPT = TypeAdapter(Transcript)


class RayStt:
    def __init__(self, url: str, language: str | None) -> None:
        """A replica that is set to another `language` refuses, rather than write nonsense."""
        self._endpoint = RayEndpoint("STT", url, "/transcribe", SttError)
        self._language = language or "auto"

    async def transcribe(self, pcm: Samples, language: str | None, brief: bool) -> Transcript:
        query = {"language": self._language, "so_far": language or "", "brief": int(brief)}
        answer = await self._endpoint.ask(TIMEOUT_S, params=query, data=to_pcm16(pcm))
        try:
            return _TRANSCRIPT.validate_json(answer)
        except ValueError:
            raise self._endpoint.failure("sent no transcript.") from None

    async def close(self) -> None:
        await self._endpoint.close()
