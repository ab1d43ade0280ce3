"""What depends on a writing system and not on a language: spaces, letters and speaking time."""

import re
import unicodedata

HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
CJK_MARKS = "。！？，；：、"
CLOSERS = "\"'”»)）」』】》"
SYLLABLE_S = 0.22  # A Chinese character at an ordinary pace: the unit of `length`.
_LETTERS_PER_UNIT = 3.2  # English runs at about 14.5 characters a second, spaces included.

_HAN = re.compile(f"[{HAN}]")
_COMMON_HAN = re.compile("[\u4e00-\u9fff]")
_CJK = re.compile(f"[{HAN}{CJK_MARKS}]")
# The scripts of languages that are not written in Latin letters alone, by Unicode's names.
_OF_LANGUAGE = {
    "CJK": "zh cmn yue ja",
    "CYRILLIC": "ru uk be bg mk sr kk ky mn",
    "ARABIC": "ar fa ur ku",
    "DEVANAGARI": "hi ne mr",
    "GREEK": "el",
    "GEORGIAN": "ka",
    "ARMENIAN": "hy",
    "HEBREW": "he",
    "HANGUL": "ko",
    "BENGALI": "bn",
    "MALAYALAM": "ml",
    "TELUGU": "te",
    "TAMIL": "ta",
    "THAI": "th",
}


def is_cjk(char: str) -> bool:
    """Return whether `char` is a Chinese character or mark, which takes no space beside it."""
    return bool(_CJK.match(char))


def join(words: list[str]) -> str:
    text = ""
    for word in filter(None, words):
        text += word if not text or is_cjk(text[-1]) or is_cjk(word[0]) else f" {word}"
    return text


def length(spoken: str) -> float:
    """Return the speaking time, counted in Chinese characters."""
    han = len(_HAN.findall(spoken))
    others = len(_CJK.sub("", spoken))
    return han + (others + 1) / _LETTERS_PER_UNIT if others else han


def base_language(locale: str) -> str:
    code = re.split("[-_]", locale.lower())[0]
    return "zh" if code == "cmn" else code


def has_han(text: str) -> bool:
    return bool(_COMMON_HAN.search(text))


def is_much_han(text: str) -> bool:
    """Tell whether Chinese characters and marks take over a fifth of the time to say a text."""
    latin = len(re.findall("[A-Za-z]", text)) / _LETTERS_PER_UNIT
    return 4 * len(_CJK.findall(text)) > latin


def word_count(words: str) -> float:
    """Count words, with two Chinese characters as one."""
    return len(_COMMON_HAN.sub(" ", words).split()) + len(_COMMON_HAN.findall(words)) / 2


def scripts_of_language(locale: str) -> frozenset[str]:
    code = base_language(locale)
    return frozenset(["LATIN", *(s for s, codes in _OF_LANGUAGE.items() if code in codes.split())])


def scripts_in(word: str) -> set[str]:
    if word.isascii():
        return {"LATIN"} if any(map(str.isalpha, word)) else set()
    letters = (char for char in word if unicodedata.category(char) in ("Lu", "Ll", "Lo"))
    names = [unicodedata.name(char, "CJK").split()[0] for char in letters]
    # A lone Greek letter is a symbol, which every voice calls by its name.
    return set(names) - {"FEMININE", "MASCULINE", "GREEK" if names.count("GREEK") == 1 else ""}


def script_name(script: str) -> str:
    names = {"CJK": "Chinese", "HIRAGANA": "Japanese", "KATAKANA": "Japanese", "HANGUL": "Korean"}
    return names.get(script, script.title())
