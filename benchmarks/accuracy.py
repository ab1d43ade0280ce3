"""Compares the accuracy and speed of Whisper's fitted window with those of its full window."""

import argparse
import random
import re
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import voxline.cli  # noqa: F401  It sets numpy's threads as a server has them.

# isort: split
import jiwer
import numpy as np
import phrases
import voices
from markdown import head, row, share

from voxline.agent.turns.thresholds import DRAFT_SILENCE, PRE_ROLL
from voxline.languages.english import ENGLISH
from voxline.media.audio import HEAR_FRAME, Samples
from voxline.media.opus import Decoder, Encoder
from voxline.probe import script
from voxline.probe.measure import Clip
from voxline.runtime.scheduler import Scheduler
from voxline.stt.engines.whisper import FULL_WINDOW_S, Whisper

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def through_opus(clip: Clip) -> Samples:
    """Passes a clip through Opus, with the silence that a server keeps before and after it."""
    lead, tail = PRE_ROLL // HEAR_FRAME, DRAFT_SILENCE // HEAR_FRAME + 1
    frames = [*[None] * lead, *clip.frames, *[None] * tail]
    encoder, decoder = Encoder(), Decoder()
    kept = frames[clip.first : lead + clip.last + 1 + tail]
    return np.concatenate([decoder.decode(encoder.encode(frame)) for frame in kept])


def normalize(text: str) -> str:
    words = re.findall(r"[\w']+", text.lower())
    return " ".join(DIGITS[int(word)] if re.fullmatch(r"\d", word) else word for word in words)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--recordings", type=Path, help="a folder with arctic*.wav and digits/*.wav"
    )
    recordings = parser.parse_args().recordings
    texts = [
        *phrases.QUESTIONS,
        *phrases.STATEMENTS,
        *(text.replace(" | ", " ") for text in phrases.UNFINISHED),
        *islice(script.sentences(random.Random(0)), 16),
    ]
    said = [(text, voices.sentence(text, voice)) for text, voice in voices.in_turn(texts, 2)]
    for name, clip in voices.recordings(recordings, "arctic*.wav").items():
        said.append((phrases.ARCTIC[name[-5:]], clip))
    truths, sentences = (
        [normalize(text) for text, _ in said],
        [through_opus(clip) for _, clip in said],
    )
    digits = voices.recordings(recordings, "digits/*.wav")

    whisper = Whisper(ENGLISH.recogniser, "en", Scheduler("stt"))
    transcribers: dict[str, Callable[[Samples], str]] = {
        "fitted": lambda pcm: whisper.recognize(pcm).text,
        "full": lambda pcm: whisper.recognize_in(FULL_WINDOW_S, pcm).text,
    }
    words = sum(len(truth.split()) for truth in truths)
    head("Whisper's window", "window", f"word errors in {words}", "digits right", "ms a sentence")
    for name, read in transcribers.items():
        began = time.perf_counter()
        heard = [normalize(read(pcm)) for pcm in sentences]
        ms = (time.perf_counter() - began) / len(sentences) * 1000
        right = [
            normalize(read(through_opus(clip))) == DIGITS[int(n[0])] for n, clip in digits.items()
        ]
        row(name, f"{jiwer.wer(truths, heard):.1%}", share(right), f"{ms:.0f}")


if __name__ == "__main__":
    main()
