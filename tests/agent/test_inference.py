"""The replicas and their clients, on fake models, with uvicorn where Serve's proxy would be."""

import asyncio
import contextlib
import importlib.util
import io
import socket

import aiohttp
import numpy as np
import pytest

from support.fakes import WORD_S, ToneVoice, pitch_of, tone
from support.process import missing
from support.waiting import until
from voxline.agent.models.settings import ModelSettings
from voxline.languages.scripts import scripts_of_language
from voxline.media.audio import HEAR_RATE
from voxline.runtime.models.files import ModelError
from voxline.runtime.scheduler import Scheduler
from voxline.stt.engines.ray_stt import RayStt
from voxline.stt.protocol import SttContext, SttError, Transcript
from voxline.tts import Audio, Phrase, VoiceError
from voxline.tts.engines.ray_wire import read_frame
from voxline.tts.load import load_voices
from voxline.tts.running.runner import VoiceRunner
from voxline.tts.text.readings import RARE_HAN
from voxline.tts.text.tokens import Token
from voxline.tts.traits import BuiltInVoice, Traits
from voxline.tts.voice import PhraseTooLongError
from voxline.tts.voice_set import Voices


@pytest.fixture
def inference():
    if not importlib.util.find_spec("ray"):
        missing("the extra ray")
    return importlib.import_module("voxline.agent.inference")


@pytest.fixture
async def serve(inference, monkeypatch):
    """For each of `deaths`, one request dies after sending that many messages."""
    import uvicorn
    from starlette.requests import Request

    def count_read(stream):
        reads.append(stream)
        return read_frame(stream)

    reads = []
    monkeypatch.setattr("voxline.tts.engines.ray_voice.read_frame", count_read)

    async def start(replica, deaths):
        deaths = list(deaths)

        async def proxy(scope, receive, send):
            left = deaths.pop(0) if deaths and "describe" not in scope["path"] else -1
            last_read = len(reads) + left

            async def send_or_die(message):
                nonlocal left
                if (left := left - 1) == -1:
                    # A client drops what it has not read when the connection breaks. It asks for
                    # a frame after each message, so then it has read them all.
                    await until(lambda: len(reads) >= last_read)
                    raise ConnectionError
                await send(message)

            await (await replica(Request(scope, receive)))(scope, receive, send_or_die)

        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        server = uvicorn.Server(uvicorn.Config(proxy, lifespan="off", ws="none", log_config=None))
        stack.push_async_callback(asyncio.wait, [asyncio.create_task(server.serve([listener]))])
        stack.callback(setattr, server, "should_exit", True)
        return f"ray:http://127.0.0.1:{listener.getsockname()[1]}/app"

    async with contextlib.AsyncExitStack() as stack:
        yield start


@pytest.fixture
async def serve_voice(inference, serve, monkeypatch):
    async def start(voice, deaths=(), scripts=None):
        runners = Voices([VoiceRunner(voice, scripts, scheduler)])
        monkeypatch.setattr("voxline.tts.ray_replica.load_voices", lambda *_: runners)
        replica = object.__new__(inference.VoiceReplica)
        await replica.__init__("fake", "en", "cpu")
        voice.url = await serve(replica, deaths)
        voices = await asyncio.to_thread(load_voices, [voice.url], None, None, None)
        stack.push_async_callback(voices.close)
        return voices.default

    async with contextlib.AsyncExitStack() as stack:
        scheduler = stack.enter_context(contextlib.closing(Scheduler("tts")))
        yield start


@pytest.fixture
def serve_stt(inference, serve, monkeypatch):
    class Echo:
        def __init__(self, model, language, scheduler):
            pass

        async def transcribe(self, pcm, context):
            return Transcript(f"{pitch_of(pcm, HEAR_RATE):g} {context}", -0.25, "fr")

    def start(deaths=(), language="en"):
        return serve(inference.SttReplica("fake", language, "cpu"), deaths)

    monkeypatch.setattr("voxline.stt.engines.whisper.recogniser.Whisper", Echo)
    return start


async def render(runner, text, **how):
    return [audio async for audio in runner.render(Phrase(text.split(), **how), float)]


def pitches(made):
    return [pitch_of(audio.pcm, ToneVoice.rate) for audio in made if len(audio.pcm) > 1000]


@pytest.mark.parametrize("language", [None, "en", "zh"])
async def test_a_voice_is_the_same_from_afar(serve_voice, language):
    voice, scripts = ToneVoice("mine"), language and scripts_of_language(language)
    voice.takes_style = True
    runner = await serve_voice(voice, scripts=scripts)
    for name in ("name", "rate", "language", "streams", "takes_speed", "takes_style"):
        assert getattr(runner.voice, name) == getattr(voice, name)
    assert runner.unreadable("a中я") == VoiceRunner(voice, scripts).unreadable("a中я")
    made = await render(runner, "low high", style="Calm")
    assert pitches(made) == [300, 1500] and voice.styles[-1] == "Calm"
    assert made[0].word_times == [(0, WORD_S), (WORD_S, 2 * WORD_S)]


async def test_a_voice_lacks_the_same_rare_characters_from_afar(serve_voice):
    class PinyinVoice(ToneVoice, BuiltInVoice):
        language, traits = "zh", Traits(reads_pinyin=True)

    runner = await serve_voice(PinyinVoice(), scripts=scripts_of_language("zh"))
    assert [runner.unreadable_in(Token(0, 1, char)) for char in "龦王"] == [{RARE_HAN}, set()]


class HalfWords(ToneVoice):
    def synthesize(self, phrase):
        for audio in super().synthesize(phrase):
            first, second = np.split(audio.pcm, 2)
            yield from (Audio(first, audio.word_times), Audio(second))


@pytest.mark.parametrize(
    ("deaths", "heard"),
    [
        ([0, 0], "llhhll"),  # Before the response.
        ([1], "llhhll"),  # Before any audio.
        ([4], "llhhhll"),  # Within the second word.
        ([4, 4], "llhhhlll"),
        ([7], "llhhll"),  # After the last word.
    ],
)
@pytest.mark.logs_error("Exception in ASGI application")
async def test_a_phrase_goes_on_from_the_word_that_was_cut(serve_voice, deaths, heard):
    made = await render(await serve_voice(HalfWords(), deaths), "low high low")
    assert pitches(made) == [{"l": 300, "h": 1500}[half] for half in heard]
    assert [len(audio.word_times) for audio in made if audio.word_times] == [3]


@pytest.mark.parametrize(
    ("text", "deaths", "error", "cause"),
    [
        ("boom", [], VoiceError, r"tones failed \(RuntimeError\)"),
        ("long " * 500, [], PhraseTooLongError, None),
        ("low", [0] * 4, VoiceError, "HTTP 500"),
        ("low", [1] * 3, VoiceError, "broke off 3 times"),
    ],
    ids=["raises", "long", "refuses", "breaks"],
)
@pytest.mark.logs_error("Exception in ASGI application", "The voice tones raised")
async def test_a_failure_costs_one_phrase(serve_voice, text, deaths, error, cause):
    runner = await serve_voice(ToneVoice(), deaths)
    with pytest.raises(error, match=cause):
        await render(runner, text)
    assert pitches(await render(runner, "high")) == [1500]


async def test_a_long_phrase_streams_lets_another_begin_and_stops_when_unwanted(serve_voice):
    class Long(ToneVoice):
        def synthesize(self, phrase):
            try:
                while phrase.text == "long":
                    yield Audio(tone(1, self.rate))
                yield Audio(tone(1, self.rate, 300))
            finally:
                closed.append(phrase.text)

    closed = []
    runner = await serve_voice(Long())
    closed.clear()  # Of the warm-up.
    async with contextlib.aclosing(runner.voice.synthesize(Phrase(["long"]))) as made:
        await anext(made)
        assert pitches(await render(runner, "short")) == [300]
        assert closed == ["short"]
    await until(lambda: "long" in closed)


@pytest.mark.logs_error("Exception in ASGI application")
async def test_a_transcription_keeps_its_details_and_outlives_replicas(serve_stt):
    stt = RayStt(await serve_stt([0, 0], "auto"), None)
    context = SttContext(vocabulary=["Zoë"], language="de", voice_s=0.5, over_reply=True)
    transcript = await stt.transcribe(tone(1, HEAR_RATE), context)
    await stt.close()
    assert transcript == Transcript(f"600 {context}", -0.25, "fr")


async def test_a_wrong_application_or_language_is_explained(serve_stt):
    stt = RayStt(url := await serve_stt(), "zh")
    with pytest.raises(SttError, match="Its language is en, and the server's is zh"):
        await stt.transcribe(tone(1, HEAR_RATE), SttContext())
    await stt.close()
    with pytest.raises(ModelError, match="This application transcribes"):
        await asyncio.to_thread(load_voices, [url], None, None, None)


async def test_bad_requests_are_refused_without_being_quoted(serve_voice, serve_stt):
    runner, stt = await serve_voice(voice := ToneVoice()), await serve_stt()
    speak, transcribe = f"{voice.url}/speak", f"{stt}/transcribe?language=en"
    for url, body, status in [
        (speak, b"secret", 400),
        (speak, b'{"words": []}', 400),
        (speak, b'{"words": "secret"}', 400),
        (speak, b'{"words": ["secret"], "speed": NaN}', 400),
        (speak, b" " * 70_000, 413),
        (f"{voice.url}/transcribe", b"", 404),
        (f"{stt}/transcribe", b"ab", 400),
        (transcribe + '&context={"language":"<|secret|>"}', b"ab", 400),
        (f"{transcribe}&context=secret", b"ab", 400),
        (transcribe, b"", 400),
        (transcribe, b"abc", 400),
        (transcribe, io.BytesIO(bytes(8_000_000)), 413),
    ]:
        async with aiohttp.request("POST", url.removeprefix("ray:"), data=body) as response:
            assert response.status == status and "secret" not in await response.text()
    assert pitches(await render(runner, "high")) == [1500]


def test_bad_settings_are_refused_at_once(inference):
    for wrong in ({}, {"voice": "a", "stt_model": "b"}, {"voice": "a#b=c"}, {"voices": "a"}):
        with pytest.raises(ValueError):
            inference.Arguments(**wrong)
    for wrong in ({"stt_url": "ray:host"}, {"stt_url": "ray:http://a/b", "stt_model": "base"}):
        with pytest.raises(ValueError, match="--stt-url"):
            ModelSettings(**wrong)
    with pytest.raises(ModelError, match="Give a URL"):
        load_voices(["ray://127.0.0.1:10001"], None, None, None)
