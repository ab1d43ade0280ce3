"""The HTTP side of a Ray Serve replica. It needs the extra `ray`."""

import asyncio
from abc import ABC, abstractmethod
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response

BODY_TIMEOUT_S = 10.0

Model = TypeVar("Model", bound=BaseModel)


class ReplicaError(Exception):
    """A request is refused with a message and a status. Serve would log any other exception."""


class Replica(ABC):
    async def __call__(self, request: Request) -> Response:
        try:
            if request.method != "POST":
                raise ReplicaError("Use POST.", 405)
            return await self.answer(request.url.path.rpartition("/")[2], request)
        except ReplicaError as error:
            return PlainTextResponse(*error.args)

    @abstractmethod
    async def answer(self, route: str, request: Request) -> Response: ...


async def read_body(request: Request, max_bytes: int) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_TIMEOUT_S):
            async for block in request.stream():
                body += block
                if len(body) > max_bytes:
                    raise ReplicaError(f"The body may have {max_bytes} bytes at most.", 413)
    except TimeoutError:
        raise ReplicaError(f"The body took more than {BODY_TIMEOUT_S:g} s.", 408) from None
    except ClientDisconnect:
        raise ReplicaError("The body was cut short.", 400) from None
    return bytes(body)


def validated(model: type[Model], given: bytes | dict[str, str]) -> Model:
    try:
        if isinstance(given, bytes):
            return model.model_validate_json(given)
        return model.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise ReplicaError(f"{(*first['loc'], 'body')[0]}: {first['msg']}", 400) from None
