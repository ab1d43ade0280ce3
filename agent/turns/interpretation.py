"""Defines what the turn machine is told of a sound's meaning."""

from dataclasses import dataclass

from .thresholds import UNFINISHED_ODDS


@dataclass(frozen=True)
class Interpretation:
    text: str
    interrupts: bool = False
    """Whether it should cancel a reply that it was spoken over."""
    goes_on: float = 0.0
    """The log-odds that the caller has more to say."""
    has_failed: bool = False
    """The recogniser gave no transcript."""
    is_expected: bool = False
    """`goes_on` follows from what the agent expects, and is not the turn model's."""

    @property
    def continues(self) -> bool:
        """Whether it carries on a turn that was answered too soon, as even "and, um" does."""
        return self.interrupts or (bool(self.text) and self.goes_on >= UNFINISHED_ODDS)
