"""What was played meets the caller's frames at their rate, and keeps its place among them."""

import numpy as np
import pytest

from support.fakes import pitch_of, tone
from voxline.agent.listener.played import PlayedAudio
from voxline.media.audio import HEAR_FRAME, HEAR_RATE, SEND_FRAME


def numbered(number):
    return np.full(SEND_FRAME, number / 1000, np.float32)


def number_of(frame):
    return None if frame is None else round(float(frame[-40]) * 1000)


def read(played):
    return list(map(number_of, played.read()))


@pytest.fixture
def played():
    return PlayedAudio()


def test_it_comes_at_the_callers_rate(played):
    played.tick(tone(0.02, pitch=1000))
    [frame] = played.read()
    assert len(frame) == HEAR_FRAME and pitch_of(frame, HEAR_RATE) == 1000


def test_each_frame_comes_once_however_the_callers_are_bunched(played):
    for frame in (None, numbered(1), numbered(2)):
        played.tick(frame)
    assert [read(played) for _ in range(2)] == [[None, 1, 2], []]


def test_frames_that_were_sent_ahead_come_when_the_client_plays_them(played):
    played.tick(numbered(1))
    played.send_ahead(numbered(2))
    played.send_ahead(numbered(3))
    heard = [read(played)]
    for frame in (numbered(4), None, None, None):
        played.tick(frame)
        heard.append(read(played))
    assert heard == [[1], [2], [3], [4], [None]]
