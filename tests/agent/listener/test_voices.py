import numpy as np
import pytest

from voxline.agent.listener.voiceprint import PRINT_SIZE, Voiceprinter
from voxline.agent.listener.voices import KEPT_FRAMES, LOUDEST_FRAMES, HeardVoices, Voiced

ONE, OTHER = np.eye(PRINT_SIZE, dtype=np.float32)[:2]


def hear(voices, count, level_db, voiceprint=ONE, follows_caller=True):
    for _ in range(count):
        voices.add(Voiced(voiceprint, level_db, 0.5, 1.0, 0, -70), follows_caller)
    return voices


def test_a_louder_voice_becomes_the_near_one_and_a_cough_does_not():
    voices = hear(HeardVoices(), 100, -35, OTHER)
    assert hear(voices, LOUDEST_FRAMES, -20).level_db == -35
    assert hear(voices, 10, -20).level_db == -20


@pytest.mark.parametrize(("has_background", "level_db"), [(True, -20), (False, -26)])
def test_the_near_voice_follows_a_softer_one_only_without_a_background(has_background, level_db):
    voices = hear(HeardVoices(), 100, -20)
    voices.has_background = has_background
    assert hear(voices, 1000, -26, OTHER, follows_caller=False).level_db == level_db


def test_a_long_call_is_judged_like_a_short_one():
    long, short = (hear(HeardVoices(), count, -20) for count in (10 * KEPT_FRAMES - 20, 310))
    cues = [hear(one, 40, -35, OTHER).cues(np.array([one.count - 10])) for one in (long, short)]
    assert long.count <= 2 * KEPT_FRAMES and cues[0] == pytest.approx(cues[1], abs=0.05)


def test_a_voiceprint_does_not_depend_on_loudness():
    buzz = (np.arange(640) % 100 / 200 - 0.25).astype("f").reshape(2, -1)
    loud, soft = (Voiceprinter().describe(*frames) for frames in (buzz, buzz / 30))
    assert loud[0] == pytest.approx(soft[0], abs=1e-2) and loud[1] == pytest.approx(soft[1], 0.01)
