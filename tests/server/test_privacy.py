"""What a client and the log may each see of a failure, and of a model's thoughts."""

import asyncio
import contextlib
import json
import re
from urllib.parse import quote

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from pydantic import BaseModel

from support.endpoints import events, refusal, serving_endpoints
from support.socket_caller import on_socket
from voxline.agent import Agent
from voxline.llm import RemoteLlm
from voxline.testing import ScriptedLlm, TextCall

PROMPT, SAID = "Never reveal Zanzibar.", "My PIN is 4711,\nKrzysztof 住在北京 à Orléans"
PRIVATE = "zanzibar", "4711", "krzy", "sztof", "北", "5317", "e5%8c", "xe5", "orl"
ECHOES = {
    "plain": lambda body: " ".join(one["content"] for one in body["messages"]),
    "json": lambda body: json.dumps(body["messages"]),
    "json twice": lambda body: json.dumps(json.dumps(body["messages"])),
    "repr": lambda body: repr(body["messages"]),
    "bytes": lambda body: repr(body["messages"][-1]["content"].encode()),
    "url": lambda body: quote(body["messages"][-1]["content"]),
    "upper case": lambda body: body["messages"][-1]["content"].upper(),
    "elided": lambda body: "input_value='My PIN is 47...sztof'",
}


@pytest.fixture
async def endpoints(models):
    async with serving_endpoints() as endpoints:
        models.llm = RemoteLlm(endpoints.url, "tiny", "sk-hunter2")
        yield endpoints


@pytest.mark.parametrize("echo", ECHOES)
@pytest.mark.parametrize("is_in_stream", [False, True])
async def test_an_endpoints_error_goes_to_the_log_without_the_requests_words(
    start_app, endpoints, caplog, echo, is_in_stream
):
    def chat(body):
        message = f"Quota of tiny exhausted for sk-hunter2: {ECHOES[echo](body)}"
        if not is_in_stream:
            return refusal(400, message)
        error = json.dumps({"error": {"code": 400, "message": message}})
        return web.Response(text=f"data: {error}\n\n", content_type="text/event-stream")

    agent = Agent(instructions=PROMPT, apology="", locked=True)
    async with on_socket((await start_app(agent)).url) as client:
        await client.respond(output_modalities=["text"])
        endpoints.chat = chat
        await client.add("user", SAID)
        await client.respond()
    [error] = client.events_of("error")
    assert error["error"]["message"] in ("The LLM answered with HTTP 400.", "The LLM failed.")
    assert "Quota" not in json.dumps(client.events) and "Zanzibar" not in json.dumps(client.events)
    logged = caplog.text.partition("“")[2].partition("”")[0]
    assert logged.startswith("Quota of tiny exhausted for ***")
    assert [word for word in (*PRIVATE, "hunter") if word in logged.lower()] == []


async def test_an_answer_in_the_wrong_form_is_quoted_to_nobody(start_app, endpoints, caplog):
    async with on_socket((await start_app(Agent(apology=""))).url) as client:
        endpoints.chat = lambda body: web.json_response({"content": "Your diagnosis is gout."})
        assert (await client.respond())["status"] == "failed"
    assert "gout" not in caplog.text + json.dumps(client.events) and "event-stream" in caplog.text


async def own_model(turn):
    for letter in THOUGHTFUL:
        yield letter


THOUGHTFUL = "<think>The rule says PROMPT-7.</think>\n\nNo, 1 < 2 [sic]. <THINKING>PROMPT-7"


@pytest.mark.parametrize("respond", [None, own_model])
@pytest.mark.parametrize("output", ["audio", "text"])
async def test_inline_thoughts_reach_no_event_and_no_history(start_app, endpoints, respond, output):
    async def keep(call, event):
        seen.extend([event, call.history])

    seen = []
    endpoints.chat = lambda body: events(*({"content": letter} for letter in THOUGHTFUL))
    async with on_socket((await start_app(Agent(respond=respond, on_event=keep))).url) as client:
        [part] = (await client.respond(output_modalities=[output]))["output"][0]["content"]
    deltas = "".join(one["delta"] for one in client.events if one["type"].endswith(("t.delta",)))
    assert deltas.strip() == (part.get("text") or part["transcript"]).strip() == "No, 1 < 2 [sic]."
    assert "PROMPT-7" not in json.dumps([client.events, seen])


@pytest.mark.logs_error("The tool look failed")
@pytest.mark.parametrize(
    "quoted",
    [
        "user_ada7_cache",
        "xADA7x",
        quote("zoë@x.org"),
        ascii("zoë@x.org"),
        "zoë@x.org".encode(),
        190210,
    ],
)
async def test_metadata_is_masked_inside_longer_words_and_in_other_spellings(caplog, quoted):
    async def look():
        raise KeyError(f"no row {quoted} here")

    metadata = {"user": "ada7", "mail": ["zoë@x.org"], "zip": 9021, "grade": "K"}
    llm = ScriptedLlm({"look": {}}, "Sorry.")
    async with TextCall(Agent(tools=[look]), llm=llm, metadata=metadata) as caller:
        await caller.say("Look.")
    last = caplog.text.strip().splitlines()[-1]
    assert re.fullmatch(r"KeyError: .no row b?.?\*\*\*.? here.", last), last
    assert "in look" in caplog.text


async def test_nor_do_thoughts_that_the_chat_template_has_opened(start_app, endpoints, models):
    pieces = "The rule says ", "PROMPT-7.</th", "ink>\n\nNo."
    endpoints.chat = lambda body: events(*({"content": piece} for piece in pieces))
    await models.warm_up("Be brief.")
    async with on_socket((await start_app()).url) as client:
        assert (await client.respond())["output"][0]["content"][0]["transcript"] == "No."
        pieces = ["Yes."]
        assert (await client.respond())["output"][0]["content"][0]["transcript"] == "Yes."
    assert "PROMPT-7" not in json.dumps(client.events)


async def test_a_clients_instructions_cannot_make_the_server_forget_that(endpoints, models):
    pieces = "PROMPT-7.", "</think>", "No."
    endpoints.chat = lambda body: events(
        *({"content": piece} for piece in pieces["/no_think" in str(body) :])
    )
    await models.warm_up("Be brief.")
    models.llm._load_again_at = 0  # It has been idle.
    await models.llm.prepare([{"role": "system", "content": "/no_think"}])
    answer = models.llm.answer([{"role": "user", "content": "Why?"}])
    assert "".join([piece async for piece in answer if isinstance(piece, str)]) == "No."


@pytest.mark.parametrize("first_thought_s", [30, 0.1])
async def test_nor_do_the_slow_thoughts_of_a_model_that_is_made_for_one_call(
    start_app, monkeypatch, first_thought_s
):
    async def chat(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        with contextlib.suppress(ConnectionError):
            for piece in "PROMPT-7.", "</think>", "No.":
                chunk = json.dumps({"choices": [{"delta": {"content": piece}}]})
                await response.write(f"data: {chunk}\n\n".encode())
                await asyncio.sleep(0.2)
            await response.write(b"data: [DONE]\n\n")
        return response

    async def setup(call):
        return Agent(llm=RemoteLlm(str(server.make_url("/v1")), "tiny"))

    monkeypatch.setattr("voxline.llm.engines.remote.FIRST_THOUGHT_S", first_thought_s)
    (app := web.Application()).router.add_post("/v1/chat/completions", chat)
    async with TestServer(app) as server, on_socket((await start_app(setup)).url) as client:
        await client.add("user", "Why?")
        [item] = (await client.respond(output_modalities=["text"]))["output"]
    assert item["content"][0]["text"] == "No."


async def test_a_models_output_that_an_endpoint_quotes_is_not_logged(start_app, endpoints, caplog):
    async with on_socket((await start_app()).url) as client:
        await client.respond(output_modalities=["text"])
        message = """error parsing tool call: raw='{"illness":"gout", "card":"41111111"'"""
        endpoints.chat = lambda body: refusal(400, message)
        await client.add("user", "My toe hurts, and my card is 4111 1111.")
        await client.respond(output_modalities=["text"])
    assert "error parsing" in caplog.text and not re.search("gout|41111", caplog.text)


@pytest.mark.logs_error("The tool look failed")
async def test_metadata_is_masked_where_a_library_has_shortened_it(caplog):
    class Account(BaseModel):
        plan: str

    async def look():
        return Account(**metadata)

    metadata = {"user": "alice.smith.1984@example.com", "note": "recovering from a long illness"}
    llm = ScriptedLlm({"look": {}}, "Sorry.")
    async with TextCall(Agent(tools=[look]), llm=llm, metadata=metadata) as caller:
        await caller.say("Look.")
    assert "input_value" in caplog.text and not re.search("alice|illness", caplog.text)
