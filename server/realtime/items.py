"""The conversation as a client sees and edits it: items, each tied to its part of the history."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ...agent.config import MAX_TEXT_CHARS
from ...agent.conversation import Conversation
from ...agent.events import RequestError, ToolEnded, ToolStarted
from ...agent.history import NO_RESULT_YET, tool_use
from ...llm.protocol import Message, ToolCall, new_call_id
from ..http.messages import Json, new_id
from .params import CallItem, MessageItem, OutputItem

MAX_ITEMS = 512  # Older ones can no longer be named. The history has a bound of its own.


@dataclass(eq=False)
class Item:
    id: str
    type: str
    fields: Json
    status: str = "completed"
    messages: list[Message] = field(default_factory=list)
    """Its messages in the history. A function's call and its output share theirs."""
    words: list[tuple[int, int]] | None = None
    """For the agent's speech: when each word begins, in ms, and where in the text it ends."""
    text: str = ""
    last_word_ms: int = 0
    """When the last word that was sent begins. Truncation leaves it as it is."""

    @property
    def json(self) -> Json:
        head = {"id": self.id, "object": "realtime.item", "type": self.type}
        return {**head, "status": self.status, **self.fields}

    def truncate(self, heard_ms: float) -> str:
        """Keep the words and cues that had begun by then, and return their text."""
        self.words = [(at_ms, end) for at_ms, end in self.words or () if at_ms < heard_ms]
        text = self.text[: max((end for _, end in self.words), default=0)].strip()
        self.fields["content"] = [{"type": "output_audio", "transcript": text}]
        return text


def call_item(call: ToolCall, call_id: str | None = None, item_id: str | None = None) -> Item:
    """Return a function's call. The client and the model each know it by an id of their own.

    Endpoints repeat their ids, which OpenAI's clients refuse, and Mistral refuses a client's.
    """
    fields = {"call_id": call_id or new_id("call"), "name": call.name, "arguments": call.arguments}
    return Item(item_id or new_id("item"), "function_call", fields, messages=tool_use([call]))


class Items:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation, self._history = conversation, conversation.history
        self._items: list[Item] = []

    def find(self, item_id: str) -> Item | None:
        return next((item for item in reversed(self._items) if item.id == item_id), None)

    def get(self, item_id: str) -> Item:
        if not (item := self.find(item_id)):
            raise RequestError("item_not_found", f"There is no item {item_id!r}.")
        return item

    def newest_first(self) -> Iterator[Item]:
        return reversed(self._items)

    def holding(self, message: Message) -> Item | None:
        return next((one for one in self._items if any(m is message for m in one.messages)), None)

    def before(self, item: Item) -> str | None:
        at = self._items.index(item) if item in self._items else 0
        return self._items[at - 1].id if at else None

    def append(self, item: Item) -> Item:
        if item.type == "function_call":
            self._history.place_last(item.messages)
        if item.type == "function_call" and item.status == "in_progress":  # The model made it.
            call = (item.fields[name] for name in ("call_id", "name", "arguments"))
            self._conversation.dialogue.client_calls.began(item.fields["call_id"])
            self._conversation.emit(ToolStarted(*call))
        self._items = [*self._items, item][-MAX_ITEMS:]
        return item

    def create(self, new: MessageItem | CallItem | OutputItem, after: str | None) -> Item:
        """Add a client's item last, `after` another, or after "root". Raises RequestError."""
        item_id = new.id or new_id("item")
        if self.find(item_id):
            raise RequestError("duplicate_item", f"There is an item {item_id!r} already.")
        previous = None if after in (None, "root") else self.get(after or "")
        if isinstance(new, MessageItem):
            item = self._message(item_id, new)
        elif isinstance(new, CallItem):
            call = ToolCall(new_call_id(), new.name, new.arguments)
            item = call_item(call, new.call_id, item_id)
        else:
            item = self._output(item_id, new)
        self.append(item)
        if after is not None:
            self._move(item, previous)
        return item

    def delete(self, item: Item) -> None:
        if item.status == "in_progress":
            raise RequestError("item_in_progress", "Cancel the item's response first.")
        self._items.remove(item)
        if item.type == "function_call_output":
            self._history.set_text(item.messages[-1], NO_RESULT_YET)
        else:
            self._history.delete(item.messages)

    def _message(self, item_id: str, new: MessageItem) -> Item:
        if any(part.audio and not part.transcript for part in new.content):
            advice = "An item can't carry audio: send it as the caller's, or give its transcript."
            raise RequestError("unsupported_parameter", advice)
        texts = [part.text or part.transcript or "" for part in new.content]
        message = self._conversation.controls.add_message(new.role, " ".join(texts).strip())
        side = "output" if new.role == "assistant" else "input"
        content = [
            {"type": f"{side}_audio", "transcript": text}
            if part.type.endswith("audio") and new.role != "system"
            else {"type": f"{side}_text", "text": text}
            for part, text in zip(new.content, texts, strict=True)
        ]
        return Item(item_id, "message", {"role": new.role, "content": content}, messages=[message])

    def _output(self, item_id: str, new: OutputItem) -> Item:
        calls = (item for item in reversed(self._items) if item.type == "function_call")
        if not (call := next((c for c in calls if c.fields["call_id"] == new.call_id), None)):
            raise RequestError("unknown_call_id", f"No function call has the id {new.call_id!r}.")
        output = new.output[:MAX_TEXT_CHARS]
        self._history.set_text(call.messages[-1], output)
        self._conversation.dialogue.client_calls.ended(new.call_id)
        self._conversation.emit(ToolEnded(new.call_id, output))
        # However late it comes, the model reads it last.
        self._history.place_last(call.messages)
        fields = {"call_id": new.call_id, "output": output}
        return Item(item_id, "function_call_output", fields, messages=call.messages)

    def _move(self, item: Item, previous: Item | None) -> None:
        self._items.remove(item)
        at = self._items.index(previous) + 1 if previous in self._items and previous else 0
        last = (one.messages[-1] for one in reversed(self._items[:at]) if one.messages)
        earlier = filter(self._history.holds, last)
        if item.type != "function_call_output":
            self._history.place(item.messages, after=next(earlier, None))
        self._items.insert(at, item)
