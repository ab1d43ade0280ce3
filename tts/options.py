"""Defines how a text is to be spoken."""

from dataclasses import dataclass, field

from .profiles import DEFAULT_PROFILE, Profile
from .running.runner import VoiceRunner
from .text.lexicon import Lexicon

MIN_SPEED, MAX_SPEED = 0.25, 4.0
MAX_STYLE_CHARS = 1000


@dataclass(frozen=True)
class SpeechOptions:
    """The voice that speaks a text, and its settings."""

    runner: VoiceRunner
    profile: Profile = DEFAULT_PROFILE
    speed: float = 1.0
    style: str | None = None
    lexicon: Lexicon = field(default_factory=Lexicon)
    visemes: bool = False
    switches_voice: bool = True
    """Whether another loaded voice may speak what is in its language."""
