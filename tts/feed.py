"""Decides when text that is still being written is handed to the voice."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from ..languages.scripts import length
from .text.chunker import Chunk, Chunker, Fits, Stall

# How long the text has to stop arriving for each level of `Stall`.
STALLS_S = {Stall.NONE: 0, Stall.PAUSED: 0.15, Stall.STALLED: 0.75}
# An unfinished clause is begun with this many words. The last ones are only read, so that the
# others do not sound like an ending.
START_WORDS, FOLLOWING_WORDS = 4, 2
# One word fewer will do if the first has this many syllables, and so plays until the next comes.
LONG_WORD = 1.5
# More text sounds better, so a clause goes on only once the listener has this little audio left.
# With even less, it goes on with fewer following words, and at last it stops at a word.
LOW_S, EMPTY_S = 0.3, 0.12
_SETTLE_S = 0.002  # Text that comes in one burst is all here by then.

Buffered = Callable[[], float]  # Returns how many seconds of audio the listener has left to play.


class TextFeed:
    """Takes text in as it is written, and waits until each chunk of it should be spoken."""

    def __init__(self, chunker: Chunker) -> None:
        self.chunker = chunker
        self._written, self._written_at = asyncio.Event(), time.monotonic()
        self._tried = Stall.NONE

    def write(self, text: str) -> None:
        self.chunker.write(text)
        self._written_at = time.monotonic()
        self._written.set()

    def finish(self) -> None:
        self.chunker.finish()
        self._written.set()

    async def next_chunk(self, ahead_s: Buffered, fits: Fits | None = None) -> Chunk | None:
        """Return the next chunk, or None at the end. Words that `fits` may begin a clause."""
        has_settled = False
        while not (chunk := self.chunker.take(self._stall())) and not self.chunker.exhausted:
            if not (fits and _can_start(self.chunker.readable_words(fits))):
                await self._wait()
            elif ahead_s() > LOW_S:
                await self._wait(ahead_s() - LOW_S)
            elif has_settled and not self.chunker.reading:
                return self.chunker.take_part(fits, FOLLOWING_WORDS)
            else:
                has_settled = True
                await asyncio.sleep(_SETTLE_S)
        return chunk

    async def next_part(self, ahead_s: Buffered, fits: Fits) -> Chunk:
        """Return what continues a chunk that has `following` words."""
        while not (chunk := self.chunker.take(self._stall(), fits)):
            has_enough = len(self.chunker.readable_words(fits)) > FOLLOWING_WORDS
            left_s = ahead_s() - (LOW_S if has_enough else EMPTY_S)
            if left_s <= 0 and not self.chunker.reading:
                return self.chunker.take_part(fits, FOLLOWING_WORDS)
            await self._wait(left_s)
        return chunk

    def _stall(self) -> Stall:
        quiet_s = time.monotonic() - self._written_at
        self._tried = max(stall for stall, least_s in STALLS_S.items() if quiet_s >= least_s)
        return self._tried

    async def _wait(self, *most_s: float) -> None:
        """Wait for more text, for the next level of stall, or for `most_s`."""
        if self.chunker.reading or self.chunker.finished:
            return await asyncio.sleep(0)
        quiet_s = time.monotonic() - self._written_at
        stalls_s = [at_s - quiet_s for stall, at_s in STALLS_S.items() if stall > self._tried]
        timeout_s = min([*stalls_s, *most_s], default=None)
        self._written.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout_s if timeout_s is None else max(timeout_s, 0.005)):
                await self._written.wait()


def _can_start(words: list[str]) -> bool:
    return bool(words) and len(words) + (length(words[0]) >= LONG_WORD) >= START_WORDS
