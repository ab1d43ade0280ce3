import pytest

from voxline.stt.copying import may_repeat
from voxline.stt.engines.whisper.capabilities import WHISPER
from voxline.stt.engines.whisper.prompt import prompt_of
from voxline.stt.protocol import SttContext, Transcript

CONTEXT = SttContext(
    vocabulary=["mocha", "flat white"], agent_text="Would you like it hot or iced today?"
)


def test_a_prompt_is_the_vocabulary_and_the_end_of_the_conversation():
    assert prompt_of(SttContext()) == ""
    assert prompt_of(CONTEXT) == "Mocha, flat white. Would you like it hot or iced today?"
    long = SttContext(agent_text="word " * 500 + "\nlast", earlier_text="I want")
    assert prompt_of(long).startswith("word word") and len(prompt_of(long)) <= 160
    assert prompt_of(long).endswith("word last. I want")


@pytest.mark.parametrize(
    ("text", "confidence", "is_suspect"),
    [
        ("Flat white, mocha.", -0.1, True),
        ("Yes. Would you like it hot or cold?", -0.1, True),
        ("Iced.", -1.2, True),
        ("Iced.", None, True),
        ("Iced.", -0.3, False),
        ("A mocha, please.", -1.2, False),
        ("", 0, False),
    ],
)
def test_words_that_may_come_from_the_context_are_suspected(text, confidence, is_suspect):
    assert may_repeat(Transcript(text, confidence), CONTEXT, WHISPER.confidence) == is_suspect
