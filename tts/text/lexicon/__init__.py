"""A lexicon says how some words are pronounced, and is given as a mapping or a file."""

from .entries import Entry, Lexicon

__all__ = ["Entry", "Lexicon"]
