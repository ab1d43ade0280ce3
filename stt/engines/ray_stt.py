"""The client of a recogniser on Ray Serve."""

from dataclasses import replace

from pydantic import TypeAdapter

from ...media.audio import Samples, to_pcm16
from ...runtime.ray_serve import RayEndpoint
from ..protocol import SttContext, SttError, Transcript
from ..utterance import UtteranceStt
from .whisper.capabilities import WHISPER

TIMEOUT_S = 30.0
_CONTEXT = TypeAdapter(SttContext)
_TRANSCRIPT = TypeAdapter(Transcript)


class RayStt(UtteranceStt):
    capabilities = replace(WHISPER, partials=False)

    def __init__(self, url: str, language: str | None) -> None:
        self._endpoint = RayEndpoint("STT", url, "/transcribe", SttError)
        self._language = language or "auto"

    async def transcribe(self, pcm: Samples, context: SttContext) -> Transcript:
        known = _CONTEXT.dump_json(context, exclude_defaults=True).decode()
        query = {"language": self._language, "context": known}
        answer = await self._endpoint.ask(TIMEOUT_S, params=query, data=to_pcm16(pcm))
        try:
            return _TRANSCRIPT.validate_json(answer)
        except ValueError:
            raise self._endpoint.failure("sent no transcript.") from None

    async def close(self) -> None:
        await self._endpoint.close()
