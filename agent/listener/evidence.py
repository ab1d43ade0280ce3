"""What the listener reports of an utterance, whenever the models have got that far."""

from collections.abc import Callable
from dataclasses import dataclass

from ..turns.interpretation import Interpretation


@dataclass(frozen=True)
class Caption:
    """These are the words so far, which later ones replace."""

    turn: int
    text: str


@dataclass(frozen=True)
class StablePartial:
    """The caller has paused, and this is likely to be what the draft will say."""

    turn: int
    result: Interpretation


@dataclass(frozen=True)
class DraftReady:
    """This is the answer to the turn machine's `Transcribe`."""

    turn: int
    result: Interpretation


@dataclass(frozen=True)
class BackchannelBegun:
    """A sound that is still going on is plainly a backchannel so far."""

    turn: int


Evidence = Caption | StablePartial | DraftReady | BackchannelBegun
PostEvidence = Callable[[Evidence], None]
