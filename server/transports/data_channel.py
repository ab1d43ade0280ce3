"""Carries a protocol's events on a WebRTC data channel, within bounds in both directions."""

import logging
import time
from collections import deque
from collections.abc import Callable

from aiortc import RTCDataChannel

from ...agent.events import RequestError
from ...media.webrtc.peer import Peer
from ..calls.limits import EVENTS_PER_S, EventRate
from ..http.messages import MAX_UNSENT_BYTES, Json, to_json

log = logging.getLogger(__name__)

MAX_EARLY_EVENTS = 256  # Kept until the data channel opens. A call needs none, so it may never.


class DataChannel:
    """The first data channel that a peer opens. OpenAI's clients name it `oai-events`."""

    def __init__(self, log_id: str, refuse: Callable[[RequestError], None]) -> None:
        self.on_message: Callable[[str | bytes], object] | None = None
        self.on_reopen: Callable[[], object] | None = None
        self._log_id, self._refuse, self._was_open = log_id, refuse, False
        self._rate, self._refused_at = EventRate(), 0.0
        self._channel: RTCDataChannel | None = None
        self._early: deque[str] = deque()
        self._dropping = False

    def attach(self, peer: Peer) -> None:
        self._channel = None
        peer.connection.on("datachannel", self._opened)

    def send(self, event: Json) -> None:
        if not self._channel:
            if len(self._early) < MAX_EARLY_EVENTS:
                self._early.append(to_json(event))
        elif self._channel.bufferedAmount > MAX_UNSENT_BYTES:
            if not self._dropping:
                log.warning("Call %s is not reading its events: dropping some", self._log_id)
            self._dropping = True
        elif self._channel.readyState == "open":
            self._channel.send(to_json(event))

    def _received(self, message: str | bytes) -> None:
        # A data channel has no backpressure, so events beyond the rate are refused.
        if not self._rate.wait_s:
            self._rate.count(len(message))
            if self.on_message:
                self.on_message(message)
        elif (now := time.monotonic()) > self._refused_at + 1:
            self._refused_at, limit = now, f"Events beyond {EVENTS_PER_S} a second are dropped."
            self._refuse(RequestError("rate_limit_exceeded", limit))

    def _opened(self, channel: RTCDataChannel) -> None:
        if self._channel and self._channel.readyState == "open":
            return
        self._channel = channel
        channel.on("message", self._received)
        while self._early:
            channel.send(self._early.popleft())
        if self._was_open and self.on_reopen:
            self.on_reopen()
        self._was_open = True
