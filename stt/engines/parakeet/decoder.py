"""Turns Parakeet's frames into words, greedily. Each token says how many frames to skip.

Where a phrase of the vocabulary could begin, the decoder tries to spell all of it, and keeps that
if the model finds it nearly as likely as its own choice. So no half of a phrase is ever forced.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, cast

import numpy as np

from ....runtime.models.sessions import RunOptions, open_session
from ...protocol import HeardWord
from .pieces import Pieces, Vocabulary

FRAME_S = 0.08
FRAMES_AT_ONCE = 4  # Scoring a few more frames costs less than another run.
CANDIDATES = 32  # A phrase is spelled with tokens that are among this many of the likeliest.
# The log-odds by which a phrase may fall short of the model's own choice: for each letter after the
# first few, since a short word sounds like many others, and at most.
REGRET_PER_LETTER, FREE_LETTERS, MAX_REGRET = 2.0, 2, 10.0

_State = dict[str, np.ndarray]


class _Token(NamedTuple):
    id: int
    piece: str
    frame: int
    frames: int
    log_probability: float


class _Emission(NamedTuple):
    """The next frame at which the model gives a token, whichever one is chosen."""

    frame: int
    frames: int
    log_probabilities: np.ndarray
    state: _State


@dataclass
class _Path:
    """The tokens so far, and what follows them, which is computed at most once."""

    tokens: tuple[_Token, ...]
    state: _State
    find_next: Callable[["_Path"], _Emission | None]

    @cached_property
    def next(self) -> _Emission | None:
        return self.find_next(self)


class Transducer:
    def __init__(self, folder: Path, language: str | None) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        self._session = open_session(folder / "decoder.onnx")
        self._blank, self._durations = config["blank_token_id"], config["durations"]
        self._most_in_a_frame = config["max_symbols_per_step"]
        self._pieces = Pieces(folder / "tokenizer.json", self._blank + 1, language)
        zeros = np.zeros((1, config["decoder_hidden_size"]), np.float32)
        self._first_state = {one.name: zeros for one in self._session.get_inputs()[2:]}

    def decode(
        self,
        frames: np.ndarray,
        vocabulary: Vocabulary,
        start_s: float = 0,
        run: RunOptions | None = None,
    ) -> list[HeardWord]:
        """Return the words in `frames`, which begin `start_s` into the utterance. Blocks."""
        path = _Path((), self._first_state, partial(self._find_next, frames, run))
        while emission := path.next:
            likeliest = self._extended(path, int(emission.log_probabilities.argmax()))
            path = self._spell_phrase(path, likeliest, vocabulary) or likeliest
        words: list[list[_Token]] = []
        for token in path.tokens:
            if token.piece.startswith(" ") or not words:
                words.append([])
            words[-1].append(token)
        heard = [word for tokens in words if (word := _word(tokens, start_s)).text]
        return vocabulary.spelled_as_given(heard)

    def _find_next(
        self, frames: np.ndarray, run: RunOptions | None, path: _Path
    ) -> _Emission | None:
        last, at = self._blank, 0
        if recent := path.tokens[-self._most_in_a_frame :]:
            is_stuck = sum(one.frame == recent[-1].frame for one in recent) == self._most_in_a_frame
            last, at = recent[-1].id, recent[-1].frame + max(recent[-1].frames, is_stuck)
        while len(ahead := frames[(first := at) :][:FRAMES_AT_ONCE]):
            inputs = {"token": np.array([last]), "encoded": ahead, **path.state}
            logits, *state = cast(list[np.ndarray], self._session.run(None, inputs, run))
            while at < first + len(ahead):
                scores, durations = np.split(logits[at - first], [self._blank + 1])
                scores, skip = scores + self._pieces.penalties, self._durations[durations.argmax()]
                if scores.argmax() != self._blank:
                    scores -= scores.max()
                    scores -= np.log(np.exp(scores).sum())
                    return _Emission(
                        at, skip, scores[:-1], dict(zip(path.state, state, strict=True))
                    )
                at += max(1, skip)
        return None

    def _extended(self, path: _Path, token: int) -> _Path:
        assert path.next
        frame, frames, log_probabilities, state = path.next
        new = _Token(token, self._pieces[token], frame, frames, float(log_probabilities[token]))
        return _Path((*path.tokens, new), state, path.find_next)

    def _spell_phrase(self, path: _Path, likeliest: _Path, vocabulary: Vocabulary) -> _Path | None:
        """Return `path` with a phrase of the vocabulary after it, if the audio allows one."""
        if not (vocabulary.beginnings and likeliest.tokens[-1].piece.startswith(" ")):
            return None
        best, least_regret = None, MAX_REGRET
        waiting = [(path, "", 0.0)]
        for _ in range(CANDIDATES):  # This bounds the work for a large vocabulary.
            if not waiting:
                break
            here, text, regret = waiting.pop()
            if text in vocabulary.phrases and self._ends_word(here):
                allowed = REGRET_PER_LETTER * max(0, len(text.strip()) - FREE_LETTERS)
                if regret <= min(least_regret, allowed):
                    best, least_regret = here, regret
            elif here.next and regret < least_regret:
                scores = here.next.log_probabilities - here.next.log_probabilities.max()
                near = np.flatnonzero(scores > regret - least_regret)
                for token in near[scores[near].argsort()][-CANDIDATES:].tolist():
                    if (longer := text + self._pieces[token].lower()) in vocabulary.beginnings:
                        is_known = here is path and token == likeliest.tokens[-1].id
                        after = likeliest if is_known else self._extended(here, token)
                        waiting.append((after, longer, regret - scores[token]))
        return best

    def _ends_word(self, path: _Path) -> bool:
        return not (path.next and self._pieces[path.next.log_probabilities.argmax()][0].isalnum())


def _word(tokens: list[_Token], start_s: float) -> HeardWord:
    """A closing mark may come long after its word, so it counts for neither time nor confidence."""
    spoken = [token for token in tokens if any(map(str.isalnum, token.piece))] or tokens
    first, end = spoken[0].frame, spoken[-1].frame + max(1, spoken[-1].frames)
    return HeardWord(
        "".join(token.piece for token in tokens).strip(),
        round(start_s + first * FRAME_S, 3),
        round(start_s + end * FRAME_S, 3),
        fmean(token.log_probability for token in spoken),
    )
