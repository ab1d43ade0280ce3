"""An SFU's room as a call's transport. The bridge rejoins the room if it is cut off."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import NoReturn, Protocol

from ...media.webrtc.peer import Peer
from ...media.webrtc.sdp import SdpError
from ...runtime.tasks import first_of
from ..calls.activity import Activity
from ..calls.ending import Ending
from ..calls.line import Line, Transport
from ..http.errors import HttpError

log = logging.getLogger(__name__)

REQUEST_TIMEOUT_S = 5.0
LEAVE_TIMEOUT_S, EMPTY_CHECK_S = 1.0, 0.25
REJOIN_FOR_S = 300.0
# A room that is silent this long counts as empty: a mixer or a recorder may be all that is left.
SILENT_ROOM_S = 4 * 3600.0
STABLE_AFTER_S = 10.0  # A shorter stay does not reset the retries, or they might never end.
FIRST_RETRY_S, LONGEST_RETRY_S = 0.25, 4.0


class SfuError(Exception):
    """A room failed. The message is shown after the room's name, and holds no secret."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class RemovedFromRoomError(SfuError):
    """The agent was removed, or the room was closed, so the bridge does not rejoin."""

    def __init__(self, message: str) -> None:
        super().__init__("sfu_refused", message)


def unreachable() -> SfuError:
    return SfuError("sfu_unreachable", "the SFU can't be reached. Is it running?")


def no_media() -> SfuError:
    advice = "no media connection came up. Check that UDP can pass, and --media-address."
    return SfuError("sfu_no_media", advice)


class Room(Protocol):
    name: str
    """Its name in messages."""
    identity: object
    """This is equal for two objects that mean the same room. It may hold a secret."""

    @property
    def is_empty(self) -> bool:
        """Whether the agent is known to be alone there."""
        ...

    async def join_and_stay(self, line: Line, on_joined: Callable[[], None]) -> NoReturn:
        """Join, and carry the call's audio for as long as that works. Raises SfuError."""
        ...


async def stay_connected(peer: Peer, on_connected: Callable[[], None]) -> NoReturn:
    if not await peer.wait_connected():
        raise no_media()
    on_connected()
    raise SfuError("sfu_no_media", f"the media connection ended ({await peer.wait_ended()}).")


class Bridge(Transport):
    def __init__(
        self, line: Line, room: Room, activity: Activity, leave_empty_s: float | None = None
    ) -> None:
        """The agent leaves once it has been alone in the room for `leave_empty_s`."""
        self._line, self.room = line, room
        self._activity, self._leave_empty_s = activity, leave_empty_s
        self._has_joined = asyncio.Event()
        self.is_joined, self._joined_at = False, 0.0
        self.failure: HttpError | None = None
        """Why it could not join, or gave up."""

    async def run(self) -> Ending:
        try:
            if self._leave_empty_s is None:
                return await self._stay()
            return await first_of(self._stay(), self._wait_until_empty(self._leave_empty_s))
        except Exception:
            message = f"{self.room.name}: a fault in Voxline ended the call. See the server's log."
            self.failure = HttpError(500, "internal_error", message)
            raise

    async def wait_joined(self) -> None:
        """Wait until the agent is first in the room. Raises HttpError."""
        await first_of(self._has_joined.wait(), self._line.wait_ending())
        if self.failure:
            raise self.failure
        self._line.check_open()

    def _joined(self) -> None:
        log.info("Call %s is in %s", self._line.log_id, self.room.name)
        self.is_joined, self._joined_at = True, time.monotonic()
        self._has_joined.set()

    async def _wait_until_empty(self, after_s: float) -> Ending:
        occupied_at = time.monotonic()
        while True:
            await asyncio.sleep(EMPTY_CHECK_S)
            is_silent = time.monotonic() > self._activity.last_at + SILENT_ROOM_S
            if not (self.is_joined and (self.room.is_empty or is_silent)):
                occupied_at = time.monotonic()
            elif time.monotonic() > occupied_at + after_s:
                return Ending("room_empty", f"{self.room.name} is empty")

    async def _stay(self) -> Ending:
        give_up_at, wait_s = 0.0, FIRST_RETRY_S
        while True:
            try:
                await self.room.join_and_stay(self._line, self._joined)
            except SdpError as error:
                problem = f"{self.room.name}: {error} Does the room take Opus?"
                code = "sfu_no_media"
            except SfuError as error:
                code, problem = error.code, f"{self.room.name}: {error}"
                if isinstance(error, RemovedFromRoomError):
                    return Ending("hung_up_by_request", problem)
            if self.is_joined:
                log.warning("Call %s will rejoin %s", self._line.log_id, problem)
                if not give_up_at or time.monotonic() - self._joined_at > STABLE_AFTER_S:
                    give_up_at, wait_s = time.monotonic() + REJOIN_FOR_S, FIRST_RETRY_S
                self.is_joined = False
            # Even a missing room is tried again: after a restart, its application has to make it.
            if time.monotonic() > give_up_at:
                self.failure = HttpError(404 if code == "no_such_room" else 502, code, problem)
                return Ending("connection_lost" if give_up_at else "failed", problem)
            await asyncio.sleep(wait_s)
            wait_s = min(2 * wait_s, LONGEST_RETRY_S)
