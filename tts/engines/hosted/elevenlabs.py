"""Speaks with a voice of ElevenLabs, through its streaming HTTP API."""

import re
from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import partial

from ....languages.scripts import base_language
from ....runtime.endpoint import well_formed
from ....runtime.models.files import ModelError
from ...voice import Audio, Phrase, Voice
from .endpoint import RATE, HostedEndpoint

DEFAULT_URL = "https://api.elevenlabs.io"
DEFAULT_MODEL = "eleven_flash_v2_5"


class ElevenLabsVoice(Voice):
    """A voice of ElevenLabs. Speed is changed locally, since the service's is only 0.7 to 1.2.

    Word times are left to the estimate. The service spreads its timestamps over the stream, so to
    have them all by the second block, the audio would have to wait.
    """

    rate = RATE
    streams = True

    def __init__(
        self,
        voice_id: str,
        model: str = DEFAULT_MODEL,
        language: str = "en",
        url: str = DEFAULT_URL,
    ) -> None:
        if not re.fullmatch("[A-Za-z0-9_-]+", voice_id):
            raise ModelError(
                "--voice: Give elevenlabs:VOICE_ID, with the voice's ID from its page."
            )
        self.name, self.language = voice_id, language
        url, route = url.rstrip("/").removesuffix("/v1"), f"/v1/text-to-speech/{voice_id}/stream"
        self._endpoint = HostedEndpoint(
            "ElevenLabs", url, route, "ELEVENLABS_API_KEY", "xi-api-key"
        )
        self._fields = {"model_id": model}
        # English is also what Voxline assumes of unknown text, so it is not forced on the model.
        if (code := base_language(language)) != "en" and model != "eleven_multilingual_v2":
            self._fields["language_code"] = code

    async def synthesize(self, phrase: Phrase) -> AsyncIterator[Audio]:
        body = {"text": well_formed(phrase.text), **self._fields}
        attempt = partial(self._endpoint.stream, params={"output_format": f"pcm_{RATE}"}, json=body)
        async with aclosing(self._endpoint.audio(attempt)) as blocks:
            async for audio in blocks:
                yield audio

    async def close(self) -> None:
        await self._endpoint.close()
