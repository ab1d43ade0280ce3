"""What is spoken for a text, wherever its writer cuts it or pauses."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.text import plain, written
from voxline.languages.known import language_of
from voxline.languages.scripts import join
from voxline.tts.profiles import PROFILES
from voxline.tts.text.chunker import Stall, chunks_of

HERE = Path(__file__).parent
CASES = [
    json.loads(line)
    for name in ("cases.jsonl", "more_cases.jsonl")
    for line in (HERE / name).read_text("utf-8").splitlines()
]
READINGS = [
    line.replace("\\n", "\n").split(" => ")
    for line in (HERE / "readings.txt").read_text("utf-8").splitlines()[1:]
]
TEXTS = [case["text"] for case in CASES] + [text for text, _ in READINGS]


def spoken(text, language=None):
    return join([chunk.spoken for chunk in written([text], language or language_of(text).code)])


def words(chunks):
    return plain(join([chunk.spoken for chunk in chunks]))


def cues(chunks):
    return [cue for chunk in chunks for token in chunk.tokens for cue in token.cues]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['kind']}-{case['lang']}")
def test_the_sample_of_each_kind(case):
    text, said = case["text"], spoken(case["text"]).lower()
    assert [part for part in case["must_say"] if part not in said] == [], said
    assert [part for part in case["must_not_say"] if part in said] == [], said
    for streams in (True, False):
        for parts in ([text], text):
            sources = [chunk.source for chunk in written(parts, case["lang"], streams=streams)]
            assert "".join(sources) == text
            for part in case["no_split_inside"]:
                assert any(part in source for source in sources), sources


@pytest.mark.parametrize(("text", "expected"), READINGS)
def test_readings(text, expected):
    assert plain(spoken(text)) == plain(expected)


@pytest.mark.parametrize("text", TEXTS)
def test_a_writer_who_stalls_at_any_one_place_or_at_all_gets_the_same_words(text):
    language, expected = language_of(text).code, plain(spoken(text))
    assert words(written(text, language, stall=Stall.PAUSED)) == expected
    # A long stall between a number's point and its next digit is taken for a sentence's end.
    points = [found.end() for found in re.finditer(r"\d\.(?=\d)", text) if language == "en"]
    splits = [[text[:cut], text[cut:]] for cut in range(len(text)) if cut not in points]
    for parts in splits if points else [text, *splits]:
        assert words(written(parts, language, stall=Stall.STALLED)) == expected, parts


FRAGMENTS = [
    *" \n.,:-/*_$%<>[]()&#~`|'5",
    "\n\n",
    "12",
    "1999",
    " km",
    "No",
    "Dr",
    "A",
    "word ",
    "com",
]
FRAGMENTS += [
    "<think>",
    "</think>",
    "```",
    "](",
    "年",
    "个",
    "。",
    "，",
    "很好",
    "March ",
    "pm",
    "@",
    "x",
]
FRAGMENTS += [
    "sighs",
    "happy",
    "（",
    "）",
    "微笑",
    "the ",
    "<div>",
    " W ",
    "Elm ",
    "St",
    "'s",
    "\\",
]
FRAGMENTS += ["<sub alias='y'>", "</sub>", "<mark name='m'/>", "Eggs\n", "^", "²", "w", "…", "69"]
FRAGMENTS += ["~~~", "<!--", "-->", '"', "=", "{", "}", "<a b=", "[TOOL_CALLS]", "<function=f>"]
mixtures = st.lists(st.sampled_from(TEXTS), max_size=4).map(" ".join)
noise = st.lists(st.sampled_from(FRAGMENTS), max_size=24).map("".join)


@settings(max_examples=400)
@given(st.one_of(mixtures, noise, st.text()), st.sampled_from(["en", "zh", "de"]), st.data())
def test_every_way_of_splitting_gives_the_same_words_and_loses_no_text(text, language, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=30)))
    profile, streams = data.draw(st.sampled_from(list(PROFILES.values()))), data.draw(st.booleans())
    for parts in (text, [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]):
        chunks = written(parts, language, profile, streams)
        assert words(chunks) == plain(spoken(text, language))
        assert cues(chunks) == cues(written([text], language))
        assert "".join(chunk.source for chunk in chunks) == text


@pytest.mark.parametrize("text", ["Das kostet 3,50 € am 3. Mai.", "Это стоит 25 рублей."])
def test_other_languages_keep_their_numbers_for_the_voice(text):
    assert spoken(text, "de") == text


def test_wrapped_lines_and_typographic_forms_sound_like_the_clean_text():
    clean = (
        '"It\'s a well-known fact," said Dr. Lee at table 14. It costs $4.5 million. 一共有２张票。'
    )
    typed = (
        clean.replace("'", "’").replace('"It', "“It").replace('," ', ",” ").replace("14", "１４")
    )
    wrapped = re.sub(r"(?<=well-)|(?<=一共)", "\r\n", typed.replace(" ", "\r\n"))
    assert spoken(f"\ufeff\x1b[32m{wrapped}\x1b[0m\r\n", "en") == spoken(clean, "en")


@pytest.mark.parametrize(
    ("tag", "seconds"),
    [
        ('time="1.5s"', 1.5),
        ("time='250ms'", 0.25),
        ('strength="weak"', 0.2),
        ("", 0.5),
        ('time="99s"', 10),
    ],
)
def test_a_break_is_a_pause(tag, seconds):
    first, second = chunks_of(f"Wait<break {tag}/>now.")
    assert (first.spoken, first.tokens[-1].pause_s, second.spoken) == ("Wait", seconds, "now.")


@pytest.mark.parametrize("tag", ['<break strength="none"/>', "<break strength='NONE'></break>"])
def test_a_break_of_no_strength_is_no_pause(tag):
    (chunk,) = chunks_of(f"New{tag}York is big.")
    assert chunk.spoken == "New York is big." and not any(token.pause_s for token in chunk.tokens)


def test_each_word_knows_its_place_in_the_source():
    text = "<think>Hm.</think>Pay **$4.5 million** to [the bank](https://a.b). 我们周末见"
    tokens = [token for chunk in chunks_of(text) for token in chunk.tokens]
    sources = [text[token.start : token.end] for token in tokens]
    assert sources == ["Pay", "**$4.5 million**", "to", "the", "bank", "我们", "周末", "见"]
