"""Endpoints that run out of room, and refusals that only quote a caller."""

import json

import pytest
from aiohttp import web

from support import chat_templates as rules
from support.endpoints import events, refusal
from support.socket_caller import on_socket
from voxline.agent import Agent

TOO_LONG = [
    (
        400,
        "This model's maximum context length is 4096 tokens. Reduce the functions.",
    ),
    (400, "request (5000 tokens) exceeds the available context size (4096 tokens)"),
    (400, "prompt is too long: 5000 tokens > 4096 maximum"),
    (400, "The input token count (5000) exceeds the maximum number of tokens allowed (4096)."),
    (413, "Request too large"),
]
TEXT = {"output_modalities": ["text"]}


def cut_off(delta):
    chunk = json.dumps({"choices": [{"delta": delta, "finish_reason": "length"}]})
    return web.Response(text=f"data: {chunk}\n\ndata: [DONE]\n\n", content_type="text/event-stream")


def with_room_for(chars, status, message, refused):
    def chat(body):
        if sum(len(one["content"]) for one in body["messages"]) > chars:
            refused.append(body)
            return refusal(status, message)
        assert not rules.mistral(body)
        return events({"content": "Yes."})

    return chat


@pytest.mark.parametrize(("status", "message"), TOO_LONG)
async def test_a_history_that_outgrows_the_context_is_shortened(
    start_app, endpoints, status, message
):
    endpoints.chat = with_room_for(4000, status, message, refused := [])
    app = await start_app(Agent(instructions="Be brief."))
    async with on_socket(app.url) as client:
        for turn in range(25):
            await client.add("user", f"{turn} " + "word " * 100)
            assert (await client.respond(**TEXT))["status"] == "completed"
        [call] = app.registry.calls.values()
        assert len(call.conversation.call.history) == 50
    first, *_, last = endpoints.requests["llm"][-1]["messages"]
    assert first["content"] == "Be brief." and last["content"].startswith("24 word")
    assert len(refused) == 1  # The call remembers how much fits.


async def test_one_message_that_is_too_long_keeps_its_start_and_its_end(start_app, endpoints):
    endpoints.chat = with_room_for(3000, *TOO_LONG[0], [])
    async with on_socket((await start_app()).url) as client:
        await client.add("user", f"Read this: {'word ' * 1900}Is it good?")
        assert (await client.respond(**TEXT))["status"] == "completed"
    sent = endpoints.requests["llm"][-1]["messages"][-1]["content"]
    assert sent.startswith("Read this:") and sent.endswith("Is it good?") and "[…]" in sent


async def test_instructions_that_can_never_fit_are_named_in_the_log(start_app, endpoints, caplog):
    async with on_socket((await start_app()).url) as client:
        await client.respond(**TEXT)
        endpoints.chat = with_room_for(10, *TOO_LONG[1], [])
        assert (await client.respond(**TEXT))["status"] == "failed"
    assert "exceeds the available context size" in caplog.text


async def test_no_tool_runs_from_an_answer_that_the_limit_cut_off(start_app, endpoints):
    def refund(order: str = "all"):
        runs.append(order)

    runs, call = [], {"index": 0, "id": "a", "function": {"name": "refund", "arguments": ""}}
    endpoints.chat = lambda body: cut_off({"tool_calls": [call]})
    async with on_socket((await start_app(Agent(tools=[refund]))).url) as client:
        failed = await client.respond(**TEXT)
    assert not runs and "limit on tokens" in failed["status_details"]["error"]["message"]


@pytest.mark.parametrize(
    "answer",
    [lambda: cut_off({"content": "It costs"}), lambda: events({"content": "word " * 2001})],
)
async def test_text_that_a_limit_cut_off_is_incomplete(start_app, endpoints, answer):
    endpoints.chat = lambda body: answer()
    async with on_socket((await start_app()).url) as client:
        done = await client.respond(**TEXT)
    assert done["status"] == done["output"][0]["status"] == "incomplete"
    assert done["status_details"]["reason"] == "max_output_tokens"


@pytest.mark.parametrize(
    "words", ["system role", "must alternate", "reasoning_effort", "missing reasoning_content"]
)
@pytest.mark.parametrize("refuses_once", [False, True])
async def test_a_refusal_that_quotes_a_caller_changes_nobodys_requests(
    start_app, endpoints, words, refuses_once
):
    def chat(body):
        if words in json.dumps(body) and not (refuses_once and refused):
            refused.append(body)
            return refusal(400, f"Flagged: {json.dumps(body)}")
        return events({"content": "Yes."})

    async def request_after(text):
        async with on_socket(url) as client:
            await client.update(tools=[{"name": "look"}])
            await client.add("assistant", "Hello.")
            await client.add("user", text)
            await client.respond(**TEXT)
        return endpoints.requests["llm"][-1]

    refused, endpoints.chat, url = [], chat, (await start_app()).url
    before = await request_after("Hi.")
    await request_after(words)
    assert await request_after("Hi.") == before and len(refused) == 1


async def test_a_template_without_a_system_role_is_learned_at_the_start(endpoints, models):
    def chat(body):
        return (
            refusal(400, objection)
            if (objection := rules.gemma_2(body))
            else events({"content": "Yes."})
        )

    endpoints.chat = chat
    await models.warm_up("Be brief.")
    endpoints.requests["llm"].clear()
    prompt = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi."}]
    assert [part async for part in models.llm.answer(prompt)] == ["Yes."]
    assert len(endpoints.requests["llm"]) == 1
