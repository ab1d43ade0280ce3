"""Transcription on Ray Serve."""

from pydantic import TypeAdapter

from ...agent.turns.thresholds import TRANSCRIPT_TIMEOUT
from ...media.audio import HEAR_RATE, Samples, to_pcm16
from ...runtime.ray_serve import Replicas
from ..protocol import SttError, Transcript

_TRANSCRIPT = TypeAdapter(Transcript)


class RayStt:
    def __init__(self, url: str, language: str | None) -> None:
        """A replica that is set to another `language` refuses, rather than write nonsense."""
        self._replicas = Replicas("STT", url, "/transcribe", SttError)
        self._language = language or "auto"

    async def transcribe(self, pcm: Samples, language: str | None, brief: bool) -> Transcript:
        query = {"language": self._language, "so_far": language or "", "brief": int(brief)}
        timeout_s = TRANSCRIPT_TIMEOUT / HEAR_RATE
        answer = await self._replicas.ask(timeout_s, params=query, data=to_pcm16(pcm))
        try:
            return _TRANSCRIPT.validate_json(answer)
        except ValueError:
            raise self._replicas.failure("sent no transcript.") from None

    async def close(self) -> None:
        await self._replicas.close()
