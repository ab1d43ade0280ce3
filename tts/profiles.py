"""Defines the profiles, which trade how soon speech starts against how natural it sounds."""

from dataclasses import dataclass
from typing import Literal

ProfileName = Literal["fast", "balanced", "quality"]


@dataclass(frozen=True)
class Profile:
    """Chunk lengths and buffering. Lengths are speaking time, counted in Chinese characters."""

    name: ProfileName
    first_chunk: int
    chunk: int
    """The target length for a voice that does not stream."""
    min_clause: float
    """For a streaming voice, the shortest clause that is spoken before its sentence is complete."""
    buffer_s: float
    """How much audio is buffered before any is released."""
    starts_mid_clause: bool = False
    """Whether a voice that can join phrases begins a clause that is still being written."""


PROFILES: dict[str, Profile] = {
    # The minimum excludes "Well,", which would end before a slow LLM had written the next clause.
    "fast": Profile("fast", 8, 10, min_clause=3.5, buffer_s=0, starts_mid_clause=True),
    "balanced": Profile("balanced", 12, 20, min_clause=12, buffer_s=0.25),
    "quality": Profile("quality", 20, 40, min_clause=40, buffer_s=0.75),
}
DEFAULT_PROFILE = PROFILES["fast"]
