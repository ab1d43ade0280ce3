import pytest

from voxline.media.audio import HEAR_RATE
from voxline.stt.engines.parakeet.windows import LEAD_S, MAX_WINDOW_S, NEAR_S, WHOLE_S, Heard
from voxline.stt.protocol import HeardWord


def words(text, start_s, step_s=0.5):
    timed = [(word, start_s + at * step_s) for at, word in enumerate(text.split())]
    return [HeardWord(word, at, at + 0.3, 0) for word, at in timed]


def joined(old, new):
    """Join a window from 2 to 7 s to one that ended at 5 s."""
    heard = Heard(old, 0, 5 * HEAR_RATE).including(2 * HEAR_RATE, 7 * HEAR_RATE, new, ())
    return " ".join(word.text for word in heard.words)


@pytest.mark.parametrize("step_s", [0.2, 1, 2.5, 100])
def test_windows_give_each_word_once_and_do_not_grow(step_s):
    said, heard, lengths_s = words("5 5 5 no no " * 20, 0.1), Heard(), []
    for step in range(1, int(51 / step_s) + 2):
        while heard.end < (length := round(step * step_s * HEAR_RATE)):
            start, end = heard.next_window(length)
            inside = [one for one in said if start <= one.start_s * HEAR_RATE < end]
            heard = heard.including(start, end, inside, ())
            lengths_s.append((end - start) / HEAR_RATE)
    assert list(heard.words) == said
    assert max(lengths_s) <= (WHOLE_S + NEAR_S + LEAD_S if step_s < 100 else MAX_WINDOW_S)


def test_the_edges_of_both_windows_are_left_out():
    old, new = words("we met in the old town on a Sun.", 0.5), words("Oh. Down on a Sunday.", 2.55)
    assert joined(old, new) == "we met in the old town on a Sunday."


def test_the_word_at_the_seam_has_the_old_capital_and_the_new_mark():
    assert joined(words("call me now.", 2.5), words("Now, please", 3.5)) == "call me now, please"


def test_words_that_a_window_misses_are_kept():
    old = words("one two three four", 3)
    assert joined(old, []) == "one two three four"
    assert joined(old, words("five", 6)) == "one two three four five"


@pytest.mark.parametrize(("old", "new"), [("$25", "25"), ("25", "$25"), ("qué", "¿Qué")])
def test_a_sign_at_the_seam_spoils_no_word(old, new):
    assert joined(words(old, 3.5), words(new, 3.5)) == new


def test_a_digit_that_repeats_is_not_doubled_when_the_windows_time_it_apart():
    said = "five five five one"
    assert joined(words(said, 3.26, 0.24), words(said, 3.42, 0.24)) == said


def test_no_window_begins_inside_a_long_number():
    heard = Heard([HeardWord("415-555-12", 1, 5.4, 0)], 0, round(5.4 * HEAR_RATE))
    assert heard.next_window(7 * HEAR_RATE)[0] < HEAR_RATE


def test_a_window_that_stops_short_keeps_the_sure_words_after_it():
    old = [*words("a b c", 0), HeardWord("guess", 2, 2.1, -2)]
    for new in ([], words("a", 0)):
        heard = Heard(old, 0, 2 * HEAR_RATE).including(0, 3 * HEAR_RATE, new, ())
        assert [word.text for word in heard.words] == ["a", "b", "c"]
