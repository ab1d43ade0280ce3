"""Defines how a language's text is read aloud."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from re import Pattern

from .rules import Rules


@dataclass(frozen=True, kw_only=True)
class SayAsWords:
    """Words for the kinds of text that SSML's `say-as` names. Numbers are given as digits."""

    sign_names: Mapping[str, str]
    digits: Callable[[str], str]
    cardinal: Callable[[str], str]
    ordinal: Callable[[str], str]
    fraction: Callable[[str | None, str, str], str]
    """It takes the whole part, if there is one, the numerator and the denominator."""
    date: Callable[[str, str, str], str]
    """It takes the year, the month and the day, of which any may be empty."""
    phone_number: Pattern[str]
    """This matches a local number that is written in one piece, and captures its groups."""
    phone_digits: Callable[[str], str]


@dataclass(frozen=True, kw_only=True)
class Breaks:
    """What shows where a text may be cut, and how much of an unfinished one can be read."""

    looks_ahead: Callable[[str, int], bool]
    """Tells whether the word that ends at this offset can't be read until the next is known."""
    last_number: Pattern[str]
    """This matches a number, with its unit or ending, and a full stop at the end of the text."""
    sentence_break: Pattern[str]
    """This matches what follows an abbreviation whose full stop also ends the sentence."""
    title: Pattern[str]
    """A title or an initial, as written, is never parted from the next word."""
    not_titles: tuple[str, ...]
    """These look like a title, but are ordinary words if they are spoken so."""
    binds_to_next: Pattern[str]
    """A cut after one of these words sounds bad."""


@dataclass(frozen=True, kw_only=True)
class Reader:
    rules: Rules
    """These turn numbers, symbols and abbreviations into words."""
    say_as: SayAsWords | None = None
    """Without these, `say-as` can only spell."""
    breaks: Breaks | None = None
    """Without these, English's are used."""
