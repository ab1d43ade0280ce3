"""Holds calls from Chromium whose packets pass through a lossy relay.

Two calls run at once: the caller talks on one, and the agent on the other.
"""

import asyncio
import base64
import contextlib
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import internet
import numpy as np
from playwright.async_api import Browser, Page, async_playwright

from voxline.media.audio import HEAR_RATE, SEND_RATE, Samples
from voxline.media.files import read_audio
from voxline.probe.measure import Clip

SETTLE_S = 8  # Chromium reports its losses about every five seconds.
TIMEOUT_S = 15
FLAGS = (
    "--allow-loopback-in-peer-connection",
    "--autoplay-policy=no-user-gesture-required",
    "--disable-features=WebRtcHideLocalIpsWithMdns,MediaRouter",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--use-fake-device-for-media-stream",
)
WITHOUT_RED = """
const prefer = RTCRtpTransceiver.prototype.setCodecPreferences;
RTCRtpTransceiver.prototype.setCodecPreferences = function (codecs) {
  prefer.call(this, codecs.filter(({ mimeType }) => mimeType !== "audio/red"));
};"""
THROUGH_RELAY = """
const accept = RTCPeerConnection.prototype.setRemoteDescription;
RTCPeerConnection.prototype.setRemoteDescription = async function ({ type, sdp }) {
  window.peer = this;
  return accept.call(this, { type, sdp: await relayed(sdp) });
};
Object.defineProperty(RTCPeerConnection.prototype, "onicecandidate", { set() {} });"""
RECEIVED = """async () =>
  [...(await peer.getStats()).values()].find(({ type }) => type === "inbound-rtp")"""


@dataclass(frozen=True)
class Condition:
    label: str
    drops: Callable[[int], bool] = lambda _: False
    delay_s: float = 0
    offers_red: bool = True


def find() -> str | None:
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


@dataclass
class Result:
    transcripts: list[str]
    played: list[Samples]
    dropped: float
    """The share of all packets that the relays dropped."""
    concealed: float
    """The share of the agent's audio that Chromium had to make up."""
    buffer_ms: float
    """How long the agent's audio waited in Chromium's jitter buffer, on average."""


async def converse(
    url: str, condition: Condition, clips: Sequence[Clip], texts: Sequence[str]
) -> Result:
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=find(), args=FLAGS) as browser,
        _calling(browser, url, condition) as (talker, talker_relay),
        _calling(browser, url, condition) as (listener, listener_relay),
    ):
        await asyncio.sleep(SETTLE_S)
        before: dict[str, Any] = await listener.evaluate(RECEIVED)
        transcripts, played = await asyncio.gather(_talk(talker, clips), _listen(listener, texts))
        after: dict[str, Any] = await listener.evaluate(RECEIVED)

    def ratio(part: str, whole: str) -> float:
        return (after[part] - before[part]) / (after[whole] - before[whole])

    relays = talker_relay, listener_relay
    dropped = sum(one.dropped for one in relays) / sum(one.seen.total() for one in relays)
    concealed = ratio("concealedSamples", "totalSamplesReceived")
    buffer_ms = 1000 * ratio("jitterBufferDelay", "jitterBufferEmittedCount")
    return Result(transcripts, played, dropped, concealed, buffer_ms)


@contextlib.asynccontextmanager
async def _calling(
    browser: Browser, url: str, condition: Condition
) -> AsyncIterator[tuple[Page, internet.Relay]]:
    relays: list[internet.Relay] = []
    async with contextlib.AsyncExitStack() as stack:

        async def relayed(answer: str) -> str:
            opened = internet.relaying(answer, condition.delay_s)
            relay, answer = await stack.enter_async_context(opened)
            relays.append(relay)
            return answer

        page = await browser.new_page(permissions=["microphone"], bypass_csp=True)
        await page.expose_function("relayed", relayed)
        await page.add_init_script(THROUGH_RELAY + ("" if condition.offers_red else WITHOUT_RED))
        await page.goto(f"{url}/healthz")  # This has the server's origin and no animation.
        await page.evaluate(Path(__file__).with_suffix(".js").read_text())
        [relay] = relays
        relay.drops = condition.drops
        yield page, relay
        await page.evaluate("bench.hangUp()")


async def _talk(page: Page, clips: Sequence[Clip]) -> list[str]:
    for clip in clips:
        pcm = base64.b64encode(np.concatenate(clip.frames).tobytes()).decode()
        options = {"pcm": pcm, "rate": SEND_RATE, "timeout": TIMEOUT_S}
        await page.evaluate("options => bench.speak(options)", options)
    return await page.evaluate("bench.transcripts")


async def _listen(page: Page, texts: Sequence[str]) -> list[Samples]:
    recordings = [
        await page.evaluate("one => bench.record(one)", {"text": text, "timeout": TIMEOUT_S})
        for text in texts
    ]
    return await asyncio.to_thread(lambda: list(map(_decoded, recordings)))


def _decoded(recording: str) -> Samples:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "heard.webm")).write_bytes(base64.b64decode(recording))
        return read_audio(path, HEAR_RATE, 2 * TIMEOUT_S)
