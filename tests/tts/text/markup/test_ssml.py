import pytest

from voxline.languages.scripts import join
from voxline.tts.text.annotations import MAX_SPAN_CHARS
from voxline.tts.text.chunker import Chunker, Stall
from voxline.tts.text.tokens import Cue, Pronunciation


def said(tokens):
    return join([token.spoken for token in tokens])


def test_sub_speaks_its_alias_for_the_written_words(tokens_of):
    text = 'See <sub alias="World Wide Web &amp; 2 more">W W W</sub>\'s page, H<sub>2</sub>O.'
    tokens = tokens_of(text)
    assert said(tokens) == "See World Wide Web and two more's page, H two O."
    assert text[tokens[1].start : tokens[1].end].startswith("W W W")


@pytest.mark.parametrize(
    ("attributes", "word", "alphabet", "sounds"),
    [
        ('alphabet="ipa" ph="təˈmɑːtəʊ"', "tomato", "ipa", "təˈmɑːtəʊ"),
        ('ph="/tə.\'mɑ:.təʊ/"', "tomato", "ipa", "təˈmɑːtəʊ"),
        ("alphabet='sapi' ph='chong 2 - qing 4'", "重庆", "pinyin", "chong2 qing4"),
        ('alphabet="py" ph="lv4 se4"', "绿色", "pinyin", "lv4 se4"),
        ('alphabet="x-amazon-pinyin" ph="bo2-he0"', "薄荷", "pinyin", "bo2 he5"),
    ],
)
def test_phoneme(tokens_of, attributes, word, alphabet, sounds):
    text = f"Say <phoneme {attributes}>{word}</phoneme>! Go"
    token = tokens_of(text)[1]
    assert (token.spoken[:-1], token.pronunciation) == (word, Pronunciation(alphabet, sounds))
    assert text[token.start : token.end] == word


@pytest.mark.parametrize(
    ("kind", "content", "english", "mandarin"),
    [
        ("characters", "ab-1", "A-B dash one", "A-B杠一"),
        ("digits", "1200", "one two zero zero", "一二零零"),
        ("cardinal", "1984", "one thousand nine hundred eighty four", "一千九百八十四"),
        ("ordinal", "2", "second", "第二"),
        ("fraction", "9/30", "nine thirtieths", "三十分之九"),
        ("telephone", "555-0100", "five five five, zero one zero zero", "五五五，零幺零零"),
        (
            'date" format="dmy',
            "1/2/2024",
            "February first, twenty twenty four",
            "二零二四年二月一日",
        ),
        ("date", "20240102", "January second, twenty twenty four", "二零二四年一月二日"),
        ("date", "3/4", "March fourth", "三月四日"),
        ("time", "2:30", "two thirty", "两点三十分"),
        ("currency", "$5", "five dollars", "五美元"),
        ("ordinal", "many", "many", "many"),
        ("unknown", "12", "twelve", "十二"),
    ],
)
def test_say_as(tokens_of, kind, content, english, mandarin):
    element = f'<say-as interpret-as="{kind}">{content}</say-as>'
    assert said(tokens_of(f"It is {element}.")) == f"It is {english}."
    assert said(tokens_of(f"就是{element}了", language="zh")) == f"就是{mandarin}了"


def test_other_languages_spell_and_leave_the_rest_to_the_voice(tokens_of):
    text = '<say-as interpret-as="digits">12</say-as> und <say-as interpret-as="ordinal">3</say-as>'
    assert said(tokens_of(text, language="de")) == "1 2 und 3"


@pytest.mark.parametrize(
    ("asked", "rate"),
    [
        *[("slow", 0.75), ("X-Fast", 1.75), ("80%", 0.8), ("+20%", 1.2), ("-50%", 0.5)],
        *[("1.5", 1.5), ("900%", 4), ("0", 0.25), ("-300%", 0.25), ("nan", 1), ("", 1)],
    ],
)
def test_prosody_sets_the_rate(tokens_of, asked, rate):
    tokens = tokens_of(f'So <prosody pitch="low" rate="{asked}">we go</prosody> on')
    assert [token.rate for token in tokens] == pytest.approx([1, rate, rate, 1])


def test_rates_nest_and_split_a_chinese_word(tokens_of):
    text = '</prosody>我<prosody rate="2">们<prosody rate="75%">很</prosody>好</prosody>看'
    assert [token.rate for token in tokens_of(text)] == [1, 2, 1.5, 2, 1]


def test_a_mark_is_a_cue(tokens_of):
    tokens = tokens_of('Go<mark name="a"/>on <mark>now</mark><bookmark mark="b"/>')
    expected = [("Go", []), ("on", [Cue("a", 18)]), ("now", []), ("", [Cue("b", 57)])]
    assert [(token.spoken, token.cues) for token in tokens] == expected


@pytest.mark.parametrize(
    "element",
    [
        '<sub alias="x">a word',
        '<sub alias="">a word</sub>',
        '<sub alias="x"/>a word</sub>',
        '<sub alias="x"></sub>a word',
        '<sub alias="x">a</phoneme> word',
        '<phoneme ph="AH0 W ER1 D">a word</phoneme>',
        '<phoneme alphabet="x-sampa" ph="w3:d">a word</phoneme>',
        '<phoneme alphabet="py" ph="a1">a word</phoneme>',
        '<say-as interpret-as="digits">a word',
        "a word</say-as>",
    ],
)
def test_a_bad_tag_loses_no_words(tokens_of, element):
    tokens = tokens_of(f"Say {element} now.")
    assert said(tokens) == "Say a word now."
    assert not any(token.pronunciation for token in tokens)


def test_an_unclosed_element_holds_back_only_so_much():
    chunker = Chunker()
    chunker.write('<sub alias="x">Yes. ' + "go on " * (MAX_SPAN_CHARS // 6 + 1))
    assert chunker.take(Stall.NONE).spoken == "Yes."
