"""Uses a voice on Ray Serve. If a replica dies, the phrase resumes at the interrupted word."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress

import aiohttp
import numpy as np

from ...runtime.endpoint import is_http_url
from ...runtime.models.files import ModelError
from ...runtime.ray_serve import RayEndpoint
from ..postprocess import FADE_S
from ..traits import BuiltInVoice, Traits
from ..visemes.shapes import TimedAudio, Viseme
from ..visemes.track import shifted
from ..voice import Audio, Phrase, PhraseTooLongError, VoiceError
from .ray_wire import CONTENT_TYPE, Description, SpeakRequest, read_frame

log = logging.getLogger(__name__)

DESCRIBE_TIMEOUT_S = 120.0  # Serve holds a request until a replica has loaded its model.
MAX_BREAKS = 2  # A phrase that takes a third replica down may be the cause.


class RayVoice(BuiltInVoice):
    """A voice on Ray Serve. The constructor blocks to fetch its description. Raises ModelError."""

    def __init__(self, url: str) -> None:
        if not is_http_url(url):
            raise ModelError("--voice: Give a URL such as ray:http://127.0.0.1:8000/voice.")
        info = asyncio.run(_describe(url))
        self.name, self.rate, self.language = info.name, info.rate, info.language
        self.takes_speed, self.takes_style = info.takes_speed, info.takes_style
        self.streams, self.scripts = info.streams, info.scripts
        self.traits = Traits(reads_pinyin=info.reads_pinyin)
        self._endpoint = RayEndpoint("TTS", url, "/speak", VoiceError)

    async def synthesize(self, phrase: Phrase) -> AsyncIterator[Audio]:
        words, made_s, is_timed = list(phrase.words), 0.0, False
        for _ in range(MAX_BREAKS + 1):
            began_s, times, last = made_s, (), 0.0
            try:
                async with aclosing(self._attempt(words, phrase)) as made:
                    async for audio in made:
                        times = audio.word_times or times
                        # Times are given once, so after a break they are early by part of a word.
                        new = [] if is_timed else audio.word_times
                        spans = [(began_s + start, began_s + end) for start, end in new]
                        yield TimedAudio(audio.pcm, spans, shifted(audio.visemes, began_s))
                        is_timed = bool(is_timed or times)
                        made_s += len(audio.pcm) / self.rate
                        last = audio.pcm[-1] if len(audio.pcm) else last
                return
            except EOFError:
                log.warning("%s", self._endpoint.failure("broke off in mid-phrase."))
            if last:  # Fade to zero, or the break would click.
                yield Audio(np.linspace(last, 0, round(FADE_S * self.rate), dtype=np.float32))
            # No two runs of a voice are alike, so they can be joined only between words.
            words = words[sum(began_s + end < made_s + FADE_S for _, end in times) :]
            if not words:
                return
        raise self._endpoint.failure(f"broke off {MAX_BREAKS + 1} times in one phrase.")

    async def close(self) -> None:
        await self._endpoint.close()

    async def _attempt(self, words: list[str], phrase: Phrase) -> AsyncGenerator[TimedAudio, None]:
        """Stream one request. Closing it stops the replica. Raises EOFError if it breaks off."""
        spoken = len(phrase.words) - len(words)
        given = {at - spoken: one for at, one in phrase.pronunciations.items() if at >= spoken}
        body = SpeakRequest.model_construct(
            words=words, speed=phrase.speed, style=phrase.style, pronunciations=given
        )
        with self._endpoint.translating_errors():
            response = await self._endpoint.post(CONTENT_TYPE, json=body.model_dump())
        async with response:
            while True:
                try:
                    header, pcm = await read_frame(response.content)
                except aiohttp.ClientError as error:
                    raise EOFError from error
                except ValueError:
                    raise self._endpoint.failure("sent something that is not speech.") from None
                if header.too_long:
                    raise PhraseTooLongError
                if header.error:
                    raise VoiceError(header.error)
                if header.last:
                    break
                yield TimedAudio(pcm, header.word_times, [Viseme(*v) for v in header.visemes])
            with suppress(aiohttp.ClientError):
                await response.content.readany()  # Reading to the end allows connection reuse.


async def _describe(url: str) -> Description:
    endpoint = RayEndpoint("TTS", url, "/describe", ModelError)
    try:
        return Description.model_validate_json(await endpoint.ask(DESCRIBE_TIMEOUT_S))
    except ValueError:
        raise endpoint.failure("is not a voice of voxline.agent.inference.") from None
    finally:
        await endpoint.close()
