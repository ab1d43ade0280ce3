import pytest

from support.text import written
from voxline.languages.scripts import length
from voxline.tts.profiles import PROFILES
from voxline.tts.text.chunker import MAX_CHUNK, OVERRUN, Chunker, Stall, chunks_of

MANDARIN = "今天下午我们打算先去图书馆借几本关于历史的书然后再到河边的小饭馆吃一顿简单的晚饭" * 3
ENGLISH = "the keeper climbed the stairs and polished the glass before he wrote in his book " * 6


def sources(*parts, **options):
    return [chunk.source for chunk in written(parts, **options)]


@pytest.mark.parametrize(
    "sentences",
    [
        ["If it rains, we stay in.", " If not, we go!", " Agreed?"],
        ["It is 2.75 metres wide.", " Table 14.", " Thanks."],
        ["Ask Dr. Lee, or J. Smith, e.g. at 9 a.m. today.", " So am I.", " Fine."],
        ['She said "stop."', " Then she left."],
        ["Steps:", "\n1. Mix it.", "\n2. Bake it."],
        ["A title", "\n\nA line that is\nwrapped."],
        ["Open Sat. or Sun. at 3 p.m. Tuesday.", " Acme Co. is 6 ft. tall.", " Fine."],
        ["Take vitamin C.", " Drink water in the U.S.", " You will do."],
        ["It is 5 km.", " 20 people came."],
        ["1.Open", "\n2.Close"],
        ["姓名：张三", "\n年龄：25"],
        ["Well...", " I think…", " so."],
        ["嗯……", "好吧。"],
        ["Col. Fox lives at 12 W. Elm Ct. near here.", " Fine."],
        ["这是Dr. Wang。"],
        ["你好。", "今天怎么样？"],
    ],
)
def test_text_that_is_all_there_is_cut_into_sentences(sentences):
    assert sources("".join(sentences)) == sentences


@pytest.mark.parametrize(
    ("so_far", "stall", "ready"),
    [
        ("If it rains, we st", Stall.NONE, ["If it rains,"]),
        ("The quick brown fox jumps over the lazy dog and", Stall.PAUSED, []),
        ("Well, I", Stall.NONE, []),
        ("Yes. It", Stall.NONE, ["Yes."]),
        ("One moment.", Stall.NONE, []),
        ("One moment.", Stall.PAUSED, ["One moment."]),
        ("请稍等。", Stall.PAUSED, ["请稍等。"]),
        ("Let me look that u", Stall.STALLED, ["Let me look that"]),
        ("The price went up to 1,", Stall.STALLED, ["The price went up to"]),
        ("Your total is 42.", Stall.PAUSED, []),
        ("Your total is 42.", Stall.STALLED, ["Your total is 42."]),
        ("Your total is $42.50.", Stall.STALLED, ["Your total is $42.50."]),
        ("It rose by 5%.", Stall.STALLED, ["It rose by 5%."]),
        ("We open at 9:30.", Stall.STALLED, ["We open at 9:30."]),
        ("Come on May 3rd.", Stall.STALLED, ["Come on May 3rd."]),
        ("It weighs 5 kg.", Stall.STALLED, ["It weighs 5 kg."]),
        ("We open at 9 a.m.", Stall.STALLED, ["We open at 9 a.m."]),
        ("Your gate is 42B.", Stall.STALLED, ["Your gate is 42B."]),
        ("你好。Your total is 42.", Stall.STALLED, ["你好。", "Your total is 42."]),
        ("Your total is 42", Stall.STALLED, ["Your total is"]),
        ("It cost $4.5 ", Stall.STALLED, ["It cost"]),
        ("Please ask Dr.", Stall.STALLED, ["Please ask"]),
        ("Please wait <thi", Stall.STALLED, ["Please wait"]),
        ("[happy] Yes. I", Stall.NONE, ["[happy] Yes."]),
        ("*sighs* Yes. I", Stall.NONE, ["*sighs* Yes."]),
        ("Yes. *sig", Stall.NONE, ["Yes."]),
        ("It is *really quite odd and", Stall.STALLED, ["It is *really quite odd"]),
        ("It is (see the page ", Stall.STALLED, ["It is (see the page"]),
    ],
)
def test_what_is_spoken_of_unfinished_text(so_far, stall, ready):
    assert sources(so_far, stall=stall, finish=False) == ready


@pytest.mark.parametrize(
    ("first", "rest", "said"),
    [
        ("It is 42.", "5 metres.", ["It is forty two.", "point five metres."]),
        ("It is $42.", "50 now.", ["It is forty two dollars.", "and fifty cents now."]),
        ("It is $2.", "5 million.", ["It is two dollars.", "two point five million dollars."]),
        ("It is 42.", " Thanks.", ["It is forty two.", "Thanks."]),
    ],
)
def test_a_number_that_goes_on_after_a_stall_loses_nothing(first, rest, said):
    (chunker := Chunker()).write(first)
    early = chunker.take(Stall.STALLED)
    chunker.write(rest), chunker.finish()
    assert [early.spoken, chunker.take().spoken] == said


def test_a_voice_that_streams_waits_for_more_of_a_sentence_on_a_better_profile():
    text = "If it rains, and the ferry is not running today, we st"
    ready = [sources(*text, profile=profile, finish=False) for profile in PROFILES.values()]
    first, second = "If it rains,", " and the ferry is not running today,"
    assert ready == [[first, second], [first + second], []]


def test_a_long_first_sentence_starts_with_a_clause():
    clause = "When the keeper had climbed the stairs and polished the glass,"
    assert sources(f"{clause} {ENGLISH[:150]}.")[0] == clause


@pytest.mark.parametrize("streams", [True, False])
def test_a_first_sentence_of_any_length_is_given_out_while_more_is_unread(streams):
    for size in range(10, 400, 7):
        text = f"{ENGLISH[:size].strip()}. " + "Go on. " * 60
        assert "".join(sources(text, streams=streams)) == text


@pytest.mark.parametrize("profile", PROFILES.values(), ids=PROFILES)
@pytest.mark.parametrize("text", [MANDARIN, ENGLISH], ids=["zh", "en"])
def test_a_voice_that_returns_a_chunk_whole_gets_the_profiles_sizes(profile, text):
    first, *later, _ = (length(chunk.spoken) for chunk in chunks_of(text, "en", profile, False))
    assert profile.first_chunk / 2 <= first <= profile.first_chunk
    assert profile.chunk / 2 <= max(later) <= profile.chunk * OVERRUN


@pytest.mark.parametrize("parts", [[MANDARIN], MANDARIN], ids=["whole", "streamed"])
def test_no_chinese_word_is_cut(parts):
    cut = "|".join(sources(*parts, streams=False))
    assert [cut.count(word) for word in ("图书馆", "历史", "饭馆", "简单", "晚饭")] == [3] * 5


@pytest.mark.parametrize("part", ["4.5 million", "20 %", "3万5千", "車廂"])
def test_no_number_is_cut_wherever_it_falls(part):
    for lead in range(12):
        filler = "we saw " if part.isascii() else "看见"
        text = f"{filler * lead} {part} {filler * 6}"
        assert any(part in source for source in sources(text, streams=False)), text


@pytest.mark.parametrize("unit", ["word ", "7", "x", "好", "A. ", "$1 ", "a.", "é", "<b>x", "[x"])
def test_an_endless_sentence_is_cut_to_a_bounded_length(unit):
    assert max(length(chunk.spoken) for chunk in chunks_of(unit * 2000)) <= MAX_CHUNK * 1.1


def test_only_what_the_next_chunk_needs_is_read():
    chunker = Chunker()
    chunker.write("A short sentence. " * 10_000)
    taken = sum(len(chunker.take().source) for _ in range(500))
    assert chunker._markup.at < taken + 300
