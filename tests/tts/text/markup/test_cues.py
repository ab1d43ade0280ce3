"""Cues are not spoken, and emphasis and ordinary brackets are. The samples are model-written."""

import pytest

from support.text import plain
from voxline.languages.scripts import join
from voxline.tts.text.chunker import chunks_of
from voxline.tts.text.tokens import Cue

STYLES = {
    "[happy]": "happy",
    "[Very Excited]": "Very Excited",
    "[emotion:sad]": "sad",
    "[mood = over the moon]": "over the moon",
    "[whispering]": "whispering",
    "(in a soft voice)": "in a soft voice",
    "(nervously)": "nervously",
    "*whispers*": "whispers",
    "[开心]": "开心",
    "【害羞】": "害羞",
    "（温柔地）": "温柔地",
    "[情绪：难过]": "难过",
}
ACTIONS = {
    "[wink]": "wink",
    "[action: jump]": "jump",
    "[clears throat]": "clears throat",
    "[bubbly]": "bubbly",
    "<laugh>": "laugh",
    "*sighs deeply*": "sighs deeply",
    "_sighs_": "sighs",
    "*Leans in closer*": "Leans in closer",
    "*takes a deep breath*": "takes a deep breath",
    "*adjusts her glasses*": "adjusts her glasses",
    "*nervous laughter*": "nervous laughter",
    "(laughs)": "laughs",
    "（微笑）": "微笑",
    "*叹气*": "叹气",
    "（轻轻摸了摸你的头）": "轻轻摸了摸你的头",
    "(停顿了一下)": "停顿了一下",
}


@pytest.mark.parametrize(("written", "name"), [*STYLES.items(), *ACTIONS.items()])
def test_a_cue_goes_to_the_next_word(tokens_of, written, name):
    first, second = ("Hi. ", " Yes.") if written.isascii() else ("你好。", "好的。")
    text = first + written + second
    tokens = tokens_of(text)
    cue = Cue(name, len(first + written), is_style=written in STYLES)
    assert [(t.spoken, t.cues) for t in tokens][1] == (tokens[1].spoken, [cue])
    assert join([t.spoken for t in tokens]) == join([first.strip(), second.strip()])
    assert "".join(text[t.start : t.end] for t in tokens) == first.strip() + second.strip()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[surprised][wink] Oh!", [("Oh!", ["surprised", "wink"])]),
        ("So [sad] long", [("So", []), ("long", ["sad"])]),
        ("Well, *laughs* you", [("Well,", []), ("you", ["laughs"])]),
        ("so fun *laughs* go", [("so", []), ("fun", []), ("go", ["laughs"])]),
        ("Funny *giggles*", [("Funny", []), ("", ["giggles"])]),
        ("Bye! [wink] [happy]\n", [("Bye!", []), ("", ["wink", "happy"])]),
        ("[happy]", [("", ["happy"])]),
        ("[think] Hm", [("Hm", ["think"])]),
        ("好（笑）看", [("好", []), ("看", ["笑"])]),
        ("*sighs*<break/>Go", [("", ["sighs"]), ("Go", [])]),
        ("<think>[happy]</think>Go", [("Go", [])]),
    ],
)
def test_where_cues_fall(tokens_of, text, expected):
    assert [(t.spoken, [cue.name for cue in t.cues]) for t in tokens_of(text)] == expected
    assert "".join(chunk.source for chunk in chunks_of(text)) == text


@pytest.mark.parametrize(
    "text",
    [
        "I *really* mean it. **Note** this.",
        "He said [sic] it (see below).",
        "My dog *yawns* when he is nervous.",
        "She *smiles* a lot, and Tom *laughs* when he can.",
        "*Waves* carry energy. *Breathing exercises*: try them.",
        "*Always* check. *Happy* to help. I am so *happy*.",
        "**Sighs** are common. *this one* is best.",
        "Rate it high (happy) or low (sad).",
        "The symptoms (coughing, fever) pass. Choose (smiles, frowns).",
        "Dear [your name], thanks. [product] is ready. [Company] Limited.",
        "Wait *sighs and never closes",
        "我住在首都（北京）。她很高兴（开心）。",
        "（如有咳嗽请就医）症状（咳嗽、发热）。",
        "（一）概述。*重要*的事。（笑话除外）请点击[确定]",
    ],
)
def test_emphasis_and_ordinary_brackets_are_spoken(tokens_of, text):
    tokens = tokens_of(text)
    assert plain(join([token.spoken for token in tokens])) == plain(text)
    assert not any(token.cues for token in tokens)


def test_a_link_is_not_a_cue(tokens_of):
    tokens = tokens_of("[happy](https://a.b) days [1]")
    assert [(t.spoken, t.cues) for t in tokens] == [("happy", []), ("days", [])]
