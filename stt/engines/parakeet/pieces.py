"""Holds what steers Parakeet's choice of tokens: the call's script, and its vocabulary."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import SupportsIndex

import numpy as np
from tokenizers import Tokenizer

from ....languages.scripts import scripts_of_language
from ...protocol import MAX_VOCABULARY_CHARS, HeardWord

MAX_PHRASE_WORDS = 5  # A longer entry is a prompt, whose words count one by one.


class Pieces:
    """The text of each token, with a space before a word's first."""

    def __init__(self, tokenizer: Path, count: int, language: str | None) -> None:
        known = Tokenizer.from_file(str(tokenizer))
        self._pieces = [(known.id_to_token(n) or "").replace("▁", " ") for n in range(count)]
        is_allowed = [*(_is_written_in(piece, language) for piece in self._pieces[:-1]), True]
        self.penalties = np.where(is_allowed, 0, -np.inf).astype(np.float32)
        """Adding these to the logits rules out other scripts. The last token is the blank."""

    def __getitem__(self, token: SupportsIndex) -> str:
        return self._pieces[token]


class Vocabulary:
    """The phrases that callers are expected to say, in lower case and each after a space."""

    def __init__(self, entries: Sequence[str] = ()) -> None:
        listed = ", ".join(entries)[:MAX_VOCABULARY_CHARS]
        parts = [part.split() for part in re.split(r"[,;:?!]|\.(?!\w)", listed)]
        phrases = [" ".join(words) for words in parts if len(words) <= MAX_PHRASE_WORDS]
        phrases += [word for words in parts if len(words) > MAX_PHRASE_WORDS for word in words]
        self.phrases = {f" {phrase.lower()}" for phrase in phrases if phrase}
        self.beginnings = {one[:end] for one in self.phrases for end in range(1, len(one) + 1)}
        # Only capitals inside a word are kept, since "IT support" must not change every "it".
        names = re.findall(r"\b\w*[a-z][A-Z]\w*", listed)
        self._spellings = {name.lower(): name for name in names}

    def spelled_as_given(self, words: list[HeardWord]) -> list[HeardWord]:
        """Give words such as "iPhone" and "McDonald" the capitals that the vocabulary has."""

        def respelled(found: re.Match[str]) -> str:
            return self._spellings.get(found[0].lower(), found[0])

        return [replace(word, text=re.sub(r"\w+", respelled, word.text)) for word in words]


def _is_written_in(piece: str, language: str | None) -> bool:
    if piece.startswith("<"):  # It is a marker that the tokenizer shares with other models.
        return False
    if language is None or piece.isascii():
        return True
    scripts = {unicodedata.name(char).split()[0] for char in piece if char.isalpha()}
    # With accented letters, a lone English word would often come out as another language's.
    return scripts <= (set() if language == "en" else scripts_of_language(language))
