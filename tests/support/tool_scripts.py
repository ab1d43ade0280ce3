"""Scripts for a model that calls tools."""

from voxline.llm import ToolCall

BUY = [ToolCall("1", "pay"), ToolCall("2", "ship")]


def once(*calls):
    """A script that makes these calls in its first request, and then says what it knows."""
    return lambda prompt: ["Done."] if any(m["role"] == "tool" for m in prompt) else list(calls)


def results(prompt):
    return [one["content"] for one in prompt if one["role"] == "tool"]
