"""Speaks with a voice of Azure Speech, through its text-to-speech REST API."""

import logging
import os
import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import replace

from ....languages.scripts import base_language, scripts_of_language
from ....runtime.endpoint_errors import RefusalError
from ....runtime.models.files import ModelError
from ...spec import azure_locale
from ...voice import Audio, Phrase, Voice
from .azure_ssml import ssml
from .endpoint import RATE, HostedEndpoint

log = logging.getLogger(__name__)

_HEADERS = {
    "Content-Type": "application/ssml+xml",
    "X-Microsoft-OutputFormat": "raw-24khz-16bit-mono-pcm",
}


class AzureVoice(Voice):
    """A voice of Azure Speech. The REST API gives no word times, so they are estimated."""

    rate = RATE
    streams = takes_style = True

    def __init__(self, voice: str, language: str = "en-US", url: str = "") -> None:
        if not voice:
            raise ModelError("--voice: Name the voice, as in azure:en-US-JennyNeural.")
        self.name, self.language = voice, language
        self._voice = voice  # The option `name` may replace `self.name`.
        self._locale = azure_locale(voice) or language.replace("_", "-")
        self.takes_speed = "DragonHD" not in voice  # HD voices have no `prosody`.
        self._endpoint = HostedEndpoint(
            "Azure Speech",
            url or regional_url(),
            "/cognitiveservices/v1",
            "SPEECH_KEY",
            "Ocp-Apim-Subscription-Key",
        )

    @property
    def scripts(self) -> frozenset[str] | None:
        """The writing systems that the voice can read, or None if they are not known."""
        is_multilingual = re.search("Multilingual|DragonHD", self._voice)
        is_known = base_language(azure_locale(self._voice) or "") in ("en", "zh")
        return scripts_of_language(self._locale) if is_known and not is_multilingual else None

    async def synthesize(self, phrase: Phrase) -> AsyncIterator[Audio]:
        def attempt() -> AsyncGenerator[Audio, None]:
            document = ssml(phrase, self._voice, self._locale)
            return self._endpoint.stream(headers=_HEADERS, data=document.encode())

        def drop_pronunciations(refusal: RefusalError) -> bool:
            """Azure refuses a whole document for one phoneme that the voice's locale lacks."""
            nonlocal phrase
            if refusal.status != 400 or not phrase.pronunciations:
                return False
            log.warning("Azure Speech refused a phrase. Trying it without its pronunciations.")
            phrase = replace(phrase, pronunciations={})
            return True

        async with aclosing(self._endpoint.audio(attempt, drop_pronunciations)) as blocks:
            async for audio in blocks:
                yield audio

    async def close(self) -> None:
        await self._endpoint.close()


def regional_url() -> str:
    """Return the address of the region in SPEECH_REGION. Raises ModelError."""
    region = os.environ.get("SPEECH_REGION", "").replace(" ", "").strip().lower()
    # The length keeps a key that was put in the wrong variable out of DNS and of errors.
    if not re.fullmatch("[a-z0-9]{1,24}", region):
        raise ModelError("Set SPEECH_REGION to your Azure Speech region, such as eastus.")
    return f"https://{region}.tts.speech.microsoft.com"
