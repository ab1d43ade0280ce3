"""Tells cues, such as `[happy]` and `*sighs deeply*`, from emphasis and ordinary brackets.

The words decide. Square brackets seldom hold anything else, so they need the least evidence.
Asterisks and parentheses need more, and most in the middle of a sentence.
"""

import enum
import re
from typing import NamedTuple

from ....languages.reading.rules import any_of
from ....languages.scripts import HAN, is_cjk
from ..tokens import Cue
from . import cue_words as known
from .marks import Undecided

_CLOSERS = {"[": "]", "【": "】", "<": ">", "(": ")）", "（": ")）", "*": "*", "_": "_"}
_SQUARE, _EMPHASIS = "[【", "*_"
_OPENER = re.compile(r"[\[【<（]|(?<![A-Za-z\d\]])\(|(?<![A-Za-z\d*_按\\])[*_]")
_CONTENT = re.compile(rf"[A-Za-z][A-Za-z ,'’:=-]{{0,79}}|[{HAN}][{HAN}，、:：]{{0,23}}")
_SQUARE_CONTENT = re.compile(r" ?[^\W\d_][\w ,'’:=，、：-]{0,79}| ")
_LABELLED = re.compile(rf"(?:({known.LABELS})|{known.ACTION_LABELS}) ?[:=：] ?(\w.*)", re.I)
_LABELLED_WORD = re.compile(f"{known.LABELS}|{known.ACTION_LABELS}")
_SENTENCE_START = re.compile(
    r"(?:^|[.!?…。！？～~\n\]】>*_)）]|[^\x00-\u2600\u3000-\uffff])[\"“”\s]*\Z"
)
_AFTER_A_WORD = re.compile(r"\b(?!(?:oh|ah|well|um|uh|hmm|so|but)\b)(\w+) \Z", re.I)
_SUBJECTS = re.compile(
    r"(?i:s?he|it|who|that|one|\w+ly|always|never|just|still|a|the|to|of|is|was|are|am|m|s|re|be)"
)
_NOUN_PHRASE = re.compile(r"\b(?:[A-Z]\w*|(?i:the|an?|my|y?our|his|her|its|their|this) \w+) \Z")
_NEW_SENTENCE = re.compile(r" ?[A-Z\[]|\s*\Z")
_TAG = re.compile("[a-z]{3,}(?: [a-z]+){0,2}")
_CHINESE_WORD = re.compile(any_of(list(known.CHINESE_WORDS)))
_FILLERS = known.MODIFIERS | known.ADVERBS | known.FEELINGS
_FIRST_WORDS = known.GESTURES | known.VERBS | known.NOUNS | known.MANNERS


class _Kind(enum.Enum):
    STYLE = "a feeling or a manner"
    GESTURE = "an action whose words are seldom anything else"
    NOUN = "an action whose words may be ordinary ones"


class _Place(NamedTuple):
    """Where a possible cue stands."""

    opener: str
    starts_sentence: bool
    last_word: str  # The word right before it, unless punctuation comes between.
    follows_noun: bool


def read_cue(source: str, at: int, finished: bool) -> Cue | None:
    """Return the cue that opens at `at`, if one does. Raises Undecided if it is too soon to say."""
    if not _OPENER.match(source, at):
        return None
    opener, before = source[at], source[max(0, at - 24) : at]
    found = (_SQUARE_CONTENT if opener in _SQUARE else _CONTENT).match(source, at + 1)
    content, end = (found[0], found.end()) if found else ("", at + 1)
    last = _AFTER_A_WORD.search(before)
    starts, follows_noun = bool(_SENTENCE_START.search(before)), bool(_NOUN_PHRASE.search(before))
    place = _Place(opener, starts, last[1] if last else "", follows_noun)
    if not _may_begin_a_cue(content.lstrip(), place):
        return None
    if end == len(source) and not finished:
        raise Undecided
    if not (content.strip() and source.startswith(tuple(_CLOSERS[opener]), end)):
        return None
    # What follows tells a link, and a word that its sentence needs.
    name, sequel = " ".join(content.split()), source[end + 1 : end + 3]
    if not finished and sequel in ("", " ") and opener not in "<（【":
        raise Undecided
    if opener == "[" and sequel.startswith("("):
        return None
    if labelled := _LABELLED.fullmatch(name):
        return Cue(labelled[2], end + 1, is_style=bool(labelled[1]))
    if is_cjk(name[0]):
        kind = _chinese_cue(name, place)
    else:
        kind = _english_cue(name, place, "" if opener in "<（【" else sequel)
    return kind and Cue(name, end + 1, is_style=kind is _Kind.STYLE)


def _may_begin_a_cue(content: str, place: _Place) -> bool:
    """Tell from the words that are complete whether to read on, so that others do not wait."""
    words = re.findall(r"([a-z]+)[^a-z]", content.lower())
    first = next((word for word in words if word not in _FILLERS), None)
    if not first or first in _FIRST_WORDS or _LABELLED_WORD.fullmatch(first):
        return True
    return place.starts_sentence if place.opener in _SQUARE else _has_unknown_verb(content, place)


def _has_unknown_verb(content: str, place: _Place) -> bool:
    """Tell whether a sentence opens as "*adjusts her hat*" does. Emphasis would have a capital."""
    verb = re.match(r"(?:[a-z]+ly )?([a-z]+[a-rt-z]s) ", content)
    is_placed = place.starts_sentence and place.opener in "*["
    return is_placed and verb is not None and verb[1] not in known.NOT_VERBS


def _english_kind(name: str) -> _Kind | None:
    """Return what the words would be as a cue, wherever they stand."""
    words = re.findall("[a-z]+", name.lower())
    core = [word for word in words if word not in _FILLERS]
    if not core:
        return None if known.MODIFIERS.issuperset(words) else _Kind.STYLE
    if known.MANNERS.issuperset(core):
        return _Kind.STYLE
    # "Leans in" is a gesture, and "Breathing exercises" is a title.
    is_title = name[0].isupper() and len(core) > 1 and core[1] not in known.COMPLEMENTS
    if core[0] in known.GESTURES and not is_title:
        return _Kind.GESTURE
    if core[0] in known.VERBS and not known.COMPLEMENTS.isdisjoint(core[1:3]):
        return _Kind.GESTURE if core[0].endswith("s") else _Kind.NOUN
    if len(core) == 1 and core[0] in known.NOUNS:
        return _Kind.GESTURE if core[0] in known.SOUNDS else _Kind.NOUN
    return None


def _english_cue(name: str, place: _Place, sequel: str) -> _Kind | None:
    """Return the kind of cue, or None if the words are part of what is said."""
    kind = _english_kind(name) or (_Kind.GESTURE if _has_unknown_verb(name, place) else None)
    is_one_word, goes_on = name.isalpha(), bool(re.match(" ?[a-z]", sequel))
    if place.opener == "<":
        return kind if is_one_word else None
    if place.opener in _SQUARE:
        # Any few words in lower case are a tag if they stand before a sentence.
        is_tag = place.starts_sentence and _TAG.fullmatch(name) and _NEW_SENTENCE.match(sequel)
        return kind or (_Kind.NOUN if is_tag and name.split()[0] not in known.EDITORIAL else None)
    if goes_on and name[0].isupper():
        return None  # "*Waves* carry energy."
    if place.last_word and place.opener in _EMPHASIS:
        may_be_verb = is_one_word and goes_on and (place.follows_noun or name[-1] != "s")
        is_verb = may_be_verb or _SUBJECTS.fullmatch(place.last_word)
        return kind if kind is _Kind.GESTURE and not (is_verb or "ing" in name) else None
    if place.last_word:
        is_brief = len(set(name.lower().split()) - _FILLERS) == 1
        return kind if kind is _Kind.GESTURE and is_brief else None
    if kind is _Kind.GESTURE or name in known.MANNERS & known.GESTURES:
        return kind
    is_stressed = place.opener in _EMPHASIS and name[0].isupper()
    return kind if place.starts_sentence and not (goes_on or is_stressed) else None


def _chinese_cue(name: str, place: _Place) -> _Kind | None:
    """Return the kind of cue, or None if the words are part of what is said."""
    words = _CHINESE_WORD.findall(name)
    has_gesture = not known.CHINESE_GESTURES.isdisjoint(words)
    if "".join(words) != name:
        is_action = has_gesture or known.CHINESE_NARRATION.search(name)
        is_placed = place.starts_sentence and place.opener != "<"
        is_cue = is_action and is_placed and not known.CHINESE_NOTES.search(name)
        return _Kind.GESTURE if is_cue else None
    # Within a sentence, parentheses explain a word, and asterisks stress it.
    stands_apart = place.opener == "[" or place.starts_sentence
    if has_gesture and (stands_apart or place.opener not in _EMPHASIS or len(name) > 1):
        return _Kind.GESTURE
    if stands_apart and not known.CHINESE_NOUNS.isdisjoint(words):
        return _Kind.NOUN
    return _Kind.STYLE if stands_apart and not known.CHINESE_FEELINGS.isdisjoint(words) else None
