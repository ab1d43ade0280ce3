"""Writes the numbers of a transcript in digits, in the languages that `text2num` knows.

The library finds the numbers, and this module chooses which of them to believe. Left to itself it
makes "grazie 1000" of "grazie mille", and "2 1000000" of "2 millions".
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import text_to_num

CODES = frozenset({"da", "de", "en", "es", "fr", "it", "nl", "pt"})

_TOKEN = re.compile(r"\d+(?:[.,]\d+)+|\w+(?:['’-]\w+)*|\S")
# Words for these need a number before them, or they are often figures of speech.
_SCALES = {10**power for power in (2, 3, 6, 9, 12)}
_SCALE_LEADS = {"pour", "por", "per", "eine", "halbe", "halve", "medio", "meio", "mezzo", "paar"}


@dataclass
class _Token:
    """A word or a mark, as the library takes it."""

    word: str

    def text(self) -> str:
        return self.word

    def nt_separated(self, previous: object) -> bool:
        return False

    def not_a_number_part(self) -> bool:
        return False


@dataclass
class _Number:
    start: int
    """The index of its first token."""
    end: int
    digits: str
    is_small: bool
    """It is one word for less than ten, and so may be an article or a verb, as "sei" is."""
    opens_with_scale: bool


def write_numbers(text: str, code: str) -> str:
    """Return `text` with its numbers in digits. Small counts and doubtful numbers stay words."""
    tokens = list(_TOKEN.finditer(text))
    words = [token[0] for token in tokens]
    word_count = sum(word[0].isalnum() for word in words)
    parts, done = list[str](), 0
    for run in _runs(list(_numbers(words, code)), words):
        is_whole_turn = word_count == run[0].end - run[0].start
        for number in run if is_whole_turn else _believed(run, words):
            start, end = tokens[number.start].start(), tokens[number.end - 1].end()
            # A German ordinal's full stop also ends its sentence.
            digits = number.digits.rstrip(".") if text.startswith(".", end) else number.digits
            parts += text[done:start], digits
            done = end
    return "".join([*parts, text[done:]])


def _numbers(words: list[str], code: str) -> Iterator[_Number]:
    found = {one.start: one for one in text_to_num.find_numbers([*map(_Token, words)], code, 0)}
    for index, word in enumerate(words):
        if one := found.get(index):
            is_small = one.value < 10 and one.end == index + 1
            opens_with_scale = _is_scale(word, code)
            # The library reads "deux virgule cinq millions" as 2,5000000.
            if re.search(r"\d[,.]\d", one.text) and _is_scale(words[one.end - 1], code):
                yield _Number(index, one.end - 1, one.text, False, opens_with_scale)
                yield _Number(one.end - 1, one.end, "", False, True)
            else:
                yield _Number(index, one.end, one.text, is_small, opens_with_scale)
        elif word[0].isdecimal():
            yield _Number(index, index + 1, word, len(word) == 1, False)


def _is_scale(word: str, code: str) -> bool:
    try:
        return text_to_num.text2num(word, code) in _SCALES
    except ValueError:
        return False


def _runs(numbers: list[_Number], words: list[str]) -> Iterator[list[_Number]]:
    """Group the numbers that have at most a comma between them."""
    run = list[_Number]()
    for number in numbers:
        if run and (number.start > run[-1].end + (words[run[-1].end] == ",")):
            yield run
            run = []
        run.append(number)
    if run:
        yield run


def _believed(run: list[_Number], words: list[str]) -> list[_Number]:
    # "Entre cent et deux cents" is found as 102 and 100.
    if any(number.opens_with_scale for number in run[1:]):
        return []
    first = run[0]
    if first.opens_with_scale:
        # Here the scale may belong to the word before, as in "eine Million" and "pour cent un an".
        is_led = first.start > 0 and words[first.start - 1].lower() in _SCALE_LEADS
        if is_led or first.end == first.start + 1:
            return []
    # Small numbers are digits when they are dictated. Commas make a short list likelier to be talk.
    is_dictated = len(run) > (3 if "," in words[first.start : run[-1].end] else 2)
    return [number for number in run if is_dictated or not number.is_small]
