import numpy as np
import pytest

from voxline.media.audio import HEAR_RATE
from voxline.stt.engines.parakeet.gaps import passed_over
from voxline.stt.protocol import HeardWord


@pytest.mark.parametrize(
    ("levels", "gaps"),
    [
        ([0.1, 0.1, 0.1, 0], [(1, 2)]),
        ([0.1, 0, 0.1, 0.1], [(3, 4)]),
        ([0.1, 0.02, 0.1, 0.02], []),
    ],
)
def test_only_a_gap_as_loud_as_the_words_is_heard_again(levels, gaps):
    pcm = np.repeat(np.float32(levels), HEAR_RATE)
    words = [HeardWord("one", 10, 11, 0), HeardWord("two", 12, 13, 0)]
    found = [range(len(pcm))[gap] for gap in passed_over(pcm, words, start_s=10)]
    assert [(one.start / HEAR_RATE, one.stop / HEAR_RATE) for one in found] == gaps


def test_a_window_without_words_is_not_heard_again():
    assert not list(passed_over(np.ones(HEAR_RATE, np.float32), [], 0))
