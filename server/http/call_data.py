"""The request fields that describe a new call: `metadata`, and what its client says and asks."""

import json
from typing import Annotated

from aiohttp import web
from pydantic import AfterValidator

from .messages import Json

MAX_METADATA_BYTES = 16_384
TRUSTED_CHANNEL = "Voxline-Trusted-Channel"
"""With this header, a key's holder says that the call's data channel is their own."""
_ADDITIONS = "voxline_events"


def _within_limit(metadata: Json) -> Json:
    if len(json.dumps(metadata, ensure_ascii=False).encode()) > MAX_METADATA_BYTES:
        raise ValueError(f"it may have {MAX_METADATA_BYTES} bytes as JSON")
    return metadata


Metadata = Annotated[Json, AfterValidator(_within_limit)]


def query_of(request: web.Request) -> Json:
    return {name: value for name, value in request.query.items() if name != _ADDITIONS}


def asks_for_additions(request: web.Request) -> bool:
    return request.query.get(_ADDITIONS) == "true" or TRUSTED_CHANNEL in request.headers
