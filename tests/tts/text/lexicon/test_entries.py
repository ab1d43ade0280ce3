import json
import pickle
import sys

import pytest

from voxline.languages.scripts import join
from voxline.tts.text.chunker import Chunker, Stall
from voxline.tts.text.lexicon.entries import MAX_ENTRIES, Lexicon
from voxline.tts.text.tokens import Pronunciation

RESPELLINGS = Lexicon(
    {
        "Siobhan": "shiv-awn",
        "SQL": "sequel",
        "SQL Server": "the server",
        "US": "you ess",
        "C++": "see plus plus",
        ".NET": "dot net",
        "Node.js": "node jay ess",
        "Nice": "neese",
        "nice": "nice",
        "kg": "kilos",
        "Zoë": "zo-ee",
        "St. John": "sin jin",
        "单于": "蝉于",
        "K8s": "版本2",
    }
)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('Ask "Siobhan", SIOBHAN or (siobhan).', "Ask shiv-awn, shiv-awn or, shiv-awn."),
        ("It is **Siobhan’s**, and Siobhan'll go", "It is shiv-awn's, and shiv-awn'll go"),
        ("Dr. Siobhan met Siobhans", "Doctor shiv-awn met Siobhans"),
        ("SQL, SQL\nServer and SQL Servers", "sequel, the server and sequel Servers"),
        ("MySQL is non-SQL and SQL-based", "MySQL is non sequel and sequel based"),
        ("Tell us of the US", "Tell us of the you ess"),
        ("Nice is nice", "neese is nice"),
        ("C++, .NET and Node.js. Node too", "see plus plus, dot net and node jay ess. Node too"),
        ("Mail siobhan@example.org", "Mail siobhan at example dot org"),
        ("Lift 5 kg", "Lift five kilos"),
        ("Zoë or Zoe\u0308", "zo-ee or zo-ee"),
        ("See St. John in St. Paul", "See sin jin in Saint Paul"),
        ("匈奴单于用SQL查询", "匈奴蝉于用sequel查询"),
        ('<sub alias="query">SQL</sub> or SQL', "query or sequel"),
    ],
)
def test_respellings(tokens_of, text, said):
    assert join([token.spoken for token in tokens_of(text, RESPELLINGS)]) == said


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("I live in the U.S. It is big.", "I live in the you ess. It is big."),
        ("I live in the U.S.", "I live in the you ess."),
        ('He said "the U.S." Then he left.', "He said the you ess. Then he left."),
        ("The U.S. Army is in the U.S. too.", "The you ess Army is in the you ess too."),
        ("The U.S. Theatre", "The you ess Theatre"),
        ("Is it the U.S.? It is.", "Is it the you ess? It is."),
        ("I use Yahoo! It is old.", "I use ya hoo! It is old."),
        ("Try Yahoo! Mail", "Try ya hoo Mail"),
        ("Us vs. The World", "Us verses The World"),
    ],
)
def test_the_mark_that_ends_an_entry_can_end_the_sentence_too(tokens_of, text, said):
    lexicon = Lexicon({"U.S.": "you ess", "Yahoo!": "ya hoo", "vs.": "verses"})
    assert join([token.spoken for token in tokens_of(text, lexicon)]) == said


def test_a_word_with_sounds_is_a_token_of_its_own_in_its_written_place(tokens_of):
    lexicon = Lexicon({"Siobhan": "/ʃɪˈvɔːn/", "Route 66": "/ɹuːt/"})
    text = "Ex-Siobhan-fans, Siobhan's on Route 66!"
    assert [
        (text[t.start : t.end], t.spoken, t.pronunciation and t.pronunciation.sounds)
        for t in tokens_of(text, lexicon)
    ] == [
        ("Ex", "Ex", None),
        ("Siobhan", "Siobhan", "ʃɪˈvɔːn"),
        ("fans,", "fans,", None),
        ("Siobhan's", "Siobhan's", "ʃɪˈvɔːnz"),
        ("on", "on", None),
        ("Route 66!", "Route sixty six!", "ɹuːt"),
    ]


def test_a_chinese_entry_is_found_where_the_segmenter_would_cut_otherwise(tokens_of):
    tokens = tokens_of("请找曾长生老师。", Lexicon({"曾长": "zēng cháng"}))
    (token,) = [token for token in tokens if token.pronunciation]
    assert (token.start, token.spoken, token.pronunciation.sounds) == (2, "曾长", "zeng1 chang2")


@pytest.mark.parametrize(
    ("so_far", "stall", "ready"),
    [
        ("Yes. Then SQL", Stall.NONE, "Yes."),
        ("Ask Siobhan.", Stall.PAUSED, "Ask shiv-awn."),
        ("We use Siobhan ", Stall.STALLED, "We use shiv-awn"),
        ("We use SQL ", Stall.STALLED, "We use"),
        ("We use SQL a", Stall.STALLED, "We use sequel"),
    ],
)
def test_only_what_may_begin_an_entry_waits(so_far, stall, ready):
    chunker = Chunker(lexicon=RESPELLINGS)
    chunker.write(so_far)
    assert chunker.take(stall).spoken == ready


@pytest.mark.parametrize(
    ("word", "value", "sounds"),
    [
        *[
            ("绿色", value, "lv4 se4")
            for value in ("lv4 se4", "lǜ sè", "Lǜsè", "lu:4se4", "lü4-se4")
        ],
        ("妈妈", "mā ma", "ma1 ma5"),
        ("西安", "xī'ān", "xi1 an1"),
        ("反感", "fǎngǎn", "fan3 gan3"),
        ("侵略", "qin1 lue4", "qin1 lve4"),
    ],
)
def test_pinyin_has_one_form(tokens_of, word, value, sounds):
    (token,) = tokens_of(word, Lexicon({word: value}))
    assert token.pronunciation == Pronunciation("pinyin", sounds)


@pytest.mark.parametrize(
    ("word", "value", "fault"),
    [
        ("Ann", " ", "empty"),
        (" ", "an", "empty"),
        ("Ann", "/æn", "a slash at each end"),
        ("Ann", "ˈæn", "between slashes"),
        ("Ann", "/AE1 N/", "not a sign of IPA"),
        ("Ann", "an " * 99, "at most"),
        ("Xiaomi", "xiao3 mi3", "Chinese characters"),
        ("重庆", "chong2", "one syllable a character"),
        ("重庆", "chong qing", "needs its tones"),
        ("重庆", "chong2 qing7", "not a syllable"),
        ("重庆", "chong2 qnig4", "not a syllable"),
    ],
)
def test_a_bad_entry_is_named(word, value, fault):
    with pytest.raises(ValueError, match=f"'{word}'.*{fault}"):
        Lexicon({word: value})


def test_wrong_types_and_sizes_are_refused():
    with pytest.raises(TypeError, match="'Ann': 3"):
        Lexicon({"Ann": 3})
    with pytest.raises(TypeError, match="list"):
        Lexicon(["Ann"])
    with pytest.raises(ValueError, match="at most"):
        Lexicon({f"w{number}": "word" for number in range(MAX_ENTRIES + 1)})


def test_lexicons_combine_and_pickle(tokens_of):
    under = Lexicon({"Ann": "an", "Bo": "bow", "Ann Lee": "annly", "us": "uss"})
    both = pickle.loads(pickle.dumps(under | Lexicon({"ann": "ahn", "US": "you ess"})))
    said = join([token.spoken for token in tokens_of("Ann, Bo, Ann Lee, us and US", both)])
    assert said == "ahn, bow, annly, uss and you ess"
    assert both and not Lexicon() | Lexicon({})


def lines_run(work):
    """Counts the lines of Python that `work` runs, which no busy machine changes."""
    events, before = [], sys.gettrace()

    def trace(*event):
        events.append(None)
        return trace

    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(before)
    return len(events)


LARGE = {f"word{number}": "other" for number in range(5000)}


def test_a_layer_over_a_large_lexicon_costs_no_work_for_each_entry():
    large, small = Lexicon(LARGE), Lexicon({"Ann": "an"})
    assert lines_run(lambda: (large | small, small | large)) < 200


def test_a_large_mapping_is_parsed_again_only_if_it_has_changed():
    Lexicon(LARGE)
    assert lines_run(lambda: Lexicon(dict(LARGE))) < 200
    assert Lexicon(LARGE | {"word7": "seven"}).entry_for("word7").respelling == "seven"


def test_a_file_is_parsed_again_only_if_it_has_changed(tmp_path):
    (path := tmp_path / "words.json").write_text(json.dumps(LARGE))
    Lexicon.read(path)
    assert lines_run(lambda: Lexicon.read(path)) < 500
    path.write_text(json.dumps(LARGE | {"word7": "seven"}))
    assert Lexicon.read(path).entry_for("word7").respelling == "seven"
