"""The cases are model-labelled."""

import pytest

from voxline.stt.engines.whisper_text import repeats_itself, without_hallucinations


@pytest.mark.parametrize(
    ("text", "voice_s", "kept"),
    [
        ("[BLANK_AUDIO]", 0.3, ""),
        ("(coughs) Sorry. *sigh*", 0.9, "Sorry."),
        ("Thanks for watching!", 0.5, ""),
        ("I'm going to go to the next one.", 0.2, ""),
        ("♪ ...", 1, ""),
        ("Thank you.", 0.16, ""),
        ("Thank you.", 0.5, "Thank you."),
        ("Absolutely.", 0.16, "Absolutely."),
    ],
)
def test_words_that_cannot_have_been_said_are_dropped(text, voice_s, kept):
    assert without_hallucinations(text, voice_s) == kept


@pytest.mark.parametrize(
    ("text", "loops"),
    [
        ("Stop. Stop", True),
        ("Well, what is the time? What is the time?", True),
        ("I want to to to go", True),
        ("好的好的好的好的", True),
        ("It was very very good, and that that was so pleased me.", False),
        ("It costs 1000000 dollars.", False),
    ],
)
def test_loops_are_told_from_speech(text, loops):
    assert repeats_itself(text) == loops
