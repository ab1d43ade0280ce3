"""What was played meets the caller's frames at their rate, and keeps its place among them."""

import numpy as np
import pytest

from support.fakes import pitch_of, tone
from voxline.agent.listener.played import WINDOW_FRAMES, PlayedAudio
from voxline.media.audio import HEAR_FRAME, HEAR_RATE, SEND_FRAME


def numbered(number):
    return np.full(SEND_FRAME, number / 1000, np.float32)


def number_of(frame):
    return None if frame is None else round(float(frame[-40]) * 1000)


@pytest.fixture
def played():
    (played := PlayedAudio()).read()
    return played


def test_it_comes_at_the_callers_rate(played):
    played.tick(tone(0.02, pitch=1000))
    frame = played.read()
    assert len(frame) == HEAR_FRAME and pitch_of(frame, HEAR_RATE) == 1000


def test_a_burst_after_a_stall_meets_what_was_played_during_the_stall(played):
    for frame in (None, numbered(1), numbered(2), None):
        played.tick(frame)
    assert [number_of(played.read()) for _ in range(5)] == [None, 1, 2, None, None]


def test_frames_that_were_sent_ahead_come_when_the_client_plays_them(played):
    played.tick(numbered(1))
    played.send_ahead(numbered(2))
    played.send_ahead(numbered(3))
    heard = [played.read()]
    for frame in (numbered(4), None, None, None):
        played.tick(frame)
        heard.append(played.read())
    assert list(map(number_of, heard)) == [1, 2, 3, 4, None]


def test_the_callers_lost_frames_leave_no_lasting_lag(played):
    for number in range(3 * WINDOW_FRAMES):
        played.tick(numbered(number))
        heard = played.read() if number > 9 else None
    assert number_of(heard) == number


def test_audio_that_comes_a_second_at_a_time_loses_nothing(played):
    heard = []
    for number in range(4 * WINDOW_FRAMES):
        played.tick(numbered(number))
        heard += [played.read() for _ in range(WINDOW_FRAMES) if number % 50 == 49]
    assert list(map(number_of, heard)) == list(range(4 * WINDOW_FRAMES))


def test_ticks_before_a_new_connections_first_frame_leave_no_lag(played):
    played.restart()
    for number in range(5):
        played.tick(numbered(number))
    assert number_of(played.read()) == 4
