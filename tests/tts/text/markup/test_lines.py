"""Short lines are a list, and wrapped lines are prose. The samples are model-written."""

import textwrap

import pytest

from voxline.languages.scripts import join
from voxline.tts.text.tokens import Cut

PROSE = (
    "Yesterday morning we drove from Boston to New York with Anna and Tom Baker, who asked "
    "one thing: would Central Park be open on Monday? It was. Mary Jones met us at 5 near "
    "Grand Central Station and walked with us"
)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("milk\neggs\nbread", "milk. eggs. bread"),
        ("Shopping list\r\nMilk\r\nTwo dozen eggs\r\n", "Shopping list. Milk. Two dozen eggs"),
        ("Bring:\na warm coat\nboots\n2 hats", "Bring: a warm coat. boots. two hats"),
        ("Pack:\n\n**Tent**\n**Stove**\nThen go, now.", "Pack: Tent. Stove. Then go, now."),
        ("Hi Sam\nThanks for writing.", "Hi Sam. Thanks for writing."),
        ("苹果\n香蕉\n橙子", "苹果。香蕉。橙子"),
        ("请带上：\n身份证\n2张照片", "请带上：身份证。两张照片"),
    ],
)
def test_short_lines_are_a_list(tokens_of, text, said):
    assert join([token.spoken for token in tokens_of(text)]) == said


@pytest.mark.parametrize("width", [30, 36, 40, 50, 60, 72, 80])
def test_wrapped_prose_is_still_prose(tokens_of, width):
    assert all(token.cut < Cut.PARAGRAPH for token in tokens_of(textwrap.fill(PROSE, width)))


def test_wrapped_mandarin_is_still_prose(tokens_of):
    text = "今天下午我们打算先去图书\n馆借几本关于历史的书然后\n再回家。"
    assert join([token.spoken for token in tokens_of(text)]) == text.replace("\n", "")
