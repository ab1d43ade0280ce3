"""Turns instructions and a history into messages that every chat template accepts.

Between them, the templates of Gemma, Mistral and Qwen, and the APIs of Gemini and Claude, demand:
one system message, first; then a user's; roles that alternate; a result for every tool call; no
user's message straight after a tool's; and no assistant's message last. A call's history keeps
none of these rules, so short notes fill the gaps. They are never stored.
"""

import itertools
import re
from collections.abc import Iterable, Iterator

from ..languages.known import language_appearing_in
from ..languages.language import Notes
from .protocol import Message, Role

_MESSAGE_CHARS = 20  # What the markers around a message cost.
_SHORTEST_CHARS = 200
_SYSTEM_NOTE = re.compile(r"[(（](?:\s*system\s*[:：])+\s*", re.IGNORECASE)


def build_prompt(instructions: str, history: list[Message]) -> list[Message]:
    """Return the messages that ask for the next thing to say."""
    notes = _notes_for(instructions)
    if history and history[0]["role"] == "system":
        instructions, history = f"{instructions} {history[0]['content']}", history[1:]
    return _alternating(instructions, map(_attributed, history), notes)


def _attributed(message: Message) -> Message:
    """Put a caller's name in their text, where every template reads it, and no system note."""
    if message["role"] != "user":
        return message
    name, text = message.get("name"), message["content"]
    text = f"{name}: {text}" if name and text.strip() else text
    return Message(role="user", content=_SYSTEM_NOTE.sub("(", text))


def _alternating(instructions: str, history: Iterable[Message], notes: Notes) -> list[Message]:
    messages = [Message(role="system", content=instructions)]
    for message in _complete(list(history)):
        if message["role"] == "system":
            message = Message(role="user", content=f"(System: {message['content']})")
        match messages[-1]["role"], message["role"]:
            case "system", "assistant":
                _append(messages, "user", notes.call_begins)
            case "tool", "user":
                _append(messages, "assistant", notes.interrupted)
            case before, role if before == role != "tool":
                message = message.copy()
                message["content"] = f"{messages.pop()['content']} {message['content']}".strip()
        messages.append(message)
    if (last := messages[-1]["role"]) in ("system", "assistant"):
        _append(messages, "user", notes.go_on if last == "assistant" else notes.call_begins)
    return messages


def prompt_prefix(instructions: str, history: list[Message]) -> list[Message]:
    """Return the messages that will come before the caller's next turn."""
    return build_prompt(instructions, [*history, Message(role="user", content="?")])[:-1]


def with_tool_use_as_text(prompt: list[Message]) -> list[Message]:
    """Rewrite each tool call and its result as a system note, which any template can take."""
    system, *turns = prompt
    called: dict[str | None, str] = {}
    history: list[Message] = []
    for message in turns:
        for call in message.get("tool_calls", ()):
            called[call["id"]] = f"{call['function']['name']}({call['function']['arguments']})"
        role, text = message["role"], message["content"]
        if role == "tool":
            role, text = "system", f"you called {called[message.get('tool_call_id')]}: {text}"
        history.append(Message(role=role, content=text))
    return _alternating(system["content"], history, _notes_for(system["content"]))


def chars_of(message: Message) -> int:
    calls = (len(str(call.get("function"))) for call in message.get("tool_calls", ()))
    return sum(chars + _MESSAGE_CHARS for chars in (len(message["content"]), *calls))


def shortened(prompt: list[Message]) -> list[Message] | None:
    """Return the prompt with about half of its history, or None if no more can go.

    The oldest turns go first. Within the last turn, the longest text loses its middle.
    """
    instructions, *history = prompt
    before = [0, *itertools.accumulate(map(chars_of, history))]
    if turns := [at for at, one in enumerate(history) if at and one["role"] == "user"]:
        start = next((at for at in turns if 2 * before[at] >= before[-1]), turns[-1])
        return [instructions, *history[start:]]
    longest = max(history, key=lambda one: len(one["content"]), default=None)
    if not longest or len(text := longest["content"]) <= _SHORTEST_CHARS:
        return None
    text = f"{text[: len(text) // 4]} […] {text[-(len(text) // 4) :]}"
    return [{**one, "content": text} if one is longest else one for one in prompt]


def _notes_for(instructions: str) -> Notes:
    # A note in English would make a model that is instructed in Chinese answer in English.
    return language_appearing_in(instructions).notes


def _append(messages: list[Message], role: Role, note: str) -> None:
    messages.append(Message(role=role, content=note))


def _complete(history: list[Message]) -> Iterator[Message]:
    """Leave out blank messages, tool calls without a result, and results without a call."""
    for at, message in enumerate(history):
        if message["role"] == "tool":
            continue
        later = (history[index] for index in range(at + 1, len(history)))
        following = itertools.takewhile(lambda one: one["role"] == "tool", later)
        results = {result.get("tool_call_id"): result for result in following}
        if calls := [call for call in message.get("tool_calls") or () if call["id"] in results]:
            yield {**message, "tool_calls": calls}
            yield from (results[call["id"]] for call in calls)
        elif message["content"].strip():
            yield Message(role=message["role"], content=message["content"])
