"""Reads a request's body, within bounds."""

import asyncio
from collections.abc import Awaitable
from typing import Literal, TypeVar

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from pydantic import BaseModel, ValidationError

from .errors import HttpError, explained

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)

MAX_BODY_BYTES = 128 * 1024
BODY_TIMEOUT_S = 10.0


class Offer(BaseModel):
    sdp: str
    type: Literal["offer"]


async def bytes_of(request: web.Request) -> bytes:
    return await _in_time(request.read())


async def text_of(request: web.Request) -> str:
    async def read() -> str:
        return (await request.read()).decode("utf-8-sig")

    return await _in_time(read())


async def typed_text_of(request: web.Request, content_type: str) -> str:
    if request.content_type != content_type:
        raise HttpError(415, "unsupported_media_type", f"Send {content_type}.")
    return await text_of(request)


async def form_of(request: web.Request) -> dict[str, str]:
    def text(value: str | bytes | bytearray | web.FileField) -> str:
        value = value.file.read() if isinstance(value, web.FileField) else value
        return value if isinstance(value, str) else value.decode()

    async def read() -> dict[str, str]:
        return {name: text(value) for name, value in (await request.post()).items()}

    return await _in_time(read())


async def json_of(request: web.Request, shape: type[Model], code: str = "invalid_request") -> Model:
    return parsed(await text_of(request), shape, code)


def parsed(text: str, shape: type[Model], code: str = "invalid_request") -> Model:
    """Validate JSON text. JSON of the wrong shape gets a 400 with `code`."""
    try:
        return shape.model_validate_json(text)
    except ValidationError as errors:
        error = explained(errors)
    raise HttpError(400, error.code if error.code == "invalid_json" else code, str(error))


async def _in_time(body: Awaitable[T]) -> T:
    try:
        return await asyncio.wait_for(body, BODY_TIMEOUT_S)
    except web.HTTPRequestEntityTooLarge:
        raise HttpError(413, "body_too_large", f"The limit is {MAX_BODY_BYTES} bytes.") from None
    except TimeoutError:
        raise HttpError(408, "request_timeout", "The body did not arrive in time.") from None
    except (ValueError, LookupError, web.RequestPayloadError, HttpProcessingError, ConnectionError):
        raise HttpError(400, "invalid_body", "The body is cut short or badly encoded.") from None
