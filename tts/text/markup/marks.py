"""Defines what markup is read as, and how a pause is carried into the plain text."""

from typing import NamedTuple

from ....languages.reading.marks import PAUSES

MAX_BREAK_S = 10.0


class Markup(NamedTuple):
    end: int
    plain: str = ""  # The text that takes its place.
    is_literal: bool = False  # Whether `plain` is the source itself.


class Undecided(Exception):
    """More text is needed to tell what the markup is."""


def pause_mark(seconds: float) -> str:
    return chr(ord(PAUSES[0]) + round(min(seconds, MAX_BREAK_S) * 1000))


def pause_s(mark: str) -> float:
    return (ord(mark) - ord(PAUSES[0])) / 1000
