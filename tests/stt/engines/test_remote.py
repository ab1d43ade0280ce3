import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from support.fakes import pitch_of, tone
from support.waiting import until
from voxline.agent import events
from voxline.media.audio import HEAR_RATE
from voxline.media.files import read_audio
from voxline.stt.engines import remote as remote_stt
from voxline.stt.engines.remote import RemoteStt
from voxline.stt.protocol import SttContext, SttError


async def with_endpoint(handler, use):
    app = web.Application()
    app.router.add_post("/v1/audio/transcriptions", handler)
    async with TestServer(app) as server:
        stt = RemoteStt(str(server.make_url("/v1")), "whisper-1", "sk-secret", "en")
        await use(stt)
        await stt.close()


async def test_a_wav_file_goes_out_and_text_comes_back(tmp_path):
    async def handler(request):
        form = await request.post()
        (path := tmp_path / form["file"].filename).write_bytes(form["file"].file.read())
        pitch = pitch_of(read_audio(path, HEAR_RATE, 5), HEAR_RATE)
        assert form["prompt"] == "A, B."
        key = request.headers["Authorization"]
        return web.json_response({"text": f" {form['model']} {form['language']} {pitch:g} {key}"})

    async def use(stt):
        transcript = await stt.transcribe(tone(1, HEAR_RATE), SttContext(vocabulary=["A", "B"]))
        assert transcript.text == "whisper-1 en 600 Bearer sk-secret"

    await with_endpoint(handler, use)


async def test_an_area_code_is_not_taken_for_a_sound():
    async def handler(request):
        return web.json_response({"text": "(coughs) It's (415) 555-0123."})

    async def use(stt):
        transcript = await stt.transcribe(tone(1, HEAR_RATE), SttContext())
        assert transcript.text == "It's (415) 555-0123."

    await with_endpoint(handler, use)


@pytest.mark.parametrize(
    ("vocabulary", "prompt"),
    [
        (["拿铁咖啡"] * 50, "拿铁咖啡, " * 49 + "拿铁咖啡. " + "问" * 60 + "要热的吗？"),
        (["拿铁咖啡"] * 80, "拿铁咖啡, " * 63 + "拿铁咖啡."),
        (["茶" * 400], "茶" * 298 + "."),
    ],
    ids=["less-conversation", "fewer-words", "one-long-word"],
)
async def test_the_prompt_fits_groqs_limit_which_is_in_bytes(vocabulary, prompt):
    async def handler(request):
        given = (await request.post())["prompt"]
        if len(given.encode()) > 896:
            error = {"message": "prompt length must be 896 characters or fewer"}
            return web.json_response({"error": error}, status=400)
        assert given == prompt
        return web.json_response({"text": "要"})

    async def use(stt):
        context = SttContext(vocabulary=vocabulary, agent_text="问" * 200 + "要热的吗？")
        assert (await stt.transcribe(tone(1, HEAR_RATE), context)).text == "要"

    await with_endpoint(handler, use)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [({"status": 401}, "VOXLINE_STT_API_KEY"), ({"data": {}}, "no transcript"), (None, "no text")],
)
async def test_a_failure_costs_one_turn_and_names_its_cause(
    reply, cause, models, open_conversation, monkeypatch
):
    async def handler(request):
        if not reply:
            await asyncio.Event().wait()
        return web.json_response(**reply)

    async def use(stt):
        models.stt = stt
        conversation = open_conversation()

        async def failures():
            await conversation.run(20)
            return conversation.of(events.TranscriptionFailed)

        await conversation.ask(200)
        assert cause in (await until(failures))[0].message

    monkeypatch.setattr(remote_stt, "TIMEOUT_S", 30 if reply else 0.1)
    await with_endpoint(handler, use)


@pytest.mark.parametrize(
    ("detail", "confidence"),
    [
        ({"segments": [{"avg_logprob": -1.0}, {"avg_logprob": -2.0}]}, -1.5),
        ({}, None),
        (None, None),
    ],
    ids=["gives-it", "ignores-the-field", "refuses-the-field"],
)
async def test_over_a_reply_the_confidence_is_asked_for_and_never_made_up(detail, confidence):
    async def handler(request):
        if (await request.post()).get("response_format") != "verbose_json":
            return web.json_response({"text": "Yeah."})
        return web.json_response(
            {"text": "Yeah.", **(detail or {})}, status=400 if detail is None else 200
        )

    async def use(stt):
        transcript = await stt.transcribe(tone(1, HEAR_RATE), SttContext(over_reply=True))
        assert (transcript.text, transcript.confidence) == ("Yeah.", confidence)

    await with_endpoint(handler, use)


async def test_a_failure_that_is_no_refusal_of_the_confidence_is_not_asked_twice():
    async def handler(request):
        formats.append((await request.post()).get("response_format"))
        return web.json_response({}, status=401)

    async def use(stt):
        with pytest.raises(SttError):
            await stt.transcribe(tone(1, HEAR_RATE), SttContext(over_reply=True))

    formats = []
    await with_endpoint(handler, use)
    assert formats == ["verbose_json"]
