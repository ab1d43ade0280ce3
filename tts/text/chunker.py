"""Cuts text that is still being written into chunks that sound right when spoken alone."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from ...languages.known import known_languages
from ...languages.scripts import join, length
from ..profiles import DEFAULT_PROFILE, Profile
from .annotations import Annotations
from .lexicon import Lexicon
from .markup.blocks import Hidden
from .markup.stripper import MarkupStripper
from .normalizer import Normalizer
from .settling import Stall
from .tokens import Cut, Token

# Lengths are speaking time, in Chinese characters. This is about 290 characters of English:
# an encoder's time and memory grow faster than its input, so a longer run is cut regardless.
MAX_CHUNK = 90
# A voice that streams still reads a whole chunk before its first sound, so a first sentence of
# over this many times the profile's first chunk is cut at a clause.
STREAMED_FIRST_CHUNKS = 4
OVERRUN = 1.25  # A chunk may be this much longer, to end at a mark.
_STEP_CHARS, _STEPS = 128, 2  # One `take` reads this much at most, so that it is always brief.
_EMPHASIS = "*_`~"

Fits = Callable[[Token], bool]  # Tells whether a word can be joined to a phrase under way.


@dataclass(frozen=True)
class Chunk:
    """A part of the text that is spoken as one phrase. All sources join up to the whole text."""

    source: str
    tokens: list[Token]
    following: list[str] = field(default_factory=list)
    """The next words, if the phrase goes on in the next chunk."""

    @property
    def spoken(self) -> str:
        return join([token.spoken for token in self.tokens])


class Chunker:
    """Takes text in through `write`, and returns each chunk from `take` once it is ready."""

    def __init__(
        self,
        language: str = "en",
        profile: Profile = DEFAULT_PROFILE,
        streams: bool = True,
        lexicon: Lexicon | None = None,
    ) -> None:
        """`streams` says whether the voice yields audio before it has finished a chunk."""
        self.text = ""
        self.finished = False
        self.reading = False
        """Whether the last `take` left text unread, so that the next need not wait for more."""
        self._profile, self._streams = profile, streams
        annotations = Annotations(lexicon)
        self._markup = MarkupStripper(annotations)
        self._normalizer = Normalizer(language, annotations)
        self._taken, self._all_read = 0, False
        self._spoken = 0.0

    def write(self, text: str) -> None:
        self.text += text

    def finish(self) -> None:
        self.finished = True

    @property
    def exhausted(self) -> bool:
        return self.finished and self._taken == len(self.text) and not self._normalizer.tokens

    @property
    def left_out(self) -> list[Hidden]:
        """Each kind of block that has been left out of the text that was read so far."""
        return self._markup.left_out

    def take(self, stall: Stall = Stall.NONE, fits: Fits | None = None) -> Chunk | None:
        """Return the next chunk, or None if it is not ready. It holds only words that `fits`."""
        tokens = self._normalizer.tokens
        self._read(stall)
        ends = list(itertools.accumulate(length(token.spoken) for token in tokens))
        count = self._choose(ends)
        if not count and (self._all_read or (stall == Stall.STALLED and not self.reading)):
            count = len(tokens)
        chunk = self._cut(min(count, max(1, self.count_ready(fits))) if fits else count)
        return chunk if chunk.source or chunk.tokens else None

    def count_ready(self, fits: Fits) -> int:
        """Count the next words that fit, and that more text can no longer change."""
        return len(list(itertools.takewhile(fits, self._normalizer.tokens)))

    def readable_words(self, fits: Fits) -> list[str]:
        """Return the ready words, and after them one that may be unfinished but can be read."""
        tokens, last = self._normalizer.tokens, self._normalizer.last_word_so_far
        return [t.spoken for t in itertools.takewhile(fits, [*tokens, Token(0, 0, last)])]

    def take_part(self, fits: Fits, following: int) -> Chunk:
        """Return the words of an unfinished clause, of which the last `following` are only read.

        If any follow, one of them is ready, so the phrase can always be ended.
        """
        words, ready = self.readable_words(fits), self.count_ready(fits)
        count = max(1, min(len(words) - following, ready - 1))
        return replace(
            self._cut(count), following=words[count:][:following] if count < ready else []
        )

    def _cut(self, count: int) -> Chunk:
        tokens = self._normalizer.tokens
        taken = [self._with_emphasis(tokens.popleft()) for _ in range(count)]
        end = max(self._taken, taken[-1].end) if taken else self._taken
        end = len(self.text) if self._all_read and not tokens else end
        self._spoken += sum(length(token.spoken) for token in taken)
        source, self._taken = self.text[self._taken : end], end
        return Chunk(source, taken)

    def _read(self, stall: Stall) -> None:
        """Read as far as the next cut needs."""
        markup, tokens = self._markup, self._normalizer.tokens
        for _ in range(_STEPS):
            has_sentence = any(token.cut >= Cut.SENTENCE for token in list(tokens)[:-1])
            if has_sentence or sum(length(token.spoken) for token in tokens) > 2 * MAX_CHUNK:
                self.reading = not self._all_read
                break
            before = markup.at
            plain = markup.strip(self.text, self.finished, _STEP_CHARS)
            self.reading = before < markup.at < len(self.text)
            self._all_read = self.finished and markup.at == len(self.text)
            self._normalizer.read(plain, self._all_read, Stall.NONE if self.reading else stall)
            if not self.reading:
                break

    def _choose(self, ends: list[float]) -> int:
        """Return how many tokens make the next chunk. `ends` holds their cumulative lengths."""
        cuts = [token.cut for token in self._normalizer.tokens]
        least, aim, most = self._sizes()

        def best(start: float, stop: float, worst: Cut) -> int:
            fitting = (i for i, end in enumerate(ends) if start <= end <= stop and cuts[i] >= worst)
            return max(fitting, key=lambda i: (cuts[i], i), default=-1) + 1

        sentence = next((i + 1 for i, cut in enumerate(cuts) if cut >= Cut.SENTENCE), 0)
        if sentence and ends[sentence - 1] <= aim * OVERRUN:
            return sentence
        is_whole = self.finished and not self.reading
        if is_whole and (not ends or ends[-1] <= aim * OVERRUN):
            return len(ends)
        if self.reading and not sentence and (not ends or ends[-1] <= most):
            return 0
        if clause := best(least, aim, Cut.CLAUSE):
            return clause
        late = (i + 1 for i, end in enumerate(ends) if aim < end <= most and cuts[i] >= Cut.CLAUSE)
        if (clause := next(late, 0)) or not ends or ends[-1] <= most:
            return clause
        aim = most if self._streams else aim
        unbound = (i + 1 for i, cut in enumerate(cuts) if cut > Cut.BOUND and ends[i] <= MAX_CHUNK)
        return (
            best(aim / 2, aim, Cut.WEAK)
            or best(0, most, Cut.WEAK)
            or next(unbound, 0)
            or best(0, MAX_CHUNK, Cut.BOUND) * (ends[-1] > MAX_CHUNK)
            or int(ends[0] > MAX_CHUNK)
        )

    def _sizes(self) -> tuple[float, float, float]:
        """Return the minimum length for a cut at a clause, the target length and the maximum."""
        profile = self._profile
        if self._streams:
            aim = MAX_CHUNK if self._spoken else STREAMED_FIRST_CHUNKS * profile.first_chunk
            return profile.min_clause, min(aim, MAX_CHUNK / OVERRUN), MAX_CHUNK
        # A chunk must be synthesised while the earlier ones play, so sizes grow gradually.
        grown = min(profile.chunk, max(DEFAULT_PROFILE.chunk, 2 * self._spoken))
        aim = grown if self._spoken else profile.first_chunk
        return aim / 2, aim, aim * OVERRUN

    def _with_emphasis(self, token: Token) -> Token:
        """Extend a token over its emphasis marks and quotes, for captions and the history."""

        def is_mark(at: int, marks: str) -> bool:
            return self.text[at] in marks and at not in self._markup.cue_marks

        while token.start > self._taken and is_mark(token.start - 1, f'{_EMPHASIS}"“('):
            token.start -= 1
        while token.start < token.end < len(self.text) and is_mark(token.end, _EMPHASIS[:3]):
            token.end += 1
        return token


def chunks_of(
    text: str,
    language: str = "en",
    profile: Profile = DEFAULT_PROFILE,
    streams: bool = True,
    lexicon: Lexicon | None = None,
) -> Iterator[Chunk]:
    """Yield the chunks of a complete text."""
    chunker = Chunker(language, profile, streams, lexicon)
    chunker.write(text)
    chunker.finish()
    while not chunker.exhausted:
        if chunk := chunker.take():
            yield chunk


def spoken_words(text: str) -> set[str]:
    return {token.spoken for chunk in chunks_of(text) for token in chunk.tokens}


def warm_up_reading() -> None:
    """Load the dictionaries that reading needs. It blocks.

    Any call may be sent text in any language, and the first would stop the event loop for 0.2 s.
    """
    for language in known_languages():
        list(chunks_of(language.sample, language.code))
