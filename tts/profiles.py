"""The trade between how soon speech starts and how natural it sounds."""

from dataclasses import dataclass
from typing import Literal

ProfileName = Literal["fast", "balanced", "quality"]


@dataclass(frozen=True)
class Profile:
    name: ProfileName
    first_chunk: int
    chunk: int
    """For a voice that returns a chunk whole: speaking time, in Chinese characters."""
    min_clause: float
    """For one that streams: what is spoken before the rest of its sentence has been written."""
    buffer_s: float
    """Audio that is gathered before any is given out."""


PROFILES: dict[str, Profile] = {
    # "Well," is no clause, and is over before a slow writer has finished the next one.
    "fast": Profile("fast", 8, 10, min_clause=3.5, buffer_s=0),
    "balanced": Profile("balanced", 12, 20, min_clause=12, buffer_s=0.25),
    "quality": Profile("quality", 20, 40, min_clause=40, buffer_s=0.75),
}
DEFAULT_PROFILE = PROFILES["fast"]
