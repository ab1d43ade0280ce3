"""Keeps a locked agent's instructions, tools, history and patience from the caller's own client."""

from collections import deque
from collections.abc import Iterable
from typing import TypeVar

from ...agent.conversation import Conversation
from ...agent.events import RequestError
from ..http.messages import Json
from . import incoming
from .items import MAX_ITEMS, Item, Items
from .params import MessageItem, OutputItem, Params, ResponseParams, SessionParams
from .settings import PATIENCE_FIELDS, patience_of

P = TypeVar("P", SessionParams, ResponseParams)

PLAYER_LAG_MS = 1000  # A client's player may be this far behind what has been sent.


def locked(what: str) -> RequestError:
    return RequestError("locked", f"The agent is locked, so a client can't {what}.")


class Lock:
    """A client may send only the events that are listed here, so a new kind starts out refused."""

    def __init__(self, conversation: Conversation, items: Items) -> None:
        self._conversation, self._items = conversation, items
        self.client_tools = set[str]()
        """The names of the tools that the caller's client runs, rather than a sideband."""
        self._client_calls = deque[str](maxlen=MAX_ITEMS)
        self._unanswered = deque[str](maxlen=MAX_ITEMS)

    @property
    def is_on(self) -> bool:
        return self._conversation.agent.is_locked

    @property
    def allows_tools(self) -> bool:
        return not self.is_on or self._conversation.agent.spec.client_tools

    def allowed(
        self, event: incoming.ClientEvent, is_player: bool
    ) -> tuple[incoming.ClientEvent, RequestError | None]:
        """Return what may be done of an event, and the error for the rest. Raises RequestError."""
        match event:
            case incoming.SessionUpdate():
                session, error = self.allowed_settings(event.session)
                return event.model_copy(update={"session": session}), error
            case incoming.ResponseCreate():
                response, error = self.allowed_settings(event.response or ResponseParams())
                return event.model_copy(update={"response": response}), error
            case incoming.ItemCreate():
                self._check_new_item(event)
                return event.model_copy(update={"previous_item_id": None}), None
            case incoming.Truncate():
                heard_ms = self._heard_ms(self._items.get(event.item_id), event, is_player)
                return event.model_copy(update={"audio_end_ms": heard_ms}), None
            case incoming.ItemCommand(type="conversation.item.retrieve"):
                if not self._shows(self._items.get(event.item_id).json):
                    raise locked("read that item")
            case incoming.Append() | incoming.Command() | incoming.ResponseCancel():
                pass
            case incoming.AppMessage() | incoming.Ping() | incoming.Stalled():
                pass
            case _:
                raise locked(f"send {event.type}")
        return event, None

    def allowed_settings(self, params: P) -> tuple[P, RequestError | None]:
        """Stock clients send empty instructions and tools unasked, and get no error for those."""
        choice = None if params.tool_choice == "auto" else params.tool_choice
        asked = {"instructions": params.instructions, "tool_choice": choice}
        if not (self.allows_tools and isinstance(params, SessionParams)):
            asked["tools"] = params.tools
        refused, allowed = [name for name, value in asked.items() if value], dict.fromkeys(asked)
        agent = self._conversation.agent
        detection = isinstance(params, SessionParams) and params.audio.input.turn_detection
        if detection and agent.sets_patience:  # Either field would move the other's waits.
            if patience_of(detection, agent.patience) != agent.patience:
                refused += sorted(PATIENCE_FIELDS & detection.model_fields_set)
            allowed["audio"] = _without_patience(params.audio)
        error = locked(f"set {' or '.join(refused)}. The rest was applied") if refused else None
        return params.model_copy(update=allowed), error

    def shown(self, event: Json) -> Json | None:
        """Return what the caller's client may see of a server's event."""
        if not self.is_on:
            return event
        if "session" in event:
            tools = [tool for tool in event["session"]["tools"] if self._is_clients(tool["name"])]
            return event | {"session": without_prompt(event["session"]) | {"tools": tools}}
        if "response" in event:
            output = list(filter(self._shows, event["response"]["output"]))
            return event | {"response": event["response"] | {"output": output}}
        if item := event.get("item"):
            self._note_call(item)
            return event if self._shows(item) else None
        return event if "call_id" not in event or event["call_id"] in self._client_calls else None

    def note_tools(self, names: Iterable[str], are_clients: bool) -> None:
        self.client_tools = set(names) if are_clients else self.client_tools & set(names)

    def _is_clients(self, tool: str) -> bool:
        return self.allows_tools and tool in self.client_tools

    def _note_call(self, item: Json) -> None:
        is_new = item["type"] == "function_call" and item["call_id"] not in self._client_calls
        if is_new and item["status"] == "in_progress" and self._is_clients(item["name"]):
            self._client_calls.append(item["call_id"])
            self._unanswered.append(item["call_id"])

    def _shows(self, item: Json) -> bool:
        if item["type"] == "message":
            return item["role"] != "system"
        return item["call_id"] in self._client_calls

    def _check_new_item(self, event: incoming.ItemCreate) -> None:
        item = event.item
        if isinstance(item, OutputItem):
            if item.call_id not in self._unanswered:
                raise locked("answer a tool that is not its own, or answer one twice")
            self._unanswered.remove(item.call_id)
        elif not (isinstance(item, MessageItem) and item.role == "user"):
            raise locked("add anything but a user's message")
        elif event.previous_item_id is not None:
            shown = (one.id for one in self._items.newest_first() if self._shows(one.json))
            if event.previous_item_id != next(shown, "root"):
                raise locked("add a message anywhere but at the end")

    def _heard_ms(self, item: Item, event: incoming.Truncate, is_player: bool) -> float:
        """Return where to cut. Only the end of a reply that was interrupted can be taken back."""
        is_last = item is next((one for one in self._items.newest_first() if one.text), None)
        is_recent = event.audio_end_ms >= item.last_word_ms - PLAYER_LAG_MS
        if not (item.status == "in_progress" or (is_last and is_player and is_recent)):
            raise locked("take back what it has heard")
        if item.status == "completed" or not is_player:
            return max(event.audio_end_ms, item.last_word_ms + 1)
        return max(event.audio_end_ms, item.last_word_ms - PLAYER_LAG_MS)


def _without_patience(audio: Params) -> Params:
    left_out = {"input": {"turn_detection": PATIENCE_FIELDS}}
    return audio.model_validate(audio.model_dump(exclude_unset=True, exclude=left_out))


def without_prompt(session: Json) -> Json:
    return session | {"instructions": "", "tools": [], "tool_choice": "auto", "locked": True}
