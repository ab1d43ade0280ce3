"""Reads Janus's messages. Their shape is checked here, so any later error is our own."""

from pydantic import BaseModel, TypeAdapter, ValidationError

from ..http.messages import Json
from .bridge import SfuError

_UNAUTHORIZED = (403, 405)


class _PluginData(BaseModel):
    data: Json = {}


class _Message(BaseModel, extra="allow"):
    janus: str
    transaction: str = ""
    sender: int = 0
    data: Json = {}
    error: Json = {}
    jsep: Json = {}
    candidate: Json = {}
    plugindata: _PluginData = _PluginData()


_MESSAGES = TypeAdapter(list[_Message] | _Message)


def parse_messages(received: str | bytes) -> list[Json]:
    """Return the one message or the several in `received`, each with all fields of `_Message`."""
    try:
        parsed = _MESSAGES.validate_json(received)
    except ValidationError:
        raise not_janus() from None
    return [message.model_dump() for message in (parsed if isinstance(parsed, list) else [parsed])]


def not_janus() -> SfuError:
    return SfuError("sfu_refused", "the answer is not Janus's. Check the URL.")


def checked(message: Json) -> Json:
    """Return the message, or raise the error that it reports."""
    if message["janus"] != "error":
        return message
    if message["error"].get("code") in _UNAUTHORIZED:
        raise SfuError("sfu_unauthorized", "Janus refused the token or the API secret.")
    raise SfuError("sfu_refused", f"Janus says {message['error'].get('reason')!r:.200}.")


def created_id(message: Json) -> int:
    """Return the id of the session or the handle that has been made."""
    if not isinstance(made := message["data"].get("id"), int):
        raise not_janus()
    return made


def plugin_data(message: Json) -> Json:
    return message["plugindata"]["data"]
