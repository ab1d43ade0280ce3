"""Runs the probe's round in Chromium. The figures leave out a sound card's own delays."""

import asyncio
import base64
import os
import random
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from playwright.async_api import Browser, Page, Playwright, async_playwright

from voxline.media.audio import AUDIBLE_DB, SEND_FRAME, SEND_RATE
from voxline.probe import script
from voxline.probe.base_caller import CallError
from voxline.probe.caller import QUIET_S, RESPONSE_TIMEOUT_S
from voxline.probe.measure import STOPPED_S, Clip, stopped_at, summarize
from voxline.probe.rounds import MAX_BARGE_IN_S, ROUNDS_PER_CALL

FIGURES = ("first_audio", "barge_in", "voice_to_voice")
SETTLE_S = 2  # This lets the jitter buffer adapt.
FLAGS = (
    "--allow-loopback-in-peer-connection",
    "--autoplay-policy=no-user-gesture-required",
    "--disable-features=WebRtcHideLocalIpsWithMdns,MediaRouter",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--use-fake-device-for-media-stream",
)


def find() -> str | None:
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


async def launch(playwright: Playwright) -> Browser:
    return await playwright.chromium.launch(executable_path=find(), args=FLAGS)


async def new_page(browser: Browser) -> Page:
    return await browser.new_page(permissions=["microphone"], bypass_csp=True)


async def call(page: Page, url: str, visemes: bool = False, transport: str = "webrtc") -> None:
    """Places a call, which the page's `bench` then controls."""
    await page.goto(f"{url}/healthz")  # This has the server's origin and no animation.
    options = {"audibleDb": AUDIBLE_DB, "visemes": visemes, "transport": transport}
    await page.evaluate(Path(__file__).with_suffix(".js").read_text(), options)


async def load(page: Page, clip: Clip) -> None:
    """Gives the page the clip for its next `bench.speak()`."""
    pcm = base64.b64encode(np.concatenate(clip.frames).tobytes()).decode()
    speech = {"first": clip.first * SEND_FRAME, "last": (clip.last + 1) * SEND_FRAME}
    await page.evaluate("clip => bench.load(clip)", {"pcm": pcm, "rate": SEND_RATE, **speech})


async def measure(url: str, clips: Sequence[Clip], rounds: int) -> dict[str, Any]:
    rng = random.Random(1)
    sentences, results = script.sentences(rng), []
    async with async_playwright() as playwright, asyncio.timeout(60 + 60 * rounds):
        page = await new_page(browser := await launch(playwright))
        for done in range(0, rounds, ROUNDS_PER_CALL):
            await call(page, url)
            await asyncio.sleep(SETTLE_S)
            for index in range(done, min(done + ROUNDS_PER_CALL, rounds)):
                clip = clips[index % len(clips)]
                results.append(await _round(page, next(sentences), clip, rng))
            await page.evaluate("bench.hangUp()")
        await browser.close()
    return {f"{f}_ms": summarize([one[f] for one in results if f in one]) for f in FIGURES}


async def _round(
    page: Page, sentence: str, clip: Clip, rng: random.Random
) -> dict[str, float | None]:
    """Runs one round. As in the probe, None is a miss, and an unmeasurable figure is left out."""

    async def listen(after: float, quiet_s: float) -> list[float]:
        options = {"after": after, "quiet": quiet_s, "timeout": 2 * RESPONSE_TIMEOUT_S}
        return await page.evaluate("options => bench.listen(options)", options)

    await load(page, clip)
    await asyncio.sleep(rng.uniform(0.1, 0.12))  # Vary the phase against the packets.
    asked = await page.evaluate("text => bench.say(text)", sentence)
    if not (heard := await listen(asked, 0)):
        raise CallError("Chromium heard nothing.")
    figures: dict[str, float | None] = {"first_audio": heard[0] - asked}

    await asyncio.sleep(rng.uniform(0.4, 1.0))
    start, end = await page.evaluate("bench.speak()")
    heard = [at for at in await listen(end, QUIET_S) if at >= start]
    stopped = stopped_at(heard, start, time.time())
    if stopped is None or stopped - start > MAX_BARGE_IN_S:
        return figures | {"barge_in": None}
    if stopped > start:
        figures["barge_in"] = stopped - start
    answered = next((at for at in heard if at >= stopped + STOPPED_S), 0)
    return figures | {"voice_to_voice": answered - end if answered > end else None}
