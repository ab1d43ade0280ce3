"""Finds the text that Whisper makes up: sound descriptions, stock phrases and loops."""

import re

# Whisper describes sounds in brackets: [BLANK_AUDIO], (coughs), *sigh*. It writes speech in them
# too, as in (415) 555-0123 and 401(k). The token limit may cut off the closing one.
_BRACKETED = re.compile(
    r"\[[^][\d]*(?:]|\Z)|(?<![A-Za-z\d])(?:[(（][^()（）\d]*(?:[)）]|\Z)|\*(?! )[^*\d]+(?<! )\*)"
)
_SOUND = re.compile(
    r"\b(?:cough|laugh|chuckl|giggl|sigh(?!t)|sneez|sniff|gasp|groan|yawn|breath|(?:in|ex)hal"
    r"|inaudible|unintelligible|indistinct|mumbl)|\b(?:throat|music|noise|applause|silence|static"
    r"|audio|speech|speaking|crying|barking|beeps?|beeping|pause)\b|咳|笑|[叹嘆][气氣]|音[乐樂]|掌[声聲]",
    re.I,
)
# A description has no speaker and nobody who is spoken to.
_SPEECH = re.compile(
    r"\b(?:i|me|my|we|our|you|your|it|that|this|yes|yeah|not|ok|okay|please|sorry|thanks|stop)\b"
    r"|\bno\b(?! (?:audi|speech|sound|dialog))|[我你您]|不是|[?？]",
    re.I,
)
# Unless it names a sound, a description is no number, letter, day or answer either.
_ANSWER = re.compile(
    r"\b(?:zero|oh|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|hundred"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|thousand|tomorrow|tonight|sure|correct|right"
    r"|(?:to|mon|tues|wednes|thurs|fri|satur|sun)day)\b"
    r"|\A\W[a-z]\W\Z|[零〇幺一二两三四五六七八九十]{2}|[今明后]天",
    re.I,
)
_NAME = re.compile(r"\[[A-Z][a-z]+(?: [A-Z][a-z]+)*]")
_BETWEEN_SENTENCES = re.compile(r"(?:\A|[.!?…。！？♪\])）*>])[\s\"”-]*\Z")
MAX_DESCRIPTION_WORDS = 6
# Subtitle credits from its training data, which Whisper gives for noise.
_CREDITS = re.compile(
    r"thanks? (you )?for watching|subtitles by|please subscribe|字幕|谢谢观看|普通话的句子", re.I
)
# Whisper gives these for a cough or a click, which is too short to hold them.
_STOCK = re.compile(r"(thank you|you|the|bye[ -]bye)\W*$", re.I)
# Twice the pace of fast speech, after a first word that may be any length.
MAX_LETTERS_PER_S, FIRST_WORD_LETTERS = 35, 8

_LOOPS = (
    r"^(.+) \1$",  # Everything twice.
    r"\b(\w.{11,100}?) \1\b",  # A long phrase twice.
    r"\b(\w.{0,11}?)( \1){2}\b",  # A short one three times.
    r"([^\W\d]{1,16}?)\1{3}",  # Four times, in a script without spaces.
)


def without_hallucinations(text: str, voice_s: float) -> str:
    """Return `text` without what can't have been said in `voice_s` of voice."""
    text = " ".join(_BRACKETED.sub(_unless_described, text).replace("♪", " ").split())
    letters = sum(char.isalnum() for char in text)
    too_many = letters > FIRST_WORD_LETTERS + MAX_LETTERS_PER_S * voice_s
    is_stock = (voice_s < 0.8 and has_credits(text)) or (voice_s < 0.25 and _STOCK.match(text))
    return "" if not letters or too_many or is_stock else text


def has_credits(text: str) -> bool:
    return bool(_CREDITS.search(text))


def repeats_itself(text: str) -> bool:
    """Tell whether `text` looks like the loop that a short window can send Whisper into."""
    words = " ".join(re.findall(r"\w+", text.lower()))
    return any(re.search(loop, words) for loop in _LOOPS)


def _unless_described(found: re.Match[str]) -> str:
    """Return the bracketed text, or a space if it describes a sound."""
    bracketed, text = found[0], found.string
    return " " if _describes(bracketed, text[: found.start()], text[found.end() :]) else bracketed


def _describes(bracketed: str, before: str, after: str) -> bool:
    if _SPEECH.search(bracketed):
        return False
    if len(bracketed.split()) > MAX_DESCRIPTION_WORDS:
        return bracketed[0] + bracketed[-1] == "[]"
    if _SOUND.search(bracketed):
        return True
    if _ANSWER.search(bracketed):
        return False
    # The sounds are too many to list, so any few words count where no sentence needs them.
    if _BETWEEN_SENTENCES.search(before):
        opens_sentence = bracketed[0] != "[" and bracketed.istitle() and re.match(" [a-z]", after)
        return not opens_sentence
    return bracketed[0] == "[" and not _NAME.fullmatch(bracketed)
