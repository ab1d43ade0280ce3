import pytest

from voxline.stt.engines.parakeet.phantoms import without_phantoms
from voxline.stt.protocol import HeardWord


@pytest.mark.parametrize(
    ("heard", "text"),
    [
        ([("two,", 0.32, 0), ("three,", 0.24, 0), ("five.", 0.16, -0.84)], "two, three."),
        ([("three,", 0.24, 0), ("two,", 0.08, -1.3), ("four", 0.08, -0.9)], "three"),
        ([("No,", 0.08, -0.02), ("no.", 0.08, -1.42)], "No."),
        ([("milk", 0.16, 0), ("and", 0.08, -0.95)], "milk"),
        ([("milk", 0.16, 0), ("and", 0.08, -0.2)], "milk and"),
        ([("good", 0.24, 0), ("art.", 0.4, -1.2)], "good art."),
        ([("a", 0.08, -0.9), ("latte.", 0.4, 0)], "a latte."),
        ([("No.", 0.08, -1.4)], "No."),
    ],
)
def test_only_a_brief_and_doubtful_last_word_is_dropped(heard, text):
    words = [HeardWord(word, at, at + s, sure) for at, (word, s, sure) in enumerate(heard)]
    assert " ".join(word.text for word in without_phantoms(words)) == text
