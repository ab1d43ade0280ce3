"""Folds the many ways of typing a character into one, and drops what has no sound."""

import unicodedata

_FOLDED = {"’": "'", "‘": "'", "ʼ": "'", "−": "-", "‐": "-", "‑": "-", "㎡": "m²", "㎥": "m³"}
_FOLDED |= {"|": ", ", "•": ", ", "⁄": "/", "µ": "μ", "〜": "~", "™": " ", "®": " ", "№": "#"}
_FOLDED |= {"ⁿ": "^n", "㎢": "km²", "㎠": "cm²", "㎤": "cm³", "⋯": "…"}
_KEPT = "，！？：；（）…→⁻⁰¹²³⁴⁵⁶⁷⁸⁹"


def fold(char: str) -> str:
    """Return the plain form of a character, such as a full-width digit or a ligature."""
    if char in _KEPT or char in _FOLDED:
        return _FOLDED.get(char, char)
    category = unicodedata.category(char)
    if category == "Nd":
        return str(unicodedata.digit(char))
    if category == "Cf" or char in "\ufe0e\ufe0f\u20e3":
        return ""
    folded = unicodedata.normalize("NFKC", char)
    if category == "No" and not "₀" <= char <= "₉":
        return f" {folded.replace('⁄', '/')} " if folded.isascii() or "⁄" in folded else " "
    is_picture = category in ("So", "Sk") and char >= "\u2190" and not folded.isascii()
    return " " if is_picture or category[0] in "CZ" or char == "ℹ" else folded
