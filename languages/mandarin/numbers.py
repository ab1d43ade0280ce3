"""Spells out numbers in Mandarin."""

import re

import cn2an

from ..reading.rules import pairs

SIGNS = {"-": "负", "–": "负", "+": "正", "±": "正负"}
SIGN_NAMES = pairs(
    r". 点, @ at, / 斜杠, \ 反斜杠, - 杠, _ 下划线, : 冒号, + 加, ~ 波浪号, # 井, * 星, & 和"
)


def digits(text: str, one: str = "一") -> str:
    return "".join(f"零{one}二三四五六七八九"[int(char)] for char in text if char.isdigit())


def cardinal(number: str) -> str:
    if number[0] in SIGNS:
        return SIGNS[number[0]] + cardinal(number[1:])
    whole, _, decimals = re.sub("[, ]", "", number).partition(".")
    said = digits(whole) if len(whole) > 16 else cn2an.an2cn(str(int(whole or 0)))
    said = re.sub("^二(?=[百万亿])|(?<!十)二(?=千)", "两", said)
    return f"{said}点{digits(decimals)}" if decimals else said


def count(number: str) -> str:
    """Spell out a number that stands before a measure word."""
    return "两" if number == "2" else cardinal(number)
