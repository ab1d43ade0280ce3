"""Defines the one object that holds all that Voxline knows of a language."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from .reading.reader import Reader
from .turn_words import TurnWords

MULTILINGUAL_WHISPER = "openai/whisper-base"


@dataclass(frozen=True, kw_only=True)
class Notes:
    """What the LLM is told where the conversation itself has no words."""

    call_begins: str
    """This stands for the caller when the agent speaks first."""
    go_on: str
    """This stands for the caller when the agent spoke last, and is to speak again."""
    interrupted: str
    """This stands for an answer that the caller cut off after a tool's result."""
    new_call: str
    """This parts an earlier call's messages from this call's."""
    silence: str
    """This asks for a few words to a caller who has gone quiet."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Language:
    """One language. To add one, define it in a module of its own, and list that in `known.py`."""

    code: str
    """Its code without a region, such as `en`."""
    name: str
    """Its name in English, for messages."""
    whisper: str = MULTILINGUAL_WHISPER
    """The Whisper that is its recogniser where Parakeet is not."""
    voices: tuple[str, ...] = ()
    """The defaults of `--voice`."""
    load_reader: Callable[[], Reader] | None = None
    """Returns how its text is read, and may be slow. Without it, reading is left to the voice."""
    sample: str = "21 35 48."
    """A sentence to warm a voice up with, with spaces between its words."""
    turn_words: TurnWords = field(default_factory=TurnWords)
    digit_names: tuple[str, ...] = ()
    """A recogniser leans to these while the agent expects digits."""
    write_numbers: Callable[[str], str] = str
    """Returns a whole transcript with its numbers in digits. By default it changes nothing."""
    apology: str = ""
    """What is said when a turn can't be answered. Without one, another language's is said."""
    wait_notice: str = ""
    """What is said when an answer is slow. Without one, a chime is played."""
    instructions: str
    """The instructions of an agent that has none of its own."""
    notes: Notes
    prevails_in: Callable[[str], bool] | None = None
    """Tells from its writing alone that a text is in this language, whichever one was expected."""
    appears_in: Callable[[str], bool] | None = None
    """Tells from its writing alone that some part of a text is in this language."""

    @cached_property
    def reader(self) -> Reader | None:
        return self.load_reader() if self.load_reader else None
