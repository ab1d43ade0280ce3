"""Calls to endpoints that have rules of their own, and to ones that are slow to load."""

import asyncio

import click
import pytest

from support import chat_templates as rules
from support.calls import event
from support.endpoints import events, refusal
from support.socket_caller import on_socket
from support.waiting import until
from voxline.agent import Agent
from voxline.agent.models.settings import ModelSettings
from voxline.cli.main import main
from voxline.llm.engines import remote
from voxline.llm.engines.chat_request import parse_options
from voxline.llm.engines.remote import RemoteLlm
from voxline.llm.protocol import LlmError

SYSTEM = [{"role": "system", "content": "Be brief."}]
QUESTION = [*SYSTEM, {"role": "user", "content": "Hi"}]
SIGNATURE = {"google": {"thought_signature": "c2lnbmVk"}}


def calling(*names):
    calls = [
        {"index": at, "id": f"Abc12345{at}", "function": {"name": name, "arguments": "{}"}}
        for at, name in enumerate(names)
    ]
    calls[0]["extra_content"] = SIGNATURE
    return events(
        {"reasoning_content": "I should "}, {"reasoning_content": "look."}, {"tool_calls": calls}
    )


@pytest.mark.parametrize("check", rules.CHECKS)
async def test_a_call_with_every_awkward_history_is_answered(start_app, endpoints, check):
    running, finish, refused = asyncio.Event(), asyncio.Event(), []

    async def look() -> str:
        running.set()
        await finish.wait()
        return "Open."

    def chat(body):
        if objection := check(body):
            refused.append(objection)
            return refusal(400, objection)
        wants_tool = body["messages"][-1]["content"].endswith("Look.")
        return calling("look") if wants_tool else events({"content": "Yes."})

    endpoints.chat = chat
    async with on_socket(
        (await start_app(Agent(greeting="Hi.", tools=[look], locked=False))).url
    ) as client:
        await event(client, "response.done")
        await client.respond(), await client.respond()
        await client.add("user", "Is it open?")
        await client.ask("speech.say", "response.done", text="Well.")
        await client.respond()
        await client.add("user", "Look.")
        await client.send("response.create")
        await running.wait()
        await client.ask("response.cancel", "response.done")
        await client.add("user", "Hello?")
        await client.respond()
        finish.set()
        await client.add("user", "Look.")
        await client.respond()
    done = [one["response"]["status"] for one in client.events_of("response.done")]
    assert done == [*["completed"] * 5, "cancelled", "completed", "completed"]
    assert not client.events_of("error")
    # A dialect costs the call's own refusal, and that of the sample which confirms it.
    assert check is rules.gemma_3 or len(refused) == 2 * (check in (rules.deepseek, rules.openai))


async def test_thoughts_and_signatures_go_back_with_the_calls_of_both_sides(start_app, endpoints):
    def look() -> str:
        return "Open."

    def chat(body):
        is_first = body.get("tools") and body["messages"][-1]["role"] == "user"
        return calling("look", "look", "theirs") if is_first else events({"content": "Fine."})

    endpoints.chat = chat
    async with on_socket((await start_app(Agent(tools=[look], locked=False))).url) as client:
        await client.update(tools=[{"type": "function", "name": "theirs"}])
        [call] = (await client.respond())["output"]
        item = {"type": "function_call_output", "call_id": call["call_id"], "output": "Sunny."}
        await client.ask("conversation.item.create", "conversation.item.done", item=item)
        await client.respond()
    own, theirs = (m for m in endpoints.requests["llm"][-1]["messages"] if "tool_calls" in m)
    assert own["reasoning_content"] == theirs["reasoning_content"] == "I should look."
    sent = [(c["id"], c.get("extra_content")) for c in own["tool_calls"] + theirs["tool_calls"]]
    assert sent == [("Abc123450", SIGNATURE), ("Abc123451", None), ("Abc123452", SIGNATURE)]


async def test_a_response_reports_its_tokens_and_why_it_failed(start_app, endpoints):
    usage = {"prompt_tokens": 12, "completion_tokens": 3}
    endpoints.chat = lambda body: events({"content": "Yes."}, usage=usage)
    async with on_socket((await start_app()).url) as client:
        used = (await client.respond())["usage"]
        assert (used["input_tokens"], used["output_tokens"], used["total_tokens"]) == (12, 3, 15)
        endpoints.faults["llm"] = [refusal(404, "No such model.")]
        failed = await client.respond()
    message = "The LLM answered with HTTP 404."
    assert failed["status_details"]["error"]["message"] == message
    assert failed["usage"]["total_tokens"] == 0


async def test_options_are_sent_with_every_request(endpoints):
    given = ["reasoning_effort=low", "temperature=0.2", 'chat_template_kwargs={"a":false,"b":1}']
    llm = RemoteLlm(endpoints.url, "tiny", None, parse_options(given))
    await llm.prepare(SYSTEM)
    assert [part async for part in llm.answer(QUESTION)] == ["It is open."]
    await llm.close()
    fields = {"reasoning_effort": "low", "temperature": 0.2}
    fields["chat_template_kwargs"] = {"a": False, "b": 1}
    assert [fields.items() <= body.items() for body in endpoints.requests["llm"]] == [True, True]


def test_options_in_the_environment_may_hold_json(monkeypatch):
    monkeypatch.setenv("VOXLINE_LLM_OPTION", 'stop=["a","b"],top_p=0.9')
    flags = main.commands["serve"].make_context("serve", [], click.Context(main)).params
    assert parse_options(flags["llm_option"]) == {"stop": ["a", "b"], "top_p": 0.9}


@pytest.mark.parametrize(
    ("option", "problem"),
    [
        ("fast", "NAME=VALUE"),
        ("=1", "NAME=VALUE"),
        ("stream=false", "can't set"),
        ("a={b:1}", "JSON"),
    ],
)
def test_a_bad_option_is_refused_at_the_start(option, problem):
    with pytest.raises(ValueError, match=problem):
        ModelSettings(llm_url="http://127.0.0.1:1", llm_model="tiny", llm_option=option)


async def test_start_up_waits_for_a_model_that_is_loading(endpoints, models, monkeypatch):
    monkeypatch.setattr(remote, "STALL_TIMEOUT_S", 0)
    monkeypatch.setattr(remote, "LOAD_POLL_S", 0)
    endpoints.faults["llm"] = [*(refusal(503, "Loading model") for _ in range(5)), "hang"]
    warming = asyncio.create_task(models.warm_up("Be brief."))
    await until(lambda: len(endpoints.requests["llm"]) == 6)
    assert not warming.done()
    endpoints.released.set()
    await warming
    await models.llm.prepare(SYSTEM)
    assert len(endpoints.requests["llm"]) == 6 and not endpoints.hung_up


async def test_a_refusal_at_start_up_is_logged_with_its_reason(endpoints, models, caplog):
    endpoints.faults["llm"] = [refusal(404, "model 'tiny' not found")]
    await models.warm_up("Be brief.")
    assert "HTTP 404: “model 'tiny' not found”" in caplog.text


async def test_after_a_timeout_the_model_is_loaded_whoever_stops_waiting(
    endpoints, models, monkeypatch
):
    await (llm := models.llm).prepare(SYSTEM)
    monkeypatch.setattr(remote, "STALL_TIMEOUT_S", 0.5)
    endpoints.faults["llm"] = ["hang", "hang"]
    with pytest.raises(LlmError, match="sent no text"):
        await anext(llm.answer(QUESTION))
    preparing = asyncio.create_task(llm.prepare(QUESTION))
    await until(lambda: len(endpoints.requests["llm"]) == 3)
    preparing.cancel()
    endpoints.released.set()
    await llm.prepare(SYSTEM)
    assert len(endpoints.requests["llm"]) == 3 and endpoints.hung_up == 1
