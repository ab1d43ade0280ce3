"""Seals into a call's id which process holds the call, and reads that back from a request."""

from typing import NamedTuple

from aiohttp import web

from ..auth.sealing import Sealer
from ..calls.lookup import call_id_of

_CALL_PREFIX = "rtc_"


class CallLocation(NamedTuple):
    replica: str
    """The replica's URL, which is empty for a server that has no replicas."""
    worker: int = 0


class CallRouter:
    def __init__(self, sealer: Sealer, here: CallLocation) -> None:
        self.sealer, self.here = sealer, here

    def new_call_id(self) -> str:
        # It starts with the nonce, so the part of it that is logged is random.
        location = f"{self.here.worker} {self.here.replica}"
        return _CALL_PREFIX + self.sealer.seal(b"call", location.encode()).hex()

    async def locate(self, request: web.Request) -> CallLocation | None:
        """Return where the call is that the request names, if it names a valid one."""
        if not (call_id := await call_id_of(request)):
            return None
        try:
            sealed = bytes.fromhex(call_id.removeprefix(_CALL_PREFIX))
            worker, _, replica = self.sealer.unseal(b"call", sealed).decode().partition(" ")
        except ValueError:
            return None
        return CallLocation(replica, int(worker))
