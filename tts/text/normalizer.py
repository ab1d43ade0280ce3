"""Normalises plain text, as it arrives, into words to speak and places where it may be cut.

The rules are our own because a library such as WeTextProcessing neither streams nor maps each word
back to its source, which word times and a cut reply need.
"""

import re
import unicodedata
from collections import deque

from ...languages.known import known_languages
from ...languages.reading.marks import BLOCK, ITEM, PAUSES
from ...languages.reading.rules import CONTEXT_CHARS, Rules, any_of
from ...languages.scripts import CJK_MARKS, CLOSERS, HAN, is_cjk, join
from ...languages.text_language import text_language
from .annotations import NOWHERE, Annotations, Span
from .markup.marks import pause_s
from .say_as import SayAs
from .settling import LETTER, Stall, ends_after, settled_end
from .sounds import ENDINGS, with_ending
from .tokens import Cut, Pronunciation, Token

# Any reply may turn to any language, and to load its rules then would stop the event loop.
for _known in known_languages():
    _ = _known.reader

_MAX_TOKEN_CHARS = 80

_WORD = re.compile(rf"{LETTER}{{1,40}}(?:['-]{LETTER}{{1,20}}){{0,4}}")
_UNREAD_WORD = re.compile(
    r"\d\d?\.(?= )|"  # An ordinal, in many languages.
    rf"(?:{LETTER}|[\d$€£%°+&=]|(?<=\w)[-'.,:/@](?=\w)|-(?=\d)){{1,60}}"
)
_ENDING = re.compile(rf"(?:{any_of(ENDINGS)})(?![A-Za-z])", re.I)
_HAN_RUN = re.compile(rf"[{HAN}]{{1,64}}")
_MARK = re.compile(
    rf"((?:[.,;:!?…—→{CJK_MARKS}،؛؟।]|--){{1,16}}|(?<= )[-–](?= )"
    rf"|(?<![!-~])\(|[（)）]|(?<=[{HAN}])/)[{CLOSERS}]{{0,4}}"
)
_FULL_WIDTH = {".": "。", ",": "，", "!": "！", "?": "？", ";": "；", ":": "："}
_PAUSE = re.compile(f"[{PAUSES}]")
_HAN_BINDS_TO_NEXT = re.compile("[在把被给从对和跟很不第这那]")
_NUMBER_GOES_ON = re.compile(r"(?<=\d[亿億万萬千百点點块塊])\d")
_HAN_BINDS_TO_LAST = "的地得了着过吗呢吧啊们里上中"


class Normalizer:
    """Turns text into tokens, emitting a word only once later text cannot change its reading."""

    def __init__(self, language: str, annotations: Annotations) -> None:
        self.tokens: deque[Token] = deque()
        self._language, self._annotations = text_language(language), annotations
        self._breaks = self._language.breaks
        self._text, self._origins, self._at = "", list[int](), 0
        self._dropped = 0  # How much plain text came before `_text`.
        self._joinable = False  # Whether the next word, if no space precedes it, joins the last.
        self._last_word = "", ""  # As written, and as spoken.
        self._said_early = False  # Its full stop may yet prove to be inside an address or a number.

    @property
    def last_word_so_far(self) -> str:
        """The word of letters that the text ends in, if that alone has not become a token."""
        rest = self._text[self._at :]
        return rest[1:] if rest[:1] == " " and _WORD.fullmatch(rest, 1) else ""

    @property
    def _position(self) -> int:
        return self._dropped + self._at

    def read(self, plain: list[tuple[str, int]], finished: bool, stall: Stall) -> None:
        """Tokenize more text. `plain` holds its characters, each with its source offset."""
        drop = max(0, self._at - 3 * CONTEXT_CHARS)
        self._text = self._text[drop:] + "".join(char for char, _ in plain)
        self._origins = self._origins[drop:] + [origin for _, origin in plain]
        self._at, self._dropped, text = self._at - drop, self._dropped + drop, self._text
        is_over = not finished and ends_after(stall, text, self._at, self._breaks)
        known = self._annotations.search(text, self._dropped, finished, is_over) - self._dropped
        settled = min(known, len(text) if finished else settled_end(text, self._at, self._breaks))
        if self._said_early and settled > self._at:
            self._reopen()
        if is_over and known >= len(text):
            settled, self._said_early = len(text), text.endswith(".")
        while self._at < settled and self._next(settled):
            pass
        if finished and (cues := self._annotations.take_cues(NOWHERE)):
            end = cues[-1].text_end
            self.tokens.append(Token(end, end, "", Cut.PARAGRAPH, cues=cues))

    def _reopen(self) -> None:
        """Speak the rest of a word, as when "com" follows "example.", or "5" follows "42."."""
        (written, word), self._said_early = self._last_word, False
        start = max(0, self._at - len(written) - 1)
        found = (rules := self._rules(start)) and rules.read(self._text, start, len(self._text))
        if found and found[0] > self._at:
            self._word(found[0], found[1].removeprefix(word).strip())

    def _next(self, settled: int) -> bool:
        """Read one word, mark or space. Return False if it reaches into unsettled text."""
        text, at = self._text, self._at
        if text[at] == " ":
            self._at, self._joinable = at + 1, False
            return True
        span = self._annotations.next_span(self._position)
        if span and span.start == self._position:
            return self._span(span, settled)
        stop = span.start - self._dropped if span else len(text)
        if _HAN_RUN.match(text, at):
            return self._han(stop, settled)
        if self._joinable and self.tokens and (ending := _ENDING.match(text, at, stop)):
            return self._ending(ending, settled)
        rules = self._rules(at)
        found = rules and rules.read(text, at, stop)
        if not found and (word := (_WORD if rules else _UNREAD_WORD).match(text, at, stop)):
            found = word.end(), unicodedata.normalize("NFC", word[0])
        mark = None if found else _MARK.match(text, at, stop)
        end = found[0] if found else mark.end() if mark else at + 1
        if end > settled:
            return False
        if found and found[1]:
            if text[at].isalpha():
                self._language.note_word(text[at:end])
            self._word(end, found[1])
        elif mark:
            self._punctuate(end, *_reading_of(mark))
        elif text[at] == BLOCK:
            self._punctuate(at, ".", Cut.PARAGRAPH)
        elif text[at] == ITEM:
            self._punctuate(at, ",", Cut.BOUND)
        elif _PAUSE.match(text, at):
            self._pause(pause_s(text[at]))
        elif text[at] in CLOSERS and self._joinable:
            self._extend(end)
        self._at = end
        return True

    def _rules(self, at: int) -> Rules | None:
        """Return the rules for the language of the surrounding words, if it has any."""
        reader = self._language.at(self._text, at).reader
        return reader.rules if reader else None

    def _span(self, span: Span, settled: int) -> bool:
        """Read the words to which SSML or the lexicon gives a reading."""
        end, reading = span.end - self._dropped, span.reading
        written = self._text[self._at : end]
        # The next word shows whether the mark in "U.S." or "Yahoo!" also ends the sentence.
        has_mark = written.endswith((".", "!", "?")) and not self._breaks.title.fullmatch(written)
        rest = self._text[end:settled].lstrip(CLOSERS)
        if end > settled or (has_mark and not rest and settled < len(self._text)):
            return False
        is_han = is_cjk(written[0])
        language = self._language.of_span(self._text, self._at)
        if isinstance(reading, SayAs):
            words, pronunciation = (
                reading.read(written, language.reader and language.reader.say_as),
                None,
            )
        else:
            words, pronunciation = reading.respelling, reading.pronunciation
        if is_han:
            self._joinable = False
            self._language.note_han()
        elif written[0].isalpha():
            self._language.note_word(written)
        self._word(end, _spoken(words or written, language.code) or written, pronunciation)
        if has_mark and self._breaks.sentence_break.match(self._text, end):
            self._punctuate(end, written[-1], Cut.SENTENCE)
        self._joinable = not is_han
        return True

    def _ending(self, ending: re.Match[str], settled: int) -> bool:
        """Add an ending to a word that was read without it, as in "6th's"."""
        if ending.end() > settled:
            return False
        last, self._at = self.tokens[-1], ending.end()
        last.spoken, last.end = last.spoken + ending[0].lower(), self._origins[self._at - 1] + 1
        last.pronunciation = last.pronunciation and with_ending(last.pronunciation, ending[0])
        return True

    def _han(self, stop: int, settled: int) -> bool:
        from rjieba import cut  # Its dictionary is loaded only for Chinese text.

        stop = min(stop, self._annotations.next_change(self._position) - self._dropped)
        run = found[0] if (found := _HAN_RUN.match(self._text, self._at, stop)) else ""
        words = cut(run)
        for word in words[:-1] if len(run) == 64 and len(words) > 1 else words:
            if self._at + len(word) > settled:
                return False
            last = self.tokens[-1] if self.tokens else None
            follows_number = self._text[self._at - 1 : self._at].isdigit()
            # Lone characters in a row are often a word that the dictionary lacks.
            binds = word in _HAN_BINDS_TO_LAST or (last and len(word) == len(last.spoken) == 1)
            if last and Cut.BOUND < last.cut <= Cut.WORD and (binds or follows_number):
                last.cut = Cut.BOUND if follows_number else Cut.WEAK
            self._joinable = False
            self._language.note_han()
            self._word(self._at + len(word), word)
            self._joinable = False
        return True

    def _word(self, end: int, spoken: str, pronunciation: Pronunciation | None = None) -> None:
        self._last_word = self._text[self._at : end], spoken
        if self.tokens and _NUMBER_GOES_ON.match(self._text, self._at):
            self.tokens[-1].cut = Cut.BOUND
        last = self.tokens[-1] if self.tokens and self._joinable else None
        cues = self._annotations.take_cues(self._position)
        rate = self._annotations.rate(self._position)
        is_alike = last and not (cues or pronunciation or last.pronunciation) and last.rate == rate
        if last and is_alike and len(last.spoken) < _MAX_TOKEN_CHARS:
            last.spoken, last.end = join([last.spoken, spoken]), self._origins[end - 1] + 1
        else:
            last = Token(self._origins[self._at], self._origins[end - 1] + 1, spoken)
            last.cues, last.pronunciation, last.rate = cues, pronunciation, rate
            self.tokens.append(last)
        breaks = self._breaks
        if breaks.title.fullmatch(self._text, self._at, end) and spoken not in breaks.not_titles:
            last.cut = Cut.BOUND
        else:
            binds = breaks.binds_to_next.fullmatch(spoken) or _HAN_BINDS_TO_NEXT.fullmatch(spoken)
            last.cut = Cut.WEAK if binds else Cut.WORD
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
        """Extend the last token over its punctuation, but not over a URL, a cue or hidden text."""
        is_near = self.tokens and self._origins[self._at] - self.tokens[-1].end <= 4
        if is_near and not self._annotations.has_cue(self._position):
            self.tokens[-1].end = self._origins[end - 1] + 1

    def _pause(self, seconds: float) -> None:
        cues = self._annotations.take_cues(self._position)
        if cues or not self.tokens or self.tokens[-1].pause_s is not None:
            end = self._origins[self._at] + 1
            self.tokens.append(Token(end, end, "", cues=cues))
        last, self._joinable = self.tokens[-1], False
        last.pause_s, last.cut = seconds, Cut.PARAGRAPH


def _spoken(plain: str, language: str) -> str:
    """Return the ordinary reading of a few words, without a mark at their end."""
    normalizer = Normalizer(language, Annotations())
    normalizer.read([(char, 0) for char in plain], True, Stall.NONE)
    return join([token.spoken for token in normalizer.tokens]).rstrip(f".,;:!?{CJK_MARKS}")


def _reading_of(found: re.Match[str]) -> tuple[str, Cut]:
    """Return the single mark that the voice gets for a run of punctuation, and its cut."""
    marks, following = found[1], found.string[found.end() : found.end() + 2]
    if ".." in marks or "…" in marks:
        return "...", Cut.SENTENCE  # Voices make no pause of it, so the chunk has to end.
    if marks[0] in "—–→-()（）/":
        return ",", Cut.CLAUSE
    mark = next((mark for mark in "？?؟！!。.।" if mark in marks), marks[0])
    # "up.Your" has lost a space; "config.load" and "a,b" have not.
    if mark.isascii() and re.match(r"[a-z\d]|[A-Z](?![a-z])", following):
        return ("" if mark == "." else ","), Cut.WEAK
    return mark, Cut.SENTENCE if mark in "？?؟！!。.।" else Cut.CLAUSE
