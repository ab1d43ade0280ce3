"""Lists the languages that have a module, and finds one by its code or by a text."""

from functools import cache
from importlib import import_module

from .english import ENGLISH
from .language import Language
from .neutral import neutral
from .scripts import base_language

# Each module defines its `Language` under its own name in capitals.
MODULES = [
    "english",
    "mandarin",
]


def known_languages() -> list[Language]:
    return [_defined_in(module) for module in MODULES]


def language_for(locale: str | None) -> Language:
    """Return the language of a code or a locale, such as `zh` or `en_US`, or else a neutral one."""
    code = base_language(locale or "")
    return next((one for one in known_languages() if one.code == code), None) or neutral(code)


def language_of(text: str, otherwise: Language = ENGLISH) -> Language:
    """Return the language that a text is written in, or `otherwise` if its writing can't tell."""
    found = (one for one in known_languages() if one.prevails_in and one.prevails_in(text))
    return next(found, otherwise)


def detected_codes() -> set[str]:
    """Return the codes of the languages that `language_of` tells apart."""
    return {ENGLISH.code, *(one.code for one in known_languages() if one.prevails_in)}


def language_appearing_in(text: str) -> Language:
    """Return a language that some part of a text is written in, or else English."""
    found = (one for one in known_languages() if one.appears_in and one.appears_in(text))
    return next(found, ENGLISH)


@cache
def _defined_in(module: str) -> Language:
    return getattr(import_module(f".{module}", __package__), module.upper())
