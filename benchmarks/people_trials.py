"""Splits the recorded people into halves, and holds the trial on them that the probe lacks."""

import asyncio
import hashlib
import random
import time

from voxline.media.audio import FRAME_S, Samples
from voxline.probe.clip_caller import ClipCaller
from voxline.probe.measure import Clip
from voxline.probe.outcomes import ClipOutcome

OFFER = (
    "I found a table for two. Shall I book it? "
    "It is by the window on the first floor and has a good view of the old harbour."
)
# This call has a dictated number, which the other held-out calls lack.
_HELD_OUT_CALL = "01cefd6f5c044a6f"


def is_held_out(file: str) -> bool:
    """Returns whether a clip is kept out of tuning. A speaker's clips stay together."""
    if file.startswith("bank/"):
        call = file.split("-")[1]
        return call[0] != "0" or call == _HELD_OUT_CALL
    if file.startswith("unfinished/"):
        return "held-out" in file
    return hashlib.sha256(speaker_of(file).encode()).digest()[0] % 2 == 1


def speaker_of(file: str) -> str:
    """Returns who speaks in a clip, or its call, as far as its name tells."""
    folder, _, name = file.removesuffix(".flac").partition("/")
    if folder in ("bank", "words"):
        return f"{folder}/{name.split('-')[1]}"
    return f"{folder}/{name[:5]}" if folder == "accents" else file


async def answer_early(caller: ClipCaller, clip: Clip, outcome: ClipOutcome) -> None:
    """Says "yes" while the agent talks on after a question. A wait means that it became a turn."""

    def has_asked() -> bool:
        words = [word["text"].strip() for word in caller.arrived("speech.word")]
        return "It" in words

    await caller.start_reply(OFFER)
    await caller.until(has_asked, 10)
    await asyncio.sleep(random.Random(outcome.file).uniform(0.3, 0.9) - clip.first * FRAME_S)
    start, end = await caller.speak(clip)
    # The server may cut its reply short, or finish it first.
    await caller.until(lambda: caller.arrived("response.done", start), 15)
    if await caller.until(lambda: caller.arrived("output_audio_buffer.started", start), 3):
        began = await caller.first_audible(time.monotonic() - FRAME_S, 1)
        if began and caller.transcript():
            outcome.voice_to_voice_ms = round(1000 * (began - end), 1)


def mixed(own: Samples | None, other: Samples | None) -> Samples | None:
    if own is None or other is None:
        return other if own is None else own
    return own + other
