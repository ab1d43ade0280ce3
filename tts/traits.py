"""Describes what some built-in voices can do, beyond the public `Voice`."""

from dataclasses import dataclass

from .voice import Voice


@dataclass(frozen=True, kw_only=True)
class Traits:
    takes_ipa: bool = False
    """It says a word in any script if the word's IPA is given."""
    reads_pinyin: bool = False
    """It reads Chinese through pinyin, so it can't say a character that has no known reading."""
    joins_phrases: bool = False
    """It takes a `GrowingPhrase`, and times all its words after each part."""
    encodes_slowly: bool = False
    """Its first audio waits noticeably longer for a longer phrase."""


class BuiltInVoice(Voice):
    """A voice that states its traits. A user's voice has none, whatever its attributes are."""

    traits = Traits()


def traits_of(voice: Voice) -> Traits:
    return voice.traits if isinstance(voice, BuiltInVoice) else Traits()
