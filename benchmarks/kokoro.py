"""Compares streamed Kokoro with the exact model: Whisper's error rate, and the mel distance."""

import argparse
import random
from itertools import islice

import numpy as np
import phrases
from faster_whisper.feature_extractor import FeatureExtractor
from markdown import head, row
from speech import error_rate

from voxline.media.audio import Samples
from voxline.probe import script
from voxline.runtime.process import run
from voxline.runtime.scheduler import Scheduler
from voxline.stt.engines.whisper import Whisper
from voxline.tts import Phrase
from voxline.tts.load import load_voices
from voxline.tts.options import SpeechOptions
from voxline.tts.running.runner import VoiceRunner
from voxline.tts.speech import SpeechStream
from voxline.tts.text.chunker import chunks_of

RATE, FFT, HOP = 24_000, 1024, 300
RANGE_DB, SPEECH_DB = 60, 40  # Below the loudest band: where levels are floored, and silence.
TEXTS = {
    "zf_xiaoxiao": phrases.MANDARIN + phrases.MORE_MANDARIN,
    "af_heart": list(islice(script.sentences(random.Random(2)), 36)),
}
_FILTERS = FeatureExtractor.get_mel_filters(RATE, FFT, n_mels=80)


def mel_db(pcm: Samples) -> np.ndarray:
    """Returns the frames that hold speech, in dB from their mean power."""
    frames = np.lib.stride_tricks.sliding_window_view(pcm, FFT)[::HOP] * np.hanning(FFT)
    levels = 10 * np.log10(np.abs(np.fft.rfft(frames)) ** 2 @ _FILTERS.T + 1e-12)
    levels = np.maximum(levels, levels.max() - RANGE_DB)
    speech = levels[levels.max(axis=1) > levels.max() - SPEECH_DB]
    return speech - 10 * np.log10((10 ** (speech / 10)).mean())


def mel_distance(one: Samples, other: Samples) -> float:
    """Returns the mean difference in dB, aligned in time, since a phoneme may gain a frame."""
    ours, theirs = mel_db(one), mel_db(other)
    totals = np.full((len(ours) + 1, len(theirs) + 1), np.inf)
    totals[0, 0] = 0
    for i, frame in enumerate(ours):
        for j, cost in enumerate(np.abs(theirs - frame).mean(axis=1)):
            before = totals[i, j] + cost, totals[i, j + 1], totals[i + 1, j]
            totals[i + 1, j + 1] = cost + min(before)
    return totals[-1, -1] / (len(ours) + len(theirs))


def as_one_phrase(runner: VoiceRunner, text: str) -> Samples:
    chunks = chunks_of(text, runner.voice.language)
    phrase = Phrase([token.spoken for chunk in chunks for token in chunk.tokens])
    return np.concatenate([audio.pcm for audio in runner.voice.synthesize(phrase)])


async def as_in_a_call(runner: VoiceRunner, text: str) -> Samples:
    speech = SpeechStream(SpeechOptions(runner), RATE, print)
    speech.write(text)
    speech.finish()
    return np.concatenate([piece.pcm async for piece in speech.pieces()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stt-model", default="small", help="the Whisper that listens")
    stt_model, scheduler = parser.parse_args().stt_model, Scheduler("tts")
    columns = "errors, exact", "errors, streamed", "mel distance, dB: mean / worst", "highest peak"
    head("Kokoro, streamed and exact", "voice", "characters or words", *columns)
    for name, texts in TEXTS.items():
        specs = f"kokoro:{name}", f"kokoro:{name}#exact=true&name=exact"
        streaming, exact = load_voices(specs, None, None, scheduler).all
        whole = [as_one_phrase(exact, text) for text in texts]
        windowed = [as_one_phrase(streaming, text) for text in texts]
        distances = [*map(mel_distance, windowed, whole)]
        streamed = [run(as_in_a_call(streaming, text)) for text in texts]
        whisper = Whisper(stt_model, exact.voice.language[:2], Scheduler("stt"))
        errors = (f"{error_rate(whisper, texts, clips):.1%}" for clips in (whole, streamed))
        count = sum(len(t.split()) if t.isascii() else sum(map(str.isalpha, t)) for t in texts)
        peak = max(np.abs(pcm).max() for pcm in streamed)
        row(name, count, *errors, f"{np.mean(distances):.1f} / {max(distances):.1f}", f"{peak:.2f}")


if __name__ == "__main__":
    main()
