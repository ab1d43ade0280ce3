"""The history of a call, as the language model will read it."""

import json
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ..llm.protocol import Message, Role, ToolCall
from ..runtime.endpoint import well_formed
from ..tts.text.scripts import language_of

_MESSAGES = TypeAdapter(list[Message])
_MESSAGE_CHARS = 20  # What the markers around a message cost.
NEW_CALL, NEW_CALL_ZH = "That call ended. A new one begins.", "上一次通话已结束，新的通话开始。"
NO_RESULT_YET = "Still running."
MAX_WHOLE_CHARS = 1_000_000  # Of the messages that the model has forgotten and the agent has not.


class History:
    """Holds the messages. Others may refer to one, but change it only through these methods."""

    def __init__(self, max_chars: int, earlier: Sequence[Message] = ()) -> None:
        self.max_chars = max_chars
        self._forgotten, self._forgotten_chars = deque[Message](), 0
        # The system messages that come first belong to the instructions, and are never forgotten.
        self._notes = list(takewhile(lambda message: message["role"] == "system", earlier))
        earlier = earlier[len(self._notes) :]
        # A long past is split at once, since `trim` takes time for each message that it forgets.
        start, chars = len(earlier), 0
        while start and chars <= 2 * max_chars:
            start -= 1
            chars += _chars_of(earlier[start])
        self._forget(earlier[:start])
        self._messages = [message.copy() for message in earlier[start:]]
        # Without this, the last call's last words would read as the start of this one's first.
        is_chinese = bool(earlier) and language_of(earlier[-1]["content"]) == "zh"
        self._new_call = _said("system", NEW_CALL_ZH if is_chinese else NEW_CALL, None)
        self._messages += [self._new_call] if earlier else []
        self.trim()

    def add(self, role: Role, text: str, speaker: str | None = None) -> Message:
        """Append a message. Its text may be set later, as a reply's is once it has played."""
        self._messages.append(message := _said(role, text, speaker))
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
        if any(message is gone for message in self._forgotten for gone in messages):
            kept = [m for m in self._forgotten if not any(m is gone for gone in messages)]
            self._forgotten, self._forgotten_chars = deque(), 0
            self._forget(kept)

    def trim(self, slack: int = 1) -> None:
        """Forget the oldest two thirds once the history is over `slack` times its limit.

        Any change to the prompt's start empties the model's cache, so much goes at once.
        """
        if self._chars() <= slack * self.max_chars:
            return
        # The newest question stays, and the oldest message left is never an answer without one.
        turns = [i for i, m in enumerate(self._messages) if m["role"] == "user" and m["content"]]
        for _ in range(turns[-1] if turns else 0):
            if self._chars() <= self.max_chars // 3 and self._messages[0]["role"] == "user":
                return
            self._forget([self._messages.pop(0)])
        if self._chars() > 2 * self.max_chars:  # Of what followed it, the oldest must go too.
            while self._chars() > self.max_chars and self._forget_reply(at=int(bool(turns))):
                pass

    def _forget_reply(self, at: int) -> bool:
        """Forget a reply with its tools' results. Return False, and keep it, if it is the last."""
        later = range(at + 1, len(self._messages))
        end = next((i for i in later if self._messages[i]["role"] != "tool"), at)
        self._forget(self._messages[at:end])
        del self._messages[at:end]
        return end > at

    def _forget(self, messages: Sequence[Message]) -> None:
        self._forgotten += messages
        self._forgotten_chars += sum(map(_chars_of, messages))
        while self._forgotten and self._forgotten_chars > MAX_WHOLE_CHARS:
            self._forgotten_chars -= _chars_of(self._forgotten.popleft())

    def holds(self, message: Message) -> bool:
        return any(one is message for one in self._messages)

    def messages(self, then_user: str = "", speaker: str | None = None) -> list[Message]:
        """Return a copy of what the model remembers, with `then_user` as a further turn."""
        return _joined([*self._notes, *self._messages, _said("user", then_user, speaker)])

    def whole(self) -> list[Message]:
        """Return the earlier messages as they were given, and then this call's."""
        kept = [*self._forgotten, *self._messages]
        at = next((i for i, message in enumerate(kept) if message is self._new_call), -1)
        return [*self._notes, *kept[: max(at, 0)], *_joined(kept[at + 1 :])]

    def _chars(self) -> int:
        return sum(map(_chars_of, self._messages))


def checked_history(messages: Sequence[Mapping[str, Any]]) -> list[Message]:
    """Return a copy of an agent's earlier messages. Raises TypeError."""
    try:
        # OpenAI's API has no content beside tool calls.
        filled = [{**one, "content": one.get("content") or ""} for one in messages]
        checked = _MESSAGES.validate_python(filled)
        for message in checked:
            message["content"] = well_formed(message["content"])
            for call in message.get("tool_calls", ()):
                _ = call["id"], call["function"]["name"], call["function"]["arguments"]
    except (ValidationError, TypeError, AttributeError, KeyError):
        example = '[{"role": "user", "content": "Hello."}]'
        raise TypeError(f"history is a list of chat messages, such as {example}.") from None
    return checked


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


def _said(role: Role, text: str, speaker: str | None) -> Message:
    message = Message(role=role, content=text)
    return {**message, "name": speaker} if speaker else message


def _joined(messages: Iterable[Message]) -> list[Message]:
    """Return a copy without empty messages, in which neighbours from one speaker are joined."""
    joined: list[Message] = []
    for message in messages:
        last = joined[-1] if joined else None
        if message["role"] == "tool" and not last:  # Its call has been forgotten.
            continue
        if _is_plain(message) and not message["content"]:
            continue
        if last and _is_plain(last) and _speaker_of(last) == _speaker_of(message):
            text = f"{last['content']} {message['content']}".strip()
            joined[-1] = {**message, "content": text}
        else:
            joined.append(message.copy())
    return joined


def _speaker_of(message: Message) -> tuple[str, str | None]:
    return message["role"], message.get("name")


def _chars_of(message: Message) -> int:
    calls = (len(str(call.get("function"))) for call in message.get("tool_calls", ()))
    return sum(chars + _MESSAGE_CHARS for chars in (len(message["content"]), *calls))
