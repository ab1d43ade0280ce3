"""The history of a call, as the language model will read it."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ..languages.known import language_of
from ..llm.prompt import chars_of
from ..llm.protocol import Message, Role, ToolCall
from ..runtime.endpoint import well_formed
from .tools.arguments import are_well_formed

_MESSAGES = TypeAdapter(list[Message])
NO_RESULT_YET = "Still running."
MAX_WHOLE_CHARS = 1_000_000  # Of the messages that the model has forgotten and the agent has not.


class _Run:
    """Messages in order, with their size. Adding the last or removing any takes constant time."""

    def __init__(self) -> None:
        self._sized = OrderedDict[int, tuple[Message, int]]()
        self.chars = 0

    def __iter__(self) -> Iterator[Message]:
        return (message for message, _ in self._sized.values())

    def __reversed__(self) -> Iterator[Message]:
        return (message for message, _ in reversed(self._sized.values()))

    def __contains__(self, message: Message | None) -> bool:
        return id(message) in self._sized

    def put(self, messages: Iterable[Message]) -> None:
        """Append the messages. One that is here already keeps its place, and is measured again."""
        for message in messages:
            _, before = self._sized.get(id(message), (None, 0))
            self._sized[id(message)] = message, (size := chars_of(message))
            self.chars += size - before

    def remove(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self.chars -= self._sized.pop(id(message), (None, 0))[1]

    def after(self, message: Message | None) -> list[Message]:
        """Return what follows the message, or all if it is not here."""
        return list(takewhile(lambda one: one is not message, reversed(self)))[::-1]

    def put_before(self, last: list[Message], messages: list[Message]) -> None:
        """Insert `messages` before `last`, which are the last ones here."""
        self.put(messages)
        for message in last:
            self._sized.move_to_end(id(message))


class History:
    """Holds the messages. Others may refer to one, but change it only through these methods."""

    def __init__(self, max_chars: int, earlier: Sequence[Message] = ()) -> None:
        self.max_chars = max_chars
        self._messages, self._forgotten = _Run(), _Run()
        # The system messages that come first belong to the instructions, and are never forgotten.
        self._notes = list(takewhile(lambda message: message["role"] == "system", earlier))
        earlier = earlier[len(self._notes) :]
        self._messages.put(message.copy() for message in earlier)
        # Without this, the last call's last words would read as the start of this one's first.
        language = language_of(earlier[-1]["content"] if earlier else "")
        self._new_call = _said("system", language.notes.new_call, None)
        self._messages.put([self._new_call] if earlier else [])
        self.trim()

    def add(self, role: Role, text: str, speaker: str | None = None) -> Message:
        """Append a message. Its text may be set later, as a reply's is once it has played."""
        self.place_last([message := _said(role, text, speaker)])
        return message

    def add_before(self, reply: Message, messages: list[Message]) -> None:
        """Insert tool calls and their results before the reply that they lead to."""
        last = [reply, *self._messages.after(reply)] if self.holds(reply) else []
        self._messages.put_before(last, messages)

    def place(self, messages: list[Message], after: Message | None) -> None:
        """Put or move `messages` after a message, or to the start if that is None or forgotten."""
        self._take_out(messages)
        self._messages.put_before(self._messages.after(after), messages)

    def place_last(self, messages: list[Message]) -> None:
        self._take_out(messages)
        self._messages.put(messages)
        self.trim(slack=2)

    def set_text(self, message: Message, text: str) -> None:
        message["content"] = text
        for run in (self._messages, self._forgotten):
            run.put([message] if message in run else [])

    def delete(self, messages: list[Message]) -> None:
        self._take_out(messages)
        for message in messages:  # It may also be part of an agent's next `turn.text`.
            message["content"] = ""

    def trim(self, slack: int = 1) -> None:
        """Forget the oldest two thirds once the history is over `slack` times its limit.

        Any change to the prompt's start empties the model's cache, so much goes at once.
        """
        kept = self._messages
        if kept.chars <= slack * self.max_chars:
            return
        # The newest question stays, and the oldest message left is never an answer without one.
        question = next((m for m in reversed(kept) if m["role"] == "user" and m["content"]), None)
        for message in list(takewhile(lambda one: one is not question, kept)) if question else ():
            if kept.chars <= self.max_chars // 3 and message["role"] == "user":
                return
            self._forget(message)
        if kept.chars > 2 * self.max_chars:  # Of what followed it, all but the last may go too.
            later = kept.after(question)
            self._forgotten.put([question] if question else [])  # This keeps its place in `whole`.
            last = next((m for m in reversed(later) if m["role"] != "tool"), None)
            for message in takewhile(lambda one: one is not last, later):
                if kept.chars <= self.max_chars and message["role"] != "tool":
                    return
                self._forget(message)

    def holds(self, message: Message) -> bool:
        return message in self._messages

    def messages(
        self, then_user: str = "", speaker: str | None = None, without: Sequence[Message] = ()
    ) -> list[Message]:
        """Return a copy of what the model remembers, with `then_user` as a further turn."""
        left_out = set(map(id, without))
        kept = (one for one in self._messages if id(one) not in left_out)
        return _joined([*self._notes, *kept, _said("user", then_user, speaker)])

    def whole(self) -> list[Message]:
        """Return the earlier messages as they were given, and then this call's."""
        kept = [*self._forgotten, *(one for one in self._messages if one not in self._forgotten)]
        at = next((i for i, message in enumerate(kept) if message is self._new_call), -1)
        return [*self._notes, *kept[: max(at, 0)], *_joined(kept[at + 1 :])]

    def _take_out(self, messages: list[Message]) -> None:
        self._messages.remove(messages)
        self._forgotten.remove(messages)

    def _forget(self, message: Message) -> None:
        self._messages.remove([message])
        self._forgotten.put([message])
        while self._forgotten.chars > MAX_WHOLE_CHARS:
            self._forgotten.remove([next(iter(self._forgotten))])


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
        # Some endpoints refuse a history whose arguments are no JSON object.
        is_valid = call.arguments.strip() and are_well_formed(call.arguments)
        function = {"name": call.name, "arguments": call.arguments if is_valid else "{}"}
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


def _is_plain(message: Message) -> bool:
    return message["role"] != "tool" and "tool_calls" not in message


def _said(role: Role, text: str, speaker: str | None) -> Message:
    message = Message(role=role, content=text)
    return {**message, "name": speaker} if speaker else message


def _joined(messages: Iterable[Message]) -> list[Message]:
    """Return a copy without empty messages, in which neighbours from one speaker are joined."""
    runs: list[list[Message]] = []
    for message in messages:
        last = runs[-1][-1] if runs else None
        if message["role"] == "tool" and not last:  # Its call has been forgotten.
            continue
        if _is_plain(message) and not message["content"]:
            continue
        if last and _is_plain(last) and _speaker_of(last) == _speaker_of(message):
            runs[-1].append(message)
        else:
            runs.append([message])
    return [
        {**run[-1], "content": " ".join(m["content"] for m in run if m["content"])} for run in runs
    ]


def _speaker_of(message: Message) -> tuple[str, str | None]:
    return message["role"], message.get("name")
