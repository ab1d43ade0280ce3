"""Normalises plain text, as it arrives, into words to speak and places where it may be cut."""

import enum
import re
import unicodedata
from collections import deque

from .english import rules as english
from .english.abbreviations import LOOKS_AHEAD
from .mandarin import rules as mandarin
from .rules import CONTEXT_CHARS, Rules, any_of
from .scripts import CJK_MARKS, HAN, base_language, is_cjk, join
from .tags import BLOCK, ITEM, PAUSES, pause_s
from .tokens import Cut, Token
from .units import ENGLISH_UNITS, MANDARIN_UNITS


class Stall(enum.IntEnum):
    """How long it has been since more text arrived."""

    NONE = 0
    PAUSED = 1  # A final punctuation mark counts, although no space has followed it yet.
    STALLED = 2  # Everything is spoken except a word that may be unfinished, as "42" may.


_MAX_LOOKAHEAD = 400  # No rule looks this far ahead.
_MAX_TOKEN_CHARS = 80

_LETTER = (
    rf"[^\s\d{HAN}\x00-\x40\x5b-\x60\x7b-\xbf×÷\u2000-\u2bff\u3000-\u303f\ufe30-\ufe6f"
    rf"\uff00-\uffef{ITEM}{PAUSES}،؛؟।]"
)
_CLOSERS = "\"'”»)）」』】》"
_WORD = re.compile(rf"{_LETTER}{{1,40}}(?:['-]{_LETTER}{{1,20}}){{0,4}}")
_UNREAD_WORD = re.compile(
    r"\d\d?\.(?= )|"  # An ordinal, in many languages.
    rf"(?:{_LETTER}|[\d$€£%°+&=]|(?<=\w)[-'.,:/@](?=\w)|-(?=\d)){{1,60}}"
)
_HAN_RUN = re.compile(rf"[{HAN}]{{1,64}}")
_MARK = re.compile(
    rf"((?:[.,;:!?…—→{CJK_MARKS}،؛؟।]|--){{1,16}}|(?<= )[-–](?= )"
    rf"|(?<![!-~])\(|[（)）])[{_CLOSERS}]{{0,4}}"
)
_FULL_WIDTH = {".": "。", ",": "，", "!": "！", "?": "？", ";": "；", ":": "："}
_PAUSE = re.compile(f"[{PAUSES}]")
# Text is settled (its reading can't change) after one of these, unless LOOKS_AHEAD matches.
_SETTLES = re.compile(
    rf"(?:(?<![^ \n(\"“]){_LETTER}{{1,40}}(?:'[a-z]{{1,2}})?|[.,;:!?…][{_CLOSERS}]{{0,4}})(?= )"
    rf"|[{CJK_MARKS}][{_CLOSERS}]{{0,4}}(?=[{HAN}A-Za-z“])|[{HAN}](?=[{HAN}]{{5}})|[\n{PAUSES}]"
)
# Once the writer has paused, a final mark counts without the space that would prove it.
_LAST_MARK = re.compile(
    rf"(?:(?<![^ \n])(?:{_LETTER}{{1,40}}(?:'[a-z]{{1,2}})?)\."
    rf"|(?<![^ \n]){_LETTER}{{1,40}}[,;]"
    rf"|(?<![^ \n])[^\s/]{{1,60}}[!?]|[。！？；]|(?<![!-~])[，：])[{_CLOSERS}]{{0,4}}\Z"
)
# Once it has stalled, so does a full stop after a number, though a decimal point looks the same.
_LAST_NUMBER = re.compile(
    rf"\d(?:%|st|nd|rd|th|[A-Z]| ?[ap]\.m| ?(?:{any_of(ENGLISH_UNITS)}))?\.[{_CLOSERS}]{{0,4}}\Z"
)
_RUNS_INTO_HAN = re.compile(
    rf"[^\s!?;{HAN}{CJK_MARKS}{PAUSES}]{{1,60}}(?:(?<![.,;:!?A-Za-z\"')]) )?[“《]?[{HAN}]"
)
_BEFORE_A_WORD = re.compile(
    rf"[!-@°]{{1,40}}(?<![.,;:!?\"')]) (?!(?:{any_of(MANDARIN_UNITS)}|[ap]m)(?![a-z]))[a-z]{{2}}"
    rf"|\d{{1,2}}{ITEM}[A-Za-z]"
)
_BOUND = re.compile(r"(?:[A-Z]|Mrs?|Ms|Dr|Prof|St|Mt|No|e\.g|i\.e|vs)\.? ?")
_BINDS_TO_NEXT = re.compile(
    r"(?i:an?|the|of|to|in|on|at|for|with|and|or|my|your|is|I)|[在把被给从对和跟很不第这那]"
)
_NUMBER_GOES_ON = re.compile(r"(?<=\d[亿億万萬千百点點块塊])\d")
_BINDS_TO_LAST = "的地得了着过吗呢吧啊们里上中"


class Normalizer:
    """Turns text into tokens, emitting a word only once later text cannot change its reading."""

    def __init__(self, language: str) -> None:
        self.tokens: deque[Token] = deque()
        self._language = base_language(language)
        self._text, self._origins, self._at = "", list[int](), 0
        self._joinable = False  # Whether the next word, if no space precedes it, joins the last.
        self._has_han = self._language == "zh"
        self._latin: deque[str] = deque(maxlen=4)  # The words since the last Chinese one.
        self._last_word = "", ""  # As written, and as spoken.
        self._said_early = False  # Its full stop may yet prove to be inside an address or a number.

    @property
    def last_word_so_far(self) -> str:
        """The word of letters that the text ends in, if that alone has not become a token."""
        rest = self._text[self._at :]
        return rest[1:] if rest[:1] == " " and _WORD.fullmatch(rest, 1) else ""

    def read(self, plain: list[tuple[str, int]], finished: bool, stall: Stall) -> None:
        """Tokenize more text. `plain` holds its characters, each with its source offset."""
        drop = max(0, self._at - 3 * CONTEXT_CHARS)
        self._text = self._text[drop:] + "".join(char for char, _ in plain)
        self._origins = self._origins[drop:] + [origin for _, origin in plain]
        self._at -= drop
        settled = len(self._text) if finished else self._settled()
        if self._said_early and settled > self._at:
            self._reopen()
        if not finished and self._ends_after(stall):
            settled, self._said_early = len(self._text), self._text.endswith(".")
        while self._at < settled and self._next(settled):
            pass

    def _ends_after(self, stall: Stall) -> bool:
        """Tell whether the text's last mark is taken as final, now that no more has come."""
        text, at = self._text, self._at
        if stall == Stall.STALLED and _LAST_NUMBER.search(text, at):
            return not _HAN_RUN.search(text[-16:])  # Chinese has a full stop of its own.
        return bool(stall and _LAST_MARK.search(text, at) and not LOOKS_AHEAD.search(text[-12:]))

    def _settled(self) -> int:
        text, settled = self._text, len(self._text) - _MAX_LOOKAHEAD
        for end in reversed([found.end() for found in _SETTLES.finditer(text, self._at)]):
            if not LOOKS_AHEAD.search(text, max(0, end - 12), end):
                return max(end, settled)
        return settled

    def _reopen(self) -> None:
        """Speak the rest of a word, as when "com" follows "example.", or "5" follows "42."."""
        (written, word), self._said_early = self._last_word, False
        start = max(0, self._at - len(written) - 1)
        found = (rules := self._rules(start)) and rules.read(self._text, start)
        if found and found[0] > self._at:
            self._word(found[0], found[1].removeprefix(word).strip())

    def _next(self, settled: int) -> bool:
        """Read one word, mark or space. Return False if it reaches into unsettled text."""
        text, at = self._text, self._at
        if text[at] == " ":
            self._at, self._joinable = at + 1, False
            return True
        if run := _HAN_RUN.match(text, at):
            return self._han(run[0], settled)
        rules = self._rules(at)
        found = rules and rules.read(text, at)
        if not found and (word := (_WORD if rules else _UNREAD_WORD).match(text, at)):
            found = word.end(), unicodedata.normalize("NFC", word[0])
        mark = None if found else _MARK.match(text, at)
        end = found[0] if found else mark.end() if mark else at + 1
        if end > settled:
            return False
        if found and found[1]:
            self._latin += [text[at:end]] * text[at].isalpha()
            self._word(end, found[1])
        elif mark:
            self._punctuate(end, *_reading_of(mark))
        elif text[at] == BLOCK:
            self._punctuate(at, ".", Cut.PARAGRAPH)
        elif text[at] == ITEM:
            self._punctuate(at, ",", Cut.BOUND)
        elif _PAUSE.match(text, at):
            self._pause(pause_s(text[at]))
        elif text[at] in _CLOSERS and self._joinable:
            self._extend(end)
        self._at = end
        return True

    def _rules(self, at: int) -> Rules | None:
        """Return the rules for the language of the surrounding words. Languages other than English
        and Mandarin have none, and are left to the voice."""
        if self._language not in ("en", "zh"):
            return None
        # "iPhone 15 Pro" is a name within Mandarin, and "I have 3" is English.
        text, words = self._text, self._latin
        is_english = len(words) > 1 and any(word.islower() for word in words)
        is_mandarin = _RUNS_INTO_HAN.match(text, at) or (
            self._has_han
            and not (is_english or _BEFORE_A_WORD.match(text, at))
            and (not text[at].isalpha() or is_cjk(text[at - 1 : at]))
        )
        return mandarin.rules if is_mandarin else english.rules

    def _han(self, run: str, settled: int) -> bool:
        from rjieba import cut  # Its dictionary is loaded only for Chinese text.

        words = cut(run)
        for word in words[:-1] if len(run) == 64 and len(words) > 1 else words:
            if self._at + len(word) > settled:
                return False
            last = self.tokens[-1] if self.tokens else None
            follows_number = self._text[self._at - 1 : self._at].isdigit()
            # Lone characters in a row are often a word that the dictionary lacks.
            binds = word in _BINDS_TO_LAST or (last and len(word) == len(last.spoken) == 1)
            if last and Cut.BOUND < last.cut <= Cut.WORD and (binds or follows_number):
                last.cut = Cut.BOUND if follows_number else Cut.WEAK
            self._has_han, self._joinable = True, False
            self._latin.clear()
            self._word(self._at + len(word), word)
            self._joinable = False
        return True

    def _word(self, end: int, spoken: str) -> None:
        self._last_word = self._text[self._at : end], spoken
        if self.tokens and _NUMBER_GOES_ON.match(self._text, self._at):
            self.tokens[-1].cut = Cut.BOUND
        last = self.tokens[-1] if self.tokens and self._joinable else None
        if last and len(last.spoken) < _MAX_TOKEN_CHARS:
            last.spoken, last.end = join([last.spoken, spoken]), self._origins[end - 1] + 1
        else:
            last = Token(self._origins[self._at], self._origins[end - 1] + 1, spoken)
            self.tokens.append(last)
        is_bound = _BOUND.fullmatch(self._text, self._at, end) and spoken not in ("I", "A", "No")
        cut = Cut.WEAK if _BINDS_TO_NEXT.fullmatch(spoken) else Cut.WORD
        last.cut = Cut.BOUND if is_bound else cut
        self._at, self._joinable = end, True

    def _punctuate(self, end: int, mark: str, cut: Cut) -> None:
        self._joinable &= cut == Cut.WEAK
        if not self.tokens or not (last := self.tokens[-1]).spoken:
            return
        if is_cjk(last.spoken[-1]):
            mark = _FULL_WIDTH.get(mark, mark)
        has_mark = last.spoken[-1] in f".,;:!?{CJK_MARKS}"
        if not has_mark or (last.spoken[-1] in ",，" and cut > last.cut):
            last.spoken = last.spoken.rstrip(",，") + mark
        last.cut = cut if cut == Cut.BOUND else max(last.cut, cut)
        if end > self._at:
            self._extend(end)

    def _extend(self, end: int) -> None:
        """Extend the last token over its punctuation, but not over a link's URL or hidden text."""
        if self.tokens and self._origins[self._at] - self.tokens[-1].end <= 4:
            self.tokens[-1].end = self._origins[end - 1] + 1

    def _pause(self, seconds: float) -> None:
        if not self.tokens or self.tokens[-1].pause_s is not None:
            end = self._origins[self._at] + 1
            self.tokens.append(Token(end, end, ""))
        last, self._joinable = self.tokens[-1], False
        last.pause_s, last.cut = seconds, Cut.PARAGRAPH


def _reading_of(found: re.Match[str]) -> tuple[str, Cut]:
    """Return the single mark that the voice gets for a run of punctuation, and its cut."""
    marks, following = found[1], found.string[found.end() : found.end() + 2]
    if ".." in marks or "…" in marks:
        return "...", Cut.CLAUSE
    if marks[0] in "—–→-()（）":
        return ",", Cut.CLAUSE
    mark = next((mark for mark in "？?؟！!。.।" if mark in marks), marks[0])
    # "up.Your" has lost a space; "config.load" and "a,b" have not.
    if mark.isascii() and re.match(r"[a-z\d]|[A-Z](?![a-z])", following):
        return ("" if mark == "." else ","), Cut.WEAK
    return mark, Cut.SENTENCE if mark in "？?؟！!。.।" else Cut.CLAUSE
