"""A caller on a real WebRTC connection to a server."""

import contextlib
import json
import math
import re
import time
from collections.abc import Sequence
from typing import Any, Self

import aiohttp
import numpy as np
import soxr
from yarl import URL

from ..media.addresses import is_loopback
from ..media.audio import SEND_RATE, Samples
from ..media.webrtc.peer import Peer
from ..media.webrtc.sdp import SdpError
from .base_caller import BaseCaller, CallError

Event = dict[str, Any]

CONNECT_TIMEOUT_S = 10.0
RESPONSE_TIMEOUT_S = 10.0
REPLY_TIMEOUT_S = 120.0
QUIET_S = 1.0  # After this much silence a reply is over.
LOCKED_ADVICE = (
    "The agent is locked, so the probe typed each sentence for it to repeat, and first audio "
    "includes the agent's own time. With VOXLINE_API_KEY set for both, sentences are said as given."
)
_MAX_ANSWER_BYTES = 1_000_000
_SPEECH_API_RATE = 24_000
_BUSY_STATUSES = (429, 503)


class RefusedError(CallError):
    """The server has no room for the call."""


def without_secrets(url: str | URL) -> URL:
    """Make a URL safe to show. Its password, query and fragment could each hold a key."""
    return URL(url).with_user(None).with_query(None).with_fragment(None)


class Caller(BaseCaller):
    """Holds one WebRTC call and collects its events. The call is open inside `async with`."""

    asks_for_trust = False
    """Whether its API key, if it has one, should open a locked agent to it."""

    def __init__(self, url: str, addresses: Sequence[str] = (), key: str = "") -> None:
        """`url` is a server's address, or the full URL of its offer route.

        If it ends in /realtime/calls, only OpenAI Realtime's standard events are sent.
        """
        super().__init__()
        given = URL(url)
        self._url = given.with_path("/offer", keep_query=True) if given.path == "/" else given
        self._is_realtime = given.path.rstrip("/").endswith("/realtime/calls")
        if not addresses and is_loopback(given.host or ""):
            addresses = ["127.0.0.1"]
        self._key = key
        self._peer = Peer(addresses, self.next_frame, self.on_packet, own_clock=True)
        self.channel = self._peer.connection.createDataChannel("oai-events")
        self.channel.on("message", self._on_message)
        self.events: list[Event] = []
        self.connect_s = 0.0
        self.call_id = ""
        self.is_locked = False
        """Whether the agent is locked to this caller, and so says no text on request."""

    async def __aenter__(self) -> Self:
        try:
            began = time.monotonic()
            await self._peer.accept(await self._post(await self._peer.offer()))
            if not await self.until(lambda: self.channel.readyState == "open", CONNECT_TIMEOUT_S):
                raise CallError(
                    "The server answered, but no media connection came up. "
                    "Check that UDP can pass, and --media-address on both sides."
                )
            self.connect_s = time.monotonic() - began
        except BaseException as error:
            await self._peer.close()
            if isinstance(error, SdpError):
                raise CallError(str(error)) from error
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._peer.close()

    def send(self, event: Event) -> float:
        """Send an event, and return the time at which it was sent."""
        if self.channel.readyState != "open":
            raise CallError("The server ended the call.")
        self.channel.send(json.dumps(event))
        return time.monotonic()

    def say(self, text: str) -> float:
        """Ask the server to speak `text`, and return the time of the request."""
        if not (self._is_realtime or self.is_locked):
            return self.send({"type": "speech.say", "text": text})
        return self.send_text(f"Repeat this, and add nothing: {text}")

    def send_text(self, text: str) -> float:
        """Send `text` as the caller's turn, and return the time at which it asked for an answer."""
        content = [{"type": "input_text", "text": text}]
        item = {"type": "message", "role": "user", "content": content}
        self.send({"type": "conversation.item.create", "item": item})
        return self.send({"type": "response.create"})

    def on_event(self, event: Event) -> None:
        self.events.append(event)

    def errors(self) -> list[str]:
        """Return the server's error messages, with the API key redacted."""
        errors = [event["error"] for event in self.events if isinstance(event.get("error"), dict)]
        return [self._without_key(str(error.get("message")))[:500] for error in errors]

    def silence_error(self) -> CallError:
        silent = f"No audio came within {RESPONSE_TIMEOUT_S:g} s of asking for it."
        return CallError(" ".join([silent, *self.errors()[-1:]]))

    def has_ended(self) -> bool:
        return self._peer.connection.connectionState in ("closed", "failed")

    def is_quiet(self, quiet_s: float) -> bool:
        """Return whether the audio is silent and the events show no response in progress."""
        replying = len(self.events_of("response.created")) > len(self.events_of("response.done"))
        return not replying and super().is_quiet(quiet_s)

    def events_of(self, kind: str) -> list[Event]:
        return [event for event in self.events if event.get("type") == kind]

    @property
    def _key_header(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._key}"} if self._key else {}

    async def _post(self, offer: str) -> str:
        timeout = aiohttp.ClientTimeout(total=CONNECT_TIMEOUT_S)
        where = without_secrets(self._url)
        headers = self._key_header
        if self.asks_for_trust:
            headers["Voxline-Trusted-Channel"] = "true"
        headers["Content-Type"] = "application/sdp" if self._is_realtime else "application/json"
        body = offer if self._is_realtime else json.dumps({"sdp": offer, "type": "offer"})
        try:
            async with aiohttp.request(
                "POST", self._url, data=body.encode(), headers=headers, timeout=timeout
            ) as response:
                text = b""
                while block := await response.content.read(_MAX_ANSWER_BYTES - len(text)):
                    text += block
        except TimeoutError:
            raise CallError(f"{where} did not answer in {CONNECT_TIMEOUT_S:g} s.") from None
        except aiohttp.ClientError as error:
            raise CallError(f"Could not reach {where}: {error}") from error
        self.call_id = response.headers.get("Location", "").rpartition("/")[2]
        answer = text.decode(errors="replace")
        if response.ok and answer.startswith("v=0"):
            return answer
        with contextlib.suppress(ValueError, KeyError, TypeError):
            if response.ok:
                return str(json.loads(answer)["sdp"])
        answer = self._without_key(answer)
        problem = f"gave no SDP answer (HTTP {response.status}): {answer[:120]!r}"
        with contextlib.suppress(ValueError, KeyError, TypeError):
            problem = f"refused the call: {json.loads(answer)['error']['message']!r:.500}"
        error_type = RefusedError if response.status in _BUSY_STATUSES else CallError
        raise error_type(f"{where} {problem}")

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text

    def _on_message(self, message: str | bytes) -> None:
        with contextlib.suppress(ValueError):  # Other servers send pings that are not JSON.
            if isinstance(event := json.loads(message), dict):
                self._follow(event)
                self.on_event(event)

    def _follow(self, event: Event) -> None:
        match event:
            case {"type": "session.created" | "session.updated", "session": dict(session)}:
                self.is_locked = session.get("locked") is True
            case {"type": "wait_notice.started"}:
                self.notices.append([time.monotonic(), math.inf])
            case {"type": "wait_notice.stopped"} if self.notices:
                self.notices[-1][1] = time.monotonic()
            case _ if starts_apology(event):
                self.apologized_at = time.monotonic()


class MeasuringCaller(Caller):
    """The probe's own caller, which is the operator's if it has their key."""

    asks_for_trust = True

    async def fetch_speech(self, text: str) -> Samples:
        """Return the text in the server's own voice, from its speech API, at SEND_RATE."""
        root = re.sub(r"/(offer|v1/realtime/calls)/?$", "", self._url.path)
        url, body = (
            self._url.with_path(f"{root}/v1/audio/speech"),
            {"input": text, "response_format": "pcm"},
        )
        options = {"headers": self._key_header, "timeout": aiohttp.ClientTimeout(REPLY_TIMEOUT_S)}
        try:
            async with aiohttp.request(
                "POST", url, json=body, raise_for_status=True, **options
            ) as answer:
                pcm = np.frombuffer(await answer.read(), "<i2") / np.float32(32768)
        except (aiohttp.ClientError, TimeoutError, ValueError):
            raise CallError(
                "The speech API gave no question to ask. Give one with --wav."
            ) from None
        return soxr.resample(pcm, _SPEECH_API_RATE, SEND_RATE)


def starts_apology(event: Event) -> bool:
    match event:
        case {"type": "response.created", "response": {"metadata": {"apology": str()}}}:
            return True
    return False
