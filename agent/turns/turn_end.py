"""Says how much silence ends a turn, and why, so that its metrics can explain the wait."""

import math
from dataclasses import dataclass
from typing import Literal

from ...media.audio import HEAR_FRAME
from . import thresholds as limit
from .endpointing import BACKGROUND_ODDS, DOUBTFUL_ODDS, Endpointer
from .interpretation import Interpretation

EndedBy = Literal[
    "turn_model",
    "expect",
    "silence_ms",
    "no_words",
    "late_transcript",
    "failed_transcript",
    "commit",
    "length_limit",
]


@dataclass(frozen=True)
class TurnEnd:
    """Why a turn ends when it does."""

    by: EndedBy
    silence: int = 0
    """The silence that it takes, in samples."""
    goes_on: float | None = None
    """The probability that the caller has more to say, if that is known."""


def end_after(result: Interpretation, ready_after: int, endpointer: Endpointer) -> TurnEnd:
    """Return the end of a turn whose transcript was ready after this much silence."""
    if not result.text:
        by = "failed_transcript" if result.has_failed else "no_words"
        return TurnEnd(by, limit.NO_TRANSCRIPT_SILENCE)
    is_misled = endpointer.has_background and not result.is_expected
    goes_on = result.goes_on - BACKGROUND_ODDS * is_misled
    wait, floor_ms = endpointer.wait(goes_on), endpointer.patience.silence_ms
    wait = max(wait, limit.FAINT_SILENCE * result.is_faint)
    if ready_after >= wait + HEAR_FRAME:
        by = "late_transcript"
    elif floor_ms and wait <= floor_ms * limit.MS:
        by = "silence_ms"
    else:
        by = "expect" if result.is_expected else "turn_model"
    return TurnEnd(by, wait, 1 / (1 + math.exp(-goes_on)))


def end_without_transcript(endpointer: Endpointer) -> TurnEnd:
    return TurnEnd("late_transcript", max(limit.DRAFT_TIMEOUT, endpointer.wait(DOUBTFUL_ODDS)))


def end_fields(end: TurnEnd | None) -> dict[str, str | float | None]:
    """Return an end as users read it. All is None where no spoken turn has ended."""
    return {
        "ended_by": end and end.by,
        "required_silence_ms": end and round(end.silence / limit.MS),
        "goes_on": None if not end or end.goes_on is None else round(end.goes_on, 3),
    }
