"""Checks IPA and pinyin as people type them, and brings each into one form."""

import re
import unicodedata

from ...languages.scripts import HAN
from .tokens import Pronunciation

ENDINGS = {"'s": "z", "'d": "d", "'ll": "əl", "'re": "ɚ", "'ve": "əv"}  # With their IPA.

# Keyboards lack these IPA signs. The dots between syllables would be full stops to a voice.
_TYPED_IPA = str.maketrans("':,g", "ˈːˌɡ", ".()")
_NOT_IPA = re.compile(r"[^a-z æçðøħŋœβθχ\u01c0-\u01c3\u0250-\u036f\u1d00-\u1dbfⁿ‿]")
_ONLY_IPA = re.compile("[\u0250-\u02af\u02c8\u02cc\u02d0]")

_TONE_MARKS = {"\u0304": "1", "\u0301": "2", "\u030c": "3", "\u0306": "3", "\u0300": "4"}
_TONE = re.compile(f"[0-9{''.join(_TONE_MARKS)}]")
_FINAL = "[iu]?ang|i?ong|[ei]ng|[iuv]?an|[eiuv]n|i?ao|u?ai|ei|ou|er|i[aeu]|u[aeio]|ve|[aeiouv]"
_SYLLABLE = re.compile(f"(?:[zcs]h|[bpmfdtnlgkhjqxrzcsyw])?(?:{_FINAL})(?![aeiouv])")
_CHINESE = re.compile(f"[{HAN}]+")


def ipa(typed: str) -> Pronunciation:
    """Parse IPA. Raises ValueError if it holds anything else."""
    sounds = " ".join(typed.replace("’", "'").replace("-", "").translate(_TYPED_IPA).split())
    if stray := _NOT_IPA.search(unicodedata.normalize("NFD", sounds)):
        raise ValueError(f"{stray[0]!r} is not a sign of IPA")
    if not sounds.strip("ˈˌː "):
        raise ValueError("the IPA is empty")
    return Pronunciation("ipa", sounds)


def is_ipa(typed: str) -> bool:
    """Tell whether a text can only be IPA, between its slashes."""
    return typed.startswith("/") and typed.endswith("/") and bool(_ONLY_IPA.search(typed))


def pinyin(typed: str, word: str) -> Pronunciation:
    """Parse the pinyin of a Chinese word. Raises ValueError unless it fits the word."""
    syllables = _syllables(typed)
    if not _CHINESE.fullmatch(word):
        raise ValueError("pinyin is only for a word of Chinese characters: respell this one")
    if len(syllables) != len(word):
        raise ValueError(
            f"pinyin needs one syllable a character: {len(word)}, not {len(syllables)}"
        )
    return Pronunciation("pinyin", " ".join(syllables))


def pronunciation_in(value: str, word: str) -> Pronunciation | None:
    """Parse a lexicon's value for `word`. Return None if it is a respelling."""
    if value[0] == "/" or value[-1] == "/":
        if value[0] != value[-1]:
            raise ValueError("IPA needs a slash at each end")
        return ipa(value[1:-1])
    if _ONLY_IPA.search(value.replace("ɑ", "a")):
        raise ValueError("IPA must stand between slashes")
    has_tones = _TONE.search(unicodedata.normalize("NFD", value))
    if not _CHINESE.search(word):
        is_numbered = re.fullmatch(rf"(?:{_SYLLABLE.pattern}[1-5] ?)+", value)
        return pinyin(value, word) if is_numbered else None
    if not has_tones and all(map(_SYLLABLE.fullmatch, value.split())):
        raise ValueError("pinyin needs its tones, as in lv4 se4 or lǜ sè")
    is_pinyin = has_tones and not _CHINESE.search(value) and re.search("[^\\W\\d]", value)
    return pinyin(value, word) if is_pinyin else None


def with_ending(word: Pronunciation, ending: str) -> Pronunciation:
    """Return the sounds of a word with one of ENDINGS."""
    added, last = ENDINGS[ending.lower()], word.sounds[-1]
    if added == "z":
        added = "ɪz" if last in "szʃʒʧʤ" else "s" if last in "ptkfθ" else "z"
    return Pronunciation("ipa", word.sounds + added) if word.alphabet == "ipa" else word


def _syllables(typed: str) -> list[str]:
    """Split pinyin into syllables, each ending in its tone's digit."""
    text = unicodedata.normalize("NFD", unicodedata.normalize("NFKC", typed).lower())
    text = re.sub("u[\u0308:]", "v", text.replace("ɑ", "a"))
    syllables: list[str] = []
    for piece in re.findall(r"[^\s\d'’,-]+(?: ?\d+)?|\d+", text):
        letters, at = _TONE.sub("", piece).strip(), 0
        # A tone belongs to the letter that it follows.
        tones = {
            len(_TONE.sub("", piece[: tone.start()]).strip()) - 1: _TONE_MARKS.get(tone[0], tone[0])
            for tone in _TONE.finditer(piece)
        }
        parts = _SYLLABLE.findall(letters)
        if not parts or "".join(parts) != letters or max(tones.values(), default="5") > "5":
            raise ValueError(f"{unicodedata.normalize('NFC', piece)!r} is not a syllable of pinyin")
        for part in parts:
            tone = next((tones[i] for i in range(at, at + len(part)) if i in tones), "5")
            spelling = re.sub("(?<=[ln])ue", "ve", re.sub("(?<=[jqxy])v", "u", part))
            syllables.append(spelling + tone.replace("0", "5"))
            at += len(part)
    return syllables
