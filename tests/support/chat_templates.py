"""What chat templates and hosted APIs demand of a request. Each check returns its objection."""

import itertools
import re


def _turns(body):
    return [m for at, m in enumerate(body["messages"]) if at or m["role"] != "system"]


def _alternate(turns):
    return all((m["role"] == "user") == (at % 2 == 0) for at, m in enumerate(turns))


def _calls(body):
    return [call for message in body["messages"] for call in message.get("tool_calls", ())]


def _unpaired_calls(body):
    waiting = []
    for message in [*body["messages"], {"role": "user"}]:
        if message["role"] == "tool" and message["tool_call_id"] in waiting:
            waiting.remove(message["tool_call_id"])
        elif message["role"] == "tool" or waiting:
            return "Every tool call needs one result, straight after it."
        else:
            waiting = [call["id"] for call in message.get("tool_calls", ())]


def gemma_3(body):
    """Its template has no tools, and counts every message."""
    if not _alternate(_turns(body)):
        return "Conversation roles must alternate."


def gemma_2(body):
    if body["messages"][0]["role"] == "system":
        return "System role not supported."
    return gemma_3(body)


def mistral(body):
    turns = _turns(body)
    roles = [message["role"] for message in turns]
    if "system" in roles or not _alternate(
        [m for m in turns if m["role"] != "tool" and "tool_calls" not in m]
    ):
        return "Roles must alternate, apart from tool calls and results."
    if ("tool", "user") in itertools.pairwise(roles) or roles[-1:] not in (["user"], ["tool"]):
        return "Unexpected role."
    if any(m["role"] == "assistant" and not (m["content"] or "tool_calls" in m) for m in turns):
        return "An assistant's message needs text or tool calls."
    if not all(re.fullmatch("[A-Za-z0-9]{9}", call["id"]) for call in _calls(body)):
        return "A tool call's id has nine letters or digits."
    return _unpaired_calls(body)


def qwen(body):
    roles = [message["role"] for message in _turns(body)]
    if "system" in roles or "user" not in roles:
        return "A system message comes first, and a user's query is needed."


def claude(body):
    if body["messages"][-1]["role"] in ("assistant", "system"):
        return "The conversation must end with a user's message."
    if any(not m["content"].strip() for m in body["messages"] if m.keys() == {"role", "content"}):
        return "Text must not be blank."
    if _calls(body) and not body.get("tools"):
        return "Tool calls need tools."
    return _unpaired_calls(body)


def gemini_3(body):
    this_turn = itertools.takewhile(lambda m: m["role"] != "user", reversed(body["messages"]))
    if any("extra_content" not in m["tool_calls"][0] for m in this_turn if "tool_calls" in m):
        return "Function call is missing a thought_signature."
    return qwen(body) or _unpaired_calls(body)


def deepseek(body):
    said = [message for message in body["messages"] if message["role"] == "assistant"]
    if body.get("tools") and not all("reasoning_content" in message for message in said):
        return "The `reasoning_content` in the thinking mode must be passed back to the API."
    return _unpaired_calls(body)


def openai(body):
    if body.get("tools") and body.get("reasoning_effort") != "none":
        return "Function tools with reasoning_effort are not supported."
    return _unpaired_calls(body)


CHECKS = [gemma_3, mistral, qwen, claude, gemini_3, deepseek, openai]
