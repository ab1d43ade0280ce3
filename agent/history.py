"""The history of a call, as the language model will read it."""

import json
from contextlib import suppress
from typing import Any

from ..llm.protocol import Message, Role, ToolCall

_MESSAGE_CHARS = 20  # What the markers around a message cost.
NO_RESULT_YET = "Still running."


class History:
    """Holds the messages. Others may refer to one, but change it only through these methods."""

    def __init__(self, max_chars: int) -> None:
        self._max_chars = max_chars
        self._messages: list[Message] = []

    def add(self, role: Role, text: str) -> Message:
        """Append a message. Its text may be set later, as a reply's is once it has played."""
        self._messages.append(message := Message(role=role, content=text))
        self.trim(slack=2)
        return message

    def add_before(self, reply: Message, messages: list[Message]) -> None:
        """Insert tool calls and their results before the reply that they lead to."""
        at = next((i for i, m in enumerate(self._messages) if m is reply), len(self._messages))
        self._messages[at:at] = messages

    def place(self, messages: list[Message], after: Message | None) -> None:
        """Put or move `messages` after a message, or to the start if that is None or forgotten."""
        self._take_out(messages)
        at = next((i + 1 for i, m in enumerate(self._messages) if m is after), 0)
        self._messages[at:at] = messages

    def place_last(self, messages: list[Message]) -> None:
        self._take_out(messages)
        self._messages += messages
        self.trim(slack=2)

    def set_text(self, message: Message, text: str) -> None:
        message["content"] = text

    def delete(self, messages: list[Message]) -> None:
        self._take_out(messages)
        for message in messages:  # It may also be part of an agent's next `turn.text`.
            message["content"] = ""

    def _take_out(self, messages: list[Message]) -> None:
        self._messages = [m for m in self._messages if not any(m is gone for gone in messages)]

    def trim(self, slack: int = 1) -> None:
        """Forget the oldest two thirds once the history is over `slack` times its limit.

        Any change to the prompt's start empties the model's cache, so much goes at once.
        """
        if self._chars() <= slack * self._max_chars:
            return
        # The newest question stays, and the oldest message left is never an answer without one.
        turns = [i for i, m in enumerate(self._messages) if m["role"] == "user" and m["content"]]
        for _ in range(turns[-1] if turns else 0):
            if self._chars() <= self._max_chars // 3 and self._messages[0]["role"] == "user":
                return
            del self._messages[0]
        if self._chars() > 2 * self._max_chars:  # Of what followed it, the oldest must go too.
            while self._chars() > self._max_chars and self._forget_reply(at=int(bool(turns))):
                pass

    def _forget_reply(self, at: int) -> bool:
        """Forget a reply with its tools' results. Return False, and keep it, if it is the last."""
        later = range(at + 1, len(self._messages))
        end = next((i for i in later if self._messages[i]["role"] != "tool"), at)
        del self._messages[at:end]
        return end > at

    def holds(self, message: Message) -> bool:
        return any(one is message for one in self._messages)

    def messages(self, then_user: str = "") -> list[Message]:
        """Return a copy without empty messages, in which neighbours of one role are joined."""
        joined: list[Message] = []
        for message in [*self._messages, Message(role="user", content=then_user)]:
            last = joined[-1] if joined else None
            if message["role"] == "tool" and not last:  # Its call has been forgotten.
                continue
            if _is_plain(message) and not message["content"]:
                continue
            if last and _is_plain(last) and last["role"] == message["role"]:
                text = f"{last['content']} {message['content']}".strip()
                joined[-1] = {**message, "content": text}
            else:
                joined.append(message.copy())
        return joined

    def _chars(self) -> int:
        calls = (call for message in self._messages for call in message.get("tool_calls", ()))
        texts = (len(message["content"]) + _MESSAGE_CHARS for message in self._messages)
        return sum(texts) + sum(len(str(call.get("function"))) + _MESSAGE_CHARS for call in calls)


def tool_use(calls: list[ToolCall]) -> list[Message]:
    """Return the message that makes these calls, then an unfilled one for each result."""
    declared: list[dict[str, Any]] = []
    for call in calls:
        function = {"name": call.name, "arguments": _valid_json(call)}
        declared.append({"id": call.id, "type": "function", "function": function})
        if call.extra_content and (
            call is calls[0] or call.extra_content != calls[0].extra_content
        ):
            declared[-1]["extra_content"] = call.extra_content
    asking = Message(role="assistant", content="", tool_calls=declared)
    if calls[0].reasoning:
        asking["reasoning_content"] = calls[0].reasoning
    results = [Message(role="tool", content=NO_RESULT_YET, tool_call_id=c.id) for c in calls]
    return [asking, *results]


def _valid_json(call: ToolCall) -> str:
    """Replace arguments that are no JSON object, which make some endpoints refuse the history."""
    with suppress(ValueError, RecursionError):
        if isinstance(json.loads(call.arguments), dict):
            return call.arguments
    return "{}"


def _is_plain(message: Message) -> bool:
    return message["role"] != "tool" and "tool_calls" not in message
