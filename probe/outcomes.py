"""Holds what the server did with each clip, and computes the figures from it. It does no I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .measure import share, summarize
from .words import has_phrase, word_errors


@dataclass
class ClipOutcome:
    """Holds one clip's labels and its result. What does not apply, or is unknown, is None."""

    file: str
    text: str | None = None
    phrases: list[str] = field(default_factory=list)
    interrupts: bool | None = None
    spoken: bool | None = None
    heard: str | None = None
    """This joins the server's transcripts, however many turns it took the clip for."""
    voice_to_voice_ms: float | None = None
    talked_over_at_ms: float | None = None
    """This counts from the start of the file."""
    heard_before: str | None = None
    """This is the transcript of the turns that had ended when the agent talked over the clip."""
    cancelled: bool | None = None
    hole_ms: float | None = None
    error: str | None = None
    """This says why the call failed, in which case nothing else was measured."""

    @property
    def is_turn(self) -> bool:
        return self.interrupts is None and not self.error

    @property
    def is_talked_over(self) -> bool:
        return self.talked_over_at_ms is not None

    @property
    def is_unanswered(self) -> bool:
        return self.is_turn and self.voice_to_voice_ms is None and not self.is_talked_over

    def word_errors(self) -> tuple[int, int]:
        """Return the errors, and the words that were said."""
        if not self.is_turn or self.text is None or self.heard is None:
            return 0, 0
        return word_errors(self.text, self.heard)

    def missed_phrases(self) -> list[str]:
        if not self.is_turn or self.heard is None:
            return []
        return [phrase for phrase in self.phrases if not has_phrase(self.heard, phrase)]

    def faults(self) -> list[tuple[float, str]]:
        """Return what went wrong, worst first. Each fault comes after its weight for ranking."""
        faults: list[tuple[float, str]] = []
        if self.error:
            faults.append((9, f"the call failed: {self.error}"))
        if self.is_unanswered:
            faults.append((4, "not answered"))
        if self.talked_over_at_ms is not None:
            before = f', after "{self.heard_before}"' if self.heard_before else ""
            faults.append((3, f"talked over at {self.talked_over_at_ms / 1000:.1f} s{before}"))
        if self.cancelled is not None and self.cancelled != self.interrupts:
            faults.append((2, "cancelled the reply" if self.cancelled else "did not interrupt"))
        errors, words = self.word_errors()
        if errors:
            # One error in one word ranks below five in ten.
            faults.append((min(1, errors / (words + 5)), f"word errors: {errors} in {words}"))
        if missed := self.missed_phrases():
            faults.append((len(missed) / (len(self.phrases) + 2), f"missed: {', '.join(missed)}"))
        return faults


def clip_figures(outcomes: Sequence[ClipOutcome]) -> dict[str, Any]:
    """Return the figures as they are in the JSON. A share comes with its two counts."""
    turns = [one for one in outcomes if one.is_turn]
    waits = [one.voice_to_voice_ms for one in turns if not one.is_talked_over]
    answered = [wait for wait in waits if wait is not None]
    mean = round(sum(answered) / len(answered), 1) if answered else None
    judged = [one for one in outcomes if one.cancelled is not None]
    interruptions = [one for one in judged if one.interrupts]
    others = [one for one in judged if not one.interrupts]
    went_on = [one for one in others if not one.cancelled]
    compared = [one.word_errors() for one in turns]
    phrases = sum(len(one.phrases) for one in turns if one.heard is not None)
    missed = sum(len(one.missed_phrases()) for one in turns)
    return {
        "count": len(outcomes),
        "failed": sum(bool(one.error) for one in outcomes),
        "voice_to_voice_ms": {**_times(waits), "mean": mean},
        "talked_over": share(len(turns) - len(waits), len(turns)),
        "unanswered": share(len(waits) - len(answered), len(turns)),
        "word_errors": share(sum(errors for errors, _ in compared), sum(n for _, n in compared)),
        "phrases_heard": share(phrases - missed, phrases),
        "cancelled": share(sum(bool(one.cancelled) for one in interruptions), len(interruptions)),
        "went_on": share(len(went_on), len(others)),
        "hole_ms": _times([one.hole_ms for one in went_on]),
        "spoken_hole_ms": _times([one.hole_ms for one in went_on if one.spoken]),
        "noise_hole_ms": _times([one.hole_ms for one in went_on if one.spoken is False]),
    }


def worst(outcomes: Sequence[ClipOutcome]) -> list[tuple[ClipOutcome, str]]:
    """Return each clip with a fault, and a description of its faults. The worst comes first."""
    faulty = [(one, faults) for one in outcomes if (faults := one.faults())]
    faulty.sort(key=lambda pair: -sum(weight for weight, _ in pair[1]))
    return [(one, "; ".join(fault for _, fault in faults)) for one, faults in faulty]


def _times(ms: Sequence[float | None]) -> dict[str, Any]:
    return summarize([None if value is None else value / 1000 for value in ms])
