"""Finds the Chinese characters that a voice which reads through pinyin can't say."""

import re
from collections.abc import Container

from ...languages.scripts import HAN

RARE_HAN = "RARE_HAN"  # They are reported as a script of their own.

_HAN = re.compile(f"[{HAN}]")


class PinyinDictionary:
    """The characters that pypinyin has a reading for. The constructor blocks to load them."""

    def __init__(self) -> None:
        from pypinyin.constants import PINYIN_DICT  # Its dictionaries take 50 MB.

        self._known: Container[int] = PINYIN_DICT

    def lacks(self, word: str) -> bool:
        return any(ord(char) not in self._known for char in _HAN.findall(word))
