"""The cases are model-labelled."""

import pytest

from voxline.stt.engines.whisper.text import repeats_itself, without_hallucinations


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
    "text",
    [
        "(415) 555-0123",
        "It's +1 (415) 555-0123.",
        "Call (415 555 0123 after six.",
        "我的电话是（010）12345678。",
        "Order [A17], please.",
        "My 401(k) and the form(s).",
        "What is 5 * 3 * 2?",
        "Dial *67 and then *69.",
        "Dial * and then press * again.",
        "Call Anna (or Tom) tomorrow.",
        "Two tickets. (Not three.)",
        "(No.)",
        "(four one five) five five five",
        "（零一零）八八八八",
        "Call me. (Tomorrow morning)",
        "(Monday)",
        "(B)",
        "*Really* good.",
        "My name is [John Smith].",
        "[I would like a table for four tonight]",
        "I *really* need it.",
        "Send it (to the office in Leeds",
        "The blue one (I like the music on it).",
        "寄到公司（北京总部）就行。",
    ],
)
def test_speech_in_brackets_is_kept(text):
    assert without_hallucinations(text, 5) == text


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("(dog barking) (door slams)", ""),
        ("(no audio)", ""),
        ("(two dogs barking) [Bell]", ""),
        ("(door slams) so I left [phone rings] early.", "so I left early."),
        ("[speaking in a foreign language over loud music]", ""),
        ("(upbeat mus", ""),
        ("Yes. [BLANK_AU", "Yes."),
        ("Hello. (keyboard clacking) Is that the bank?", "Hello. Is that the bank?"),
        ("It's (clears throat) (415) 555-0123.", "It's (415) 555-0123."),
        ("I want *coughs* a tea [beep] now.", "I want a tea now."),
        ("好的（咳嗽）", "好的"),
    ],
)
def test_descriptions_of_sounds_are_dropped(text, kept):
    assert without_hallucinations(text, 5) == kept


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
