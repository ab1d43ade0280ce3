import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxline.probe.words import has_phrase, word_errors


@pytest.mark.parametrize(
    ("said", "heard"),
    [
        ("uh the amount is one hundred and thirty five dollars", "The amount is $135."),
        ("five dollars", "$5.00"),
        ("twelve hundred", "1,200"),
        ("seven one five one three nine zero seven eight seven", "715-139-0787"),
        ("seven zero zero two three", "700. Two, three."),
        ("zero zero one main that's m a i n", "001 Main, that’s M-A-I-N."),
        ("a new one", "A new 1"),
        ("i would like a twelve ounce", "I'd like a 12oz"),
        ("two percent milk", "2% milk"),
        ("okay alright the second", "OK, all right, the 2nd."),
        ("一百三十五元", "135元。"),
    ],
)
def test_two_ways_to_write_the_same_speech_are_equal(said, heard):
    assert word_errors(said, heard)[0] == word_errors(heard, said)[0] == 0


@pytest.mark.parametrize(
    ("said", "heard", "counts"),
    [
        ("i lost my debit card", "I watched my debit card.", (1, 5)),
        ("seven zero zero two three", "7023", (1, 5)),
        ("savings", "", (1, 1)),
        ("savings", "my savings account", (2, 1)),
        ("今天天气很好", "今天天汽很好。", (1, 6)),
    ],
)
def test_errors_are_counted_in_words_digits_and_characters(said, heard, counts):
    assert word_errors(said, heard) == counts


def test_a_phrase_must_be_heard_in_whole_words():
    assert has_phrase("A 16-ounce iced mocha.", "sixteen ounce")
    assert not has_phrase("Ice cream, please", "iced") and not has_phrase("creamer", "cream")


@given(st.text())
def test_any_text_equals_itself(text):
    assert word_errors(text, text)[0] == 0
