"""What the JSON messages and WebSockets of all protocols have in common."""

import json
import secrets
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]
Transmit = Callable[[Json], None]

MAX_UNSENT_BYTES = 1_000_000  # How far behind a client may be with its events.
MAX_SOCKET_MESSAGE_BYTES = 16 * 2**20  # No protocol takes a larger one.
SEND_TIMEOUT_S = 300.0  # A player may be paused for a while, but not hold its slot for good.
# A browser sends its key as a subprotocol, and then needs one of its offers to be accepted.
LEFT_OUT_HEADER = "Voxline-Left-Out"
SUBPROTOCOLS = ["realtime"]


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def to_json(event: Json) -> str:
    return json.dumps(event, ensure_ascii=False, separators=(",", ":"))
