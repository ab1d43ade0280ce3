"""The request fields that tell an agent about its call: `metadata`, and the client's own data."""

import json
from typing import Annotated

from aiohttp import web
from pydantic import AfterValidator

from .messages import Json

MAX_METADATA_BYTES = 16_384


def _within_limit(metadata: Json) -> Json:
    if len(json.dumps(metadata, ensure_ascii=False).encode()) > MAX_METADATA_BYTES:
        raise ValueError(f"it may have {MAX_METADATA_BYTES} bytes as JSON")
    return metadata


Metadata = Annotated[Json, AfterValidator(_within_limit)]


def query_of(request: web.Request) -> Json:
    return dict(request.query.items())
