import inflect
from hypothesis import given
from hypothesis import strategies as st

from support.text import plain
from voxline.languages.english.numbers import cardinal, ordinal

INFLECT = inflect.engine()


@given(st.one_of(st.integers(0, 130), st.integers(0, 10**6), st.integers(0, 10**15 - 1)))
def test_number_words_agree_with_inflect(number):
    words = INFLECT.number_to_words(number, andword="")
    assert cardinal(str(number)) == plain(words)
    assert ordinal(str(number)) == plain(INFLECT.ordinal(words))
