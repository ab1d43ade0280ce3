"""Defines what the turn machine is told of a sound's meaning."""

from dataclasses import dataclass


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
