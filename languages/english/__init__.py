"""English, which is also what Voxline assumes when nothing names a language."""

from ..language import Language, Notes
from ..reading.reader import Reader
from .digits import write_numbers
from .turn_words import TURN_WORDS


def _load_reader() -> Reader:
    from .reader import READER  # Its rules take long to compile.

    return READER


ENGLISH = Language(
    code="en",
    name="English",
    # The English model makes a third fewer errors than the multilingual one, and is faster.
    whisper="openai/whisper-base.en",
    voices=("en_US-ljspeech-medium", "en_US-john-medium"),
    load_reader=_load_reader,
    sample="Good morning, and welcome to this call.",
    turn_words=TURN_WORDS,
    digit_names=(
        "zero",
        "oh",
        "one",
        "two",
        "three",
        "four",
        "five",
        "six",
        "seven",
        "eight",
        "nine",
    ),
    write_numbers=write_numbers,
    apology="Sorry, something went wrong. Please try again.",
    wait_notice="One moment, please.",
    instructions=(
        "You are a friendly voice assistant. "
        "Your words are spoken aloud, so answer in one or two short, plain sentences."
    ),
    notes=Notes(
        call_begins="(The call begins.)",
        go_on="(Go on: answer the caller if you have not yet, and do not repeat yourself.)",
        interrupted="(Interrupted before answering.)",
        new_call="That call ended. A new one begins.",
        silence="The caller has been silent for a while. Speak up, in one short sentence.",
    ),
)
