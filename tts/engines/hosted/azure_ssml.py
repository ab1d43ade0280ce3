"""Writes a phrase in Azure's dialect of SSML."""

import re
from html import escape

from ....languages.scripts import join
from ...text.tokens import Pronunciation
from ...voice import Phrase

MIN_SPEED, MAX_SPEED = 0.5, 2.0

# The styles of Azure's neural voices, each with other words for it.
_STYLES = {
    "advertisement_upbeat": "",
    "affectionate": "loving tender 亲切 撒娇",
    "angry": "anger furious mad 生气 愤怒",
    "assistant": "",
    "calm": "relaxed 平静 冷静",
    "chat": "casual",
    "cheerful": "happy happily joy joyful laugh laughs smile smiles smiling 开心 高兴 快乐 微笑",
    "customerservice": "",
    "depressed": "沮丧",
    "disgruntled": "annoyed frustrated 不满",
    "documentary-narration": "",
    "embarrassed": "shy blushes 害羞 尴尬",
    "empathetic": "sympathetic 同情",
    "envious": "jealous 羡慕",
    "excited": "excitedly enthusiastic 兴奋 激动",
    "fearful": "afraid fear nervous scared 害怕 紧张",
    "friendly": "warm warmly 友好",
    "gentle": "gently soft softly 温柔",
    "hopeful": "期待",
    "lyrical": "",
    "narration-professional": "",
    "narration-relaxed": "",
    "newscast": "",
    "newscast-casual": "",
    "newscast-formal": "",
    "poetry-reading": "",
    "sad": "sadly sadness unhappy crying 难过 伤心 悲伤",
    "serious": "stern 严肃",
    "shouting": "shout shouts 大喊",
    "sports_commentary": "",
    "sports_commentary_excited": "",
    "terrified": "惊恐",
    "unfriendly": "cold 冷淡",
    "whispering": "whisper whispers 小声 低声",
}
_STYLE_OF = {word: style for style, words in _STYLES.items() for word in [style, *words.split()]}
_CHINESE_WORDS = "|".join(word for word in _STYLE_OF if not word.isascii())
# A negation is taken with its word, so that "not happy" names no style.
_STYLE_WORD = re.compile(rf"(?:not |不太?)?(?:[a-z_-]+|{_CHINESE_WORDS})")
_VOWELS = "aeiouyæɐɑɒɔəɘɚɛɜɝɤɨɪɯɵøœʉʊʌʏ"
_ONSET = f"(?:tʃ|dʒ|[^{_VOWELS}ˈˌː\u0300-\u036f])[ʰʲʷ]?[{_VOWELS}]"
# This matches from a vowel to the next syllable: a stress mark, or one consonant and a vowel.
_RHYME = re.compile(f"[{_VOWELS}][^{_VOWELS}]*?(?=[ˈˌ]|{_ONSET})")
_NOT_XML = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def ssml(phrase: Phrase, voice: str, locale: str) -> str:
    words = [
        _word(word, phrase.pronunciations.get(index), locale)
        for index, word in enumerate(phrase.words)
    ]
    content = join(words)
    if phrase.speed != 1:
        speed = min(max(phrase.speed, MIN_SPEED), MAX_SPEED)
        content = f'<prosody rate="{speed - 1:+.0%}">{content}</prosody>'
    if style := _style(phrase.style or ""):
        content = f'<mstts:express-as style="{style}">{content}</mstts:express-as>'
    return (
        '<speak version="1.0" xmlns="http://www.w3.org/2001/10/synthesis"'
        f' xmlns:mstts="http://www.w3.org/2001/mstts" xml:lang="{_escaped(locale)}">'
        f'<voice name="{_escaped(voice)}">{content}</voice></speak>'
    )


def _style(description: str) -> str | None:
    """Return the last of Azure's styles that a description such as "calm, very happy" names."""
    words = _STYLE_WORD.findall(description.lower())
    return next((_STYLE_OF[word] for word in reversed(words) if word in _STYLE_OF), None)


def _word(word: str, pronunciation: Pronunciation | None, locale: str) -> str:
    """Write a word. Its punctuation stays outside `phoneme`, where it still makes a pause."""
    match pronunciation:
        case Pronunciation("ipa", sounds):
            alphabet, phones = "ipa", _ipa(sounds)
        case Pronunciation("pinyin", sounds) if locale.lower() == "zh-cn":
            alphabet, phones = "sapi", _sapi(sounds)
        case _:
            return _escaped(word)
    written = re.sub(r"\W+$", "", word) or word
    element = (
        f'<phoneme alphabet="{alphabet}" ph="{_escaped(phones)}">{_escaped(written)}</phoneme>'
    )
    return element + _escaped(word.removeprefix(written))


def _ipa(sounds: str) -> str:
    """Put dots between the syllables, without which Azure stresses the one before a stress mark."""
    return ".".join(_RHYME.sub(r"\g<0>.", word) for word in sounds.replace("ɡ", "g").split())


def _sapi(pinyin: str) -> str:
    """Respell pinyin in Azure's way: "lve4 se4" becomes "lue 4 - se 4"."""
    syllables = pinyin.replace("ve", "ue").split()
    return " - ".join(f"{syllable[:-1]} {syllable[-1]}" for syllable in syllables)


def _escaped(text: str) -> str:
    """Escape text for XML, which can't hold most control characters in any form."""
    return escape(_NOT_XML.sub(" ", text))
