"""Parses and validates the events that a client may send."""

from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from ...agent.events import RequestError
from ..http.messages import MAX_SOCKET_MESSAGE_BYTES
from .params import Id, NewItem, OutputItem, Params, ResponseParams, SessionParams

MAX_EVENT_BYTES = 65_536  # What the answer's SDP announces.
MAX_APPEND_BYTES = MAX_SOCKET_MESSAGE_BYTES // 2  # It holds the longest turn, in base64.


class _Event(Params):
    event_id: Id | None = None


class SessionUpdate(_Event):
    type: Literal["session.update"]
    session: SessionParams


class Append(_Event):
    type: Literal["input_audio_buffer.append"]
    audio: str


class ItemCreate(_Event):
    type: Literal["conversation.item.create"]
    item: NewItem
    previous_item_id: Id | None = None


class ItemCommand(_Event):
    type: Literal["conversation.item.retrieve", "conversation.item.delete"]
    item_id: Id


class Truncate(_Event):
    type: Literal["conversation.item.truncate"]
    item_id: Id
    content_index: Literal[0] = 0
    audio_end_ms: Annotated[float, Field(ge=0, allow_inf_nan=False)]


class ResponseCreate(_Event):
    type: Literal["response.create"]
    response: ResponseParams | None = None


class ResponseCancel(_Event):
    type: Literal["response.cancel"]
    response_id: Id | None = None


class Speak(_Event):
    type: Literal["speech.say", "speech.append"]
    text: str
    interruptible: bool = True


class Stalled(_Event):
    type: Literal["playback.stalled"]
    count: Annotated[int, Field(ge=1, le=1000)] = 1


class AppMessage(_Event):
    type: Literal["app.message"]
    data: Any


class Ping(_Event):
    type: Literal["ping"]


class Command(_Event):
    type: Literal[
        "speech.flush",
        "output_audio_buffer.clear",
        "input_audio_buffer.clear",
        "input_audio_buffer.commit",
    ]


_ItemEvent = ItemCreate | ItemCommand | Truncate
_ResponseEvent = ResponseCreate | ResponseCancel | Speak
_OtherEvent = SessionUpdate | Append | AppMessage | Stalled | Ping | Command
ClientEvent = _ItemEvent | _ResponseEvent | _OtherEvent
_EVENTS: TypeAdapter[ClientEvent] = TypeAdapter(Annotated[ClientEvent, Field(discriminator="type")])


def parse(message: str | bytes) -> ClientEvent:
    size = len(message if isinstance(message, bytes) else message.encode())
    limits = f"An event may have {MAX_EVENT_BYTES} bytes, or {MAX_APPEND_BYTES} if it is audio."
    if size > MAX_APPEND_BYTES:
        raise RequestError("event_too_large", limits)
    event = _validated(message)
    is_output = isinstance(event, ItemCreate) and isinstance(event.item, OutputItem)
    if size > MAX_EVENT_BYTES and not (isinstance(event, Append) or is_output):
        raise RequestError("event_too_large", limits)
    return event


def _validated(message: str | bytes) -> ClientEvent:
    try:
        return _EVENTS.validate_json(message)
    except ValidationError as errors:
        error = errors.errors()[0]
    context = error.get("ctx", {})
    match error["type"]:
        case "json_invalid":
            raise RequestError("invalid_json", f"The event is not JSON: {context['error']}.")
        case "union_tag_invalid":
            raise RequestError(
                "unknown_event",
                f"Unknown event type {context['tag']!r:.80}. Known: {context['expected_tags']}.",
            )
        case _ if not error["loc"]:
            raise RequestError("invalid_event", "An event is a JSON object with a 'type'.")
    kind, *path = error["loc"]
    raise RequestError(
        "invalid_event", f"{kind}: {'.'.join(map(str, path)):.200}: {error['msg']:.300}."
    )


def uses_addition(event: ClientEvent) -> bool:
    """Tell whether only a client that knows Voxline would send the event."""
    match event:
        case SessionUpdate(session=params) | ResponseCreate(response=ResponseParams() as params):
            return bool(params.audio.output.visemes)
    return isinstance(event, Speak | AppMessage | Stalled | Ping)


def event_id_of(message: str | bytes) -> str | None:
    """Return the id that an error should point at, even when the rest of the event is wrong."""
    try:
        return _Event.model_validate_json(message[:MAX_EVENT_BYTES]).event_id
    except ValidationError:
        return None
