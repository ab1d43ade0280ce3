"""No history makes a request that an endpoint's rules refuse."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import chat_templates as rules
from voxline.agent.history import History, tool_use
from voxline.llm.engines.chat_request import ChatRequest, Dialect
from voxline.llm.prompt import build_prompt, prompt_prefix
from voxline.llm.protocol import ToolCall, new_call_id
from voxline.runtime.endpoint_errors import RefusalError

TOOLS = [{"type": "function", "function": {"name": "look"}}]
ACTIONS = ["user", "assistant"] * 2 + ["system", "blank", "tools", "client_tool", "move", "delete"]
STEPS = st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 20)), max_size=14)


def history_of(steps, max_chars):
    """Does what callers, agents and Realtime clients can do to a history, in any order."""
    history, added = History(max_chars), []
    for at, (action, n) in enumerate(steps):
        chosen = added[n % len(added)] if added else None
        if action in ("user", "assistant", "system"):
            added.append([history.add(action, f"words-{at}.")])
        elif action == "blank":
            added.append([history.add(["user", "assistant"][n % 2], " " * (n % 3))])
        elif action == "tools":
            calls = [ToolCall(new_call_id(), "look") for _ in range(1 + n % 3)]
            added.append([reply := history.add("assistant", f"words-{at}." * (n % 2))])
            history.add_before(reply, tool_use(calls))
        elif action == "client_tool":
            added.append(tool_use([ToolCall(new_call_id(), "look", "{")]))
            history.place_last(added[-1])
        elif action == "move" and chosen:
            history.place(added[-1], after=chosen[-1] if n % 4 else None)
        elif chosen:
            history.delete(added.pop(n % len(added)))
    return history.messages()


def refusals_until_accepted(request, check):
    refusals = 0
    while objection := check(request.body()):
        request.dialect = request.suggested_dialect(refusal := RefusalError("", 400, objection))
        assert request.adapt(refusal), (objection, request.body())
        refusals += 1
    return refusals


@settings(max_examples=500)
@given(STEPS, st.sampled_from([150, 10_000]), st.sampled_from(["Be brief.", "请简短回答。", ""]))
def test_every_history_makes_a_request_that_every_endpoint_takes(steps, max_chars, instructions):
    history = history_of(steps, max_chars)
    prompt = build_prompt(instructions, history)
    has_tool_use = any(message["role"] == "tool" for message in prompt)
    for check in rules.CHECKS:
        assert not check(ChatRequest({}, Dialect(), prompt).body())
        request = ChatRequest({}, Dialect(), prompt, TOOLS)
        refusals = refusals_until_accepted(request, check)
        # These can't take a tool call that they did not make, or want a field that others refuse.
        may_refuse = [rules.deepseek, rules.openai] + [rules.gemma_3, rules.gemini_3] * has_tool_use
        assert refusals <= (check in may_refuse)
        sent = " ".join(message["content"] for message in request.body()["messages"])
        assert all(word in sent for message in history for word in message["content"].split())


@given(STEPS)
def test_a_template_without_a_system_role_gets_the_instructions_from_the_user(steps):
    prompt = build_prompt("Be brief.", history_of(steps, 10_000))
    sample = ChatRequest({}, Dialect(), prompt, TOOLS).sample()
    assert refusals_until_accepted(sample, rules.gemma_2) <= 2
    body = ChatRequest({}, sample.dialect, prompt).body()
    assert not rules.gemma_2(body) and body["messages"][0]["content"].startswith("Be brief.")


@given(STEPS)
def test_what_is_prefilled_is_how_the_next_prompt_starts(steps):
    history = history_of(steps, 10_000)
    prompt = build_prompt("Be brief.", [*history, {"role": "user", "content": "Why?"}])
    assert prompt_prefix("Be brief.", history) == prompt[:-1]


@pytest.mark.parametrize(
    ("instructions", "note"),
    [("Be brief.", "(The call begins.)"), ("请简短回答。", "（通话开始。）")],
)
def test_a_greeting_follows_a_note_in_the_language_of_the_instructions(instructions, note):
    history = [{"role": "assistant", "content": "Hello."}, {"role": "user", "content": "Hi."}]
    assert build_prompt(instructions, history)[1:] == [{"role": "user", "content": note}, *history]


def test_calls_and_results_that_an_agent_has_separated_are_left_out():
    asked, first, second = tool_use([ToolCall("a", "look"), ToolCall("b", "look")])
    question = {"role": "user", "content": "Well?"}
    _, *turns = build_prompt("", [question, first, asked, second])
    assert turns == [question, {**asked, "tool_calls": asked["tool_calls"][1:]}, second]
