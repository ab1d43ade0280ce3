"""What every dialect's events have in common."""

import json
import secrets
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]
Transmit = Callable[[Json], None]

MAX_UNSENT_BYTES = 1_000_000  # How far behind a client may be with its events.


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def to_json(event: Json) -> str:
    return json.dumps(event, ensure_ascii=False, separators=(",", ":"))
