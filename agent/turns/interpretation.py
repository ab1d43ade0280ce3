"""Defines what the turn machine is told of a sound's meaning."""

from dataclasses import dataclass, replace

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
    is_garbled: bool = False
    """An echo has left too little of a word to tell it, and it may have been "stop"."""
    is_expected: bool = False
    """`goes_on` follows from what the agent expects, and is not the turn model's."""

    is_callers: bool = True
    """False if the sound may be an echo or another voice."""
    is_faint: bool = False
    """It is far softer than the caller has been, and may be another voice."""

    def with_second_look(self, again: "Interpretation") -> "Interpretation":
        """Count both looks alike, unless the agent knows better or the words have changed."""
        if self.is_expected or _letters(again.text) != _letters(self.text):
            return self
        return replace(self, goes_on=(self.goes_on + again.goes_on) / 2)

    @property
    def continues(self) -> bool:
        """Whether it carries on a turn that was answered too soon, as even "and, um" does."""
        is_unfinished = bool(self.text) and self.goes_on >= UNFINISHED_ODDS
        return self.interrupts or (is_unfinished and self.is_callers)


def _letters(text: str) -> list[str]:
    return [char for char in text.lower() if char.isalnum()]
