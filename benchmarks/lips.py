"""Measures in Chromium how well the client's mouth shapes and cues match the audio that it plays.

The texts have no stops or fricatives but p and b, so that the audio dips only where the lips close.
In English those are inside a word, since a closure can't be told from a pause beside it.
Each cue follows a full stop, so that its word begins where the audio does.
"""

import argparse
import asyncio
import itertools
from collections import defaultdict
from pathlib import Path
from typing import Any

import chromium
import numpy as np
import servers
import voices
from markdown import head, row, share
from playwright.async_api import Page, async_playwright

from voxline.media.audio import SEND_RATE
from voxline.media.files import read_audio
from voxline.probe.measure import Clip

SEARCH_S = 0.2  # The audio's closure is its quietest moment within this of the shape's middle.
CLOSED_DB = 10  # It lasts while the level stays within this of that moment's.
SOUND_DB = -45
ENGLISH = [
    "We were really wrapping your linen while you were napping near Lorraine.",
    "Your new nylon wrapper will win when we learn why you were weeping now.",
    "One yellow nipper knew where we were really leaping now.",
    "Lily will ripen your yellow nylon when you're yapping near Nell.",
]
MANDARIN = ["我也要一杯牛奶。", "爷爷要一瓶饮料。", "原来老板也有女儿。", "我愿意来陪姥姥玩。"]
VOICES = ["en_US-ljspeech-medium", "en_US-john-medium", "kokoro:af_heart", "kokoro:zf_xiaoxiao"]
TARGETS_S = {"closure": 0.06, "cue": 0.1}


def offsets_s(log: dict[str, Any]) -> dict[str, list[float]]:
    """Returns how much later than the audio each closure and cue came, after any resumption."""
    times, powers = np.array(log["powers"]).T
    levels = 10 * np.log10(np.convolve(powers, np.ones(5) / 5, "same") + 1e-6)
    since, closures, cues = max(log["resumed"], default=0), [], []
    for (start, shape), (end, _) in itertools.pairwise(log["shapes"]):
        if shape == "PP" and start > since + 2 * SEARCH_S:
            near = np.flatnonzero(np.abs(times - (start + end) / 2) < SEARCH_S)
            quietest = near[levels[near].argmin()]
            louder = np.flatnonzero(levels > levels[quietest] + CLOSED_DB)
            first = louder[louder < quietest].max(initial=0)
            last = louder[louder > quietest].min(initial=len(times) - 1)
            closures.append((start + end - times[first] - times[last]) / 2)
    sounds = times[levels > SOUND_DB]
    onsets = sounds[np.diff(sounds, prepend=0) > 0.2]
    for at in log["cues"]:
        if at > since:
            cues.append(at - onsets[np.abs(onsets - at).argmin()])
    return {"closure": closures, "cue": cues}


async def reply(page: Page, sentences: list[str], backchannel: Clip | None) -> dict[str, Any]:
    await page.evaluate("bench.takeLog()")
    if backchannel:
        await chromium.load(page, backchannel)
    await page.evaluate("text => bench.say(text)", " ".join(f"[happy] {one}" for one in sentences))
    if backchannel:
        await asyncio.sleep(0.8)
        await page.evaluate("bench.speak()")
    await page.wait_for_function("bench.isDone()", timeout=60_000, polling=100)
    await asyncio.sleep(0.5)
    return await page.evaluate("bench.takeLog()")


async def measure(url: str, voice: str, transport: str, backchannel: Clip, rounds: int) -> None:
    texts, offsets = MANDARIN if ":z" in voice else ENGLISH, defaultdict(list)
    async with async_playwright() as playwright:
        page = await chromium.new_page(browser := await chromium.launch(playwright))
        await chromium.call(page, url, visemes=True, transport=transport)
        await page.evaluate(Path(__file__).with_suffix(".js").read_text())
        await asyncio.sleep(chromium.SETTLE_S)
        for _, sound in itertools.product(range(rounds), (None, backchannel)):
            log = await reply(page, texts, sound)
            for kind, values in offsets_s(log).items():
                offsets[kind, bool(log["resumed"])] += values
        await browser.close()
    for (kind, has_resumed), values in sorted(offsets.items()):
        ms, is_within = 1000 * np.array(values), np.abs(values) <= TARGETS_S[kind]
        what = f"{kind}, after a backchannel" if has_resumed else kind
        figures = f"{np.median(ms):+.0f}", f"{abs(ms).max():.0f}", share(is_within)
        row(voice, transport, what, *figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voices", nargs="+", default=VOICES)
    parser.add_argument("--transport", choices=["webrtc", "websocket"], default="webrtc")
    parser.add_argument("--backchannel", type=Path, help="a recording, in place of a made one")
    parser.add_argument("--rounds", type=int, default=2)
    flags = parser.parse_args()
    if flags.backchannel:
        sound = Clip.of(read_audio(flags.backchannel, SEND_RATE, 5))
    else:
        sound = voices.remark("Yeah.", voices.VOICES[1])
    head("Lips and cues", "voice", "transport", "what", "median, ms", "worst, ms", "within target")
    for voice in flags.voices:
        with servers.stub_llm() as llm:
            model = f"--llm-url={llm.url}/v1", "--llm-model=stub"
            with servers.voxline(f"--voice={voice}", "--language=en", *model) as server:
                asyncio.run(measure(server.url, voice, flags.transport, sound, flags.rounds))


if __name__ == "__main__":
    main()
