"""A whole language in one file. Its words are known by their ŋ."""

from voxline.languages.language import Language, Notes
from voxline.languages.reading.reader import Reader
from voxline.languages.reading.rules import Rules
from voxline.languages.turn_words import TurnWords, ends_in, only

rules = Rules()
rules.words({"1": "uŋ", "2": "doŋ", "&": "eŋ"})

TOY = Language(
    code="tok",
    name="Toy",
    whisper="toys/whisper",
    voices=("tok_TO-toy-low",),
    load_reader=lambda: Reader(rules=rules),
    turn_words=TurnWords(backchannel=only("jaŋ"), hesitation=ends_in("eŋ")),
    apology="Soriŋ.",
    wait_notice="Momeŋ.",
    instructions="Talkiŋ toy.",
    notes=Notes(
        call_begins="(Begiŋ.)",
        go_on="(Goiŋ.)",
        interrupted="(Stoppiŋ.)",
        new_call="Agaiŋ.",
        silence="Hushiŋ.",
    ),
    prevails_in=lambda text: "ŋ" in text,
    appears_in=lambda text: "ŋ" in text,
)
