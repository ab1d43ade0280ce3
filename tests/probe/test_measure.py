import itertools
import random

import numpy as np
import pytest

from support.fakes import tone
from voxline.media.audio import HEAR_RATE
from voxline.probe import measure, script
from voxline.probe.measure import Clip, FrameCounter, ReceivedPacket


def late_frames(heard):
    frames = FrameCounter()
    for packet in heard:
        frames.add(packet.at, packet.timestamp, len(packet.pcm) / HEAR_RATE)
    return frames.count()


def stream(count, first_timestamp=0, delay=lambda i: 0):
    pcm = np.zeros(320, np.float32)
    return [
        ReceivedPacket(i * 0.02 + delay(i), (first_timestamp + i * 960) % 2**32, pcm, False)
        for i in range(count)
    ]


def test_speech_is_found_within_a_recording_whatever_its_level():
    hiss = tone(2, level=0.002)
    for gain in (1, 0.05):
        clip = Clip.of(np.concatenate([hiss, tone(0.5), hiss]) * np.float32(gain))
        assert (clip.first, clip.last, len(clip.frames)) == (10, 34, 45)


@pytest.mark.parametrize("seconds", [0, 1])
def test_a_silent_recording_is_refused(seconds):
    with pytest.raises(ValueError, match="silent"):
        Clip.of(tone(seconds, level=0))


def test_a_gap_between_words_is_not_a_stop():
    audible = [10.02, 10.04, 10.3, 10.32]
    assert measure.stopped_at(audible, 10, now=10.6) is None
    assert measure.stopped_at(audible, 10, now=11) == 10.32
    assert measure.stopped_at([*audible, 12], 10, now=12) == 10.32
    assert measure.longest_pause(audible) == pytest.approx(0.24)


def test_late_and_missing_frames_are_counted_across_a_timestamp_wrap():
    heard = stream(100, 2**32 - 5000, lambda i: {20: 0.05, 30: 0.03}.get(i, 0))
    del heard[60:62]
    assert late_frames(heard) == (3, 100)


def test_clock_drift_is_not_lateness():
    assert late_frames(stream(30_000, delay=lambda i: i * 0.02 * 2e-4)) == (0, 30_000)


def test_a_stream_that_stops_is_missing_unless_it_sends_nothing_in_silence():
    for pauses, expected in ((False, (98, 100)), (True, (0, 2))):
        frames = measure.FrameCounter()
        frames.add(0, 0, 0.02)
        frames.add(1, 48_000, 0.02, resumes=pauses)
        assert frames.count(now=2.03) == expected


def test_an_overtaken_packet_is_not_missing():
    heard = stream(10)
    heard[4], heard[5] = heard[5], heard[4]
    assert late_frames(heard) == (0, 10)


def test_misses_are_counted_and_not_averaged():
    summary = measure.summarize([None, *(ms / 1000 for ms in range(101))])
    assert summary == {"p50": 50, "p95": 95, "p99": 99, "count": 101, "missed": 1}
    assert measure.summarize([None])["p50"] is None


def test_sentences_are_all_new_and_of_like_length():
    sentences = list(script.sentences(random.Random(0)))
    sentences += itertools.islice(script.sentences_for_load(random.Random(0)), 20_000)
    assert len(set(sentences)) == script.MAX_SENTENCES + 20_000
    assert {len(sentence.split()) for sentence in sentences} <= {13, 14, 15, 16}
