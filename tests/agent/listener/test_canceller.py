"""The echo canceller by itself, and its parts, on noise and on real recordings."""

import numpy as np
import pytest
import soxr

from support.speech import people, recordings
from voxline.agent.listener.echo.canceller import EchoCanceller
from voxline.agent.listener.echo.delay import best_match
from voxline.agent.listener.echo.known import Echo
from voxline.agent.listener.echo.linear import LinearFilter
from voxline.agent.listener.echo.suppressor import BANDS, OVERLAP, Suppressor
from voxline.agent.listener.echo.tape import Tape
from voxline.media.audio import HEAR_FRAME, HEAR_RATE, level_db
from voxline.media.files import read_audio


def noise(frames, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, frames * HEAR_FRAME).astype(np.float32)


def frames_of(pcm):
    return pcm[: len(pcm) - len(pcm) % HEAR_FRAME].reshape(-1, HEAR_FRAME)


def delayed(pcm, samples):
    return np.pad(pcm, (samples, 0))[: len(pcm)]


def talk(first=0):
    return np.concatenate([pcm for _, pcm in people("accents")[first : first + 6]])


def cancelled(played, heard, canceller=None):
    """Return the clean audio, and whether the caller spoke in each frame. It looks just once."""
    canceller, clean, speaks = canceller or EchoCanceller(), [], []
    for one, other in zip(frames_of(heard), frames_of(played), strict=False):
        clean.append(canceller.process(one, [other]))
        if not canceller.has_echo and level_db(one) > -35:
            canceller.look()
        speaks.append(bool(canceller.caller_speaks))
    return np.concatenate(clean), np.array(speaks)


def test_a_tape_gives_silence_for_what_it_does_not_hold():
    tape = Tape(2)
    for number in (1, 2, 3):
        tape.add(np.full(HEAR_FRAME, number, np.float32))
    assert list(tape.read(-1, 5 * HEAR_FRAME)[::HEAR_FRAME]) == [0, 0, 2, 3, 0]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_copy_is_found_to_the_sample_and_other_audio_is_not(sign):
    played = noise(70)
    start, likeness = best_match(sign * played[4321:11_000] / 10, played)
    assert start == 4321 and likeness > 0.9
    assert best_match(noise(20, seed=1), played).likeness < 0.15


def test_silence_matches_nothing():
    assert best_match(noise(20) * 0, noise(70)).likeness == 0
    assert best_match(noise(20), noise(70) * 0).likeness == 0


@pytest.mark.parametrize("limit", [1, 0.15])
def test_the_linear_filter_takes_out_an_echo_and_leaves_the_caller(limit):
    played, own, linear = noise(200), noise(200, seed=1) / 10, LinearFilter()
    heard = (
        own
        + delayed(played.clip(-limit, limit), 400)
        - delayed(played.clip(-limit, limit), 900) / 2
    )
    rest = np.concatenate(list(map(linear.subtract, frames_of(heard), frames_of(played))))
    assert level_db((rest - own)[-HEAR_RATE:]) < level_db(heard) - 15
    assert abs(linear.path).argmax() == 400


def test_a_suppressor_that_turns_nothing_down_only_delays_the_audio(monkeypatch):
    monkeypatch.setattr(Suppressor, "_step", lambda *_: np.ones(BANDS + 1, np.float32))
    pcm, suppressor = noise(10), Suppressor()
    clean = np.concatenate([suppressor.clean([frame] * 5)[0] for frame in frames_of(pcm)])
    assert clean.dtype == np.float32 and np.allclose(clean, delayed(pcm, OVERLAP), atol=1e-5)


def test_audio_with_no_echo_is_not_touched():
    heard = noise(100, seed=1)
    assert np.array_equal(cancelled(noise(100), heard)[0], heard)


def real_pair(name):
    files = (recordings(f"../rooms/echo/{name}_{end}.wav")[0] for end in ("lpb", "mic"))
    played, heard = (read_audio(file, HEAR_RATE, 60) for file in files)
    return played, delayed(heard, HEAR_RATE // 10)


def test_a_real_devices_echo_is_taken_out():
    played, heard = real_pair("farend_singletalk")
    clean, speaks = cancelled(played, heard)
    assert not speaks.any()
    assert level_db(clean[2 * HEAR_RATE :]) < level_db(heard) - 20


def test_a_real_caller_is_found_over_a_real_echo():
    _, speaks = cancelled(*real_pair("doubletalk"))
    assert not speaks[:200].any() and speaks[220:].mean() > 0.6


def test_clocks_that_drift_apart_are_followed():
    played = talk()
    echo = soxr.resample(delayed(played, 3000), HEAR_RATE, HEAR_RATE * 1.0002) / 2
    clean, speaks = cancelled(played, echo)
    assert speaks.mean() < 0.01 and level_db(clean[HEAR_RATE * 3 :]) < level_db(echo) - 20


def test_an_echo_that_has_gone_is_forgotten():
    played, canceller = talk(), EchoCanceller()
    cancelled(played, delayed(played, 3000), canceller)
    assert canceller.has_echo
    cancelled(played, played * 0, canceller)
    assert not canceller.has_echo


def test_a_path_that_was_learned_frames_late_is_moved_up():
    played, echo = noise(100), Echo(0, Suppressor(), None)
    for one, other in zip(frames_of(delayed(played, 1000)), frames_of(played), strict=True):
        echo.cancel(one, other)
    assert echo.recentre() == 2
    assert abs(Echo(0, Suppressor(), echo).filter.path).argmax() == 1000 - 2 * HEAR_FRAME


@pytest.mark.parametrize(("frames", "has_echo"), [(4, False), (8, True)])
def test_the_first_frames_of_two_sounds_are_too_few_to_show_an_echo(frames, has_echo):
    played, canceller = np.pad(noise(frames), (HEAR_RATE, 3200)), EchoCanceller()
    cancelled(played, delayed(played, 3200), canceller)
    assert canceller.has_echo == has_echo
