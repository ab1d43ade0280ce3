import json

import pytest

from voxline.tts.text.lexicon import Lexicon
from voxline.tts.text.lexicon.file import MAX_FILE_BYTES

ENTRIES = {"Siobhan": "shiv-awn", "C#": "see, sharp", "重庆": "chóng qìng"}
PLAIN = "Siobhan = shiv-awn\nC# = see, sharp\n重庆 = chóng qìng\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (path := tmp_path / "words.txt").write_bytes(text.encode(encoding))
        return Lexicon.read(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n\r\n").replace(" = ", "\t"),
        PLAIN.replace("\n", "\r").replace(" = ", " -> "),
        "# Names\n  Siobhan=shiv-awn  # Irish\n\nC#＝see, sharp\n重庆 chong2 qing4",
        'Siobhan,shiv-awn,\n"C#","see, sharp",\n,,\n重庆，chóng qìng\nSiobhan,shiv-awn',
        "sep=;\nOur words;;\nNote;Pronunciation;Word\nIrish;shiv-awn;Siobhan\n;see, sharp;C#\n"
        ";chóng qìng;重庆",
        PLAIN.replace("awn", "awn #Irish name").replace("qìng", "qìng\t//地名"),
        "Word = How to say it\n" + PLAIN,
        json.dumps(ENTRIES, indent=2),
        f"// Names\n{json.dumps(ENTRIES)}",
    ],
)
def test_layouts(read, text):
    assert read(text) == Lexicon(ENTRIES)


def test_a_number_sign_in_an_entry_starts_no_comment(read):
    entries = {"Team #Blue": "team blue", "Top": "the #1 hit"}
    assert read("Team #Blue = team blue\nTop = the #1 hit") == Lexicon(entries)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32-le", "utf-32-be"])
def test_encodings(read, encoding):
    assert read(PLAIN, encoding) == Lexicon(ENTRIES)


@pytest.mark.parametrize(
    ("entries", "encoding"),
    [
        (ENTRIES, "gbk"),
        ({"单于": "蝉于"}, "gbk"),
        ({"银行": "yin2 hang2"}, "gbk"),
        ({"Zoë": "zo-ee"}, "cp1252"),
        ({"São Paulo": "sow pow-loo", "O’Brien": "oh bry-en"}, "cp1252"),
        ({"Ångström": "ang-strum"}, "cp1252"),
    ],
)
def test_an_older_encoding_is_read_and_named(read, entries, encoding, caplog):
    text = "".join(f"{word} = {value}\r\n" for word, value in entries.items())
    assert read(text, encoding) == Lexicon(entries)
    assert "words.txt: Read as" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        'word,pronunciation,note\r\nAnn Lee,an lee,"Ask her.\nNote: a, b = c"\r\nBo,bow,\r\n',
        'word,pronunciation,note\nAnn Lee,an lee,"One\n# two\n\nCy,sigh"\nBo,bow\n',
        'Ann Lee,"an\nlee"\nBo,bow\n',
        '"Ann\r\nLee";an lee\r\nBo;bow\r\n',
        '"Written\nword"\t"Pronunciation\n(respelled)"\nAnn Lee\tan lee\nBo\tbow\n',
        'Ann Lee = "an\nlee"\n"Bo" = "bow"  # Short\n',
    ],
)
def test_a_cell_may_have_several_lines(read, text):
    assert read(text) == Lexicon({"Ann Lee": "an lee", "Bo": "bow"})


@pytest.mark.parametrize(
    "header",
    [
        "Pronunciation,Word",
        "Say as,Written form",
        "Sounds like,Spelling",
        "Phonetic spelling,Customer name",
        "Pronunciation,Brand",
        "How it goes,Word",
        "Sounds like,Brand",
        "How to say,Who",
        "To,From",
        "Output,Input",
        "replacement,original",
        "spoken_form,written_form",
        "读音,品牌",
        "Names: 2031\n\nPronunciation,Word",
        "#Names\nPronunciation,Word",
    ],
)
def test_the_header_says_which_column_is_which(read, header):
    assert read(f"{header}\nshiv-awn,Siobhan\n") == Lexicon({"Siobhan": "shiv-awn"})


@pytest.mark.parametrize(
    "text",
    [
        "#,Word,Pronunciation\n1,Ann,an\n2,Bo,bow",
        "Key,Sound file,Word,Pronunciation\nk1,a.wav,Ann,an\nk2,b.wav,Bo,bow",
        "word,pronunciation\nAnn,an\npronunciation,word\nbow,Bo",
    ],
)
def test_other_columns_and_a_second_header(read, text):
    assert read(text) == Lexicon({"Ann": "an", "Bo": "bow"})


@pytest.mark.parametrize("separator", [" = ", ",", "\t"])
@pytest.mark.parametrize("others", [{}, {"Ann": "an"}])
def test_an_entry_may_start_with_a_number_sign(read, tokens_of, separator, others):
    entries = {"#1": "the best", "#MeToo": "me too", **others}
    lexicon = read("".join(f"{word}{separator}{value}\n" for word, value in entries.items()))
    assert lexicon == Lexicon(entries)
    assert [token.spoken for token in tokens_of("#1 #MeToo", lexicon)] == ["the best", "me too"]


@pytest.mark.parametrize(
    "comment",
    [
        "# Ann = ahn",
        "#Ann = ahn",
        "#Ann = /unfinished",
        "#重庆 = chong2 qing4",
        "#1 Irish names",
        "#1: Irish, and others",
        "#2031, by Ann, and Bo",
        '#Say = "it',
        "#=====",
        "#",
    ],
)
def test_a_comment_changes_no_word(read, tokens_of, comment):
    lexicon = read(f"{comment}\nBo = bow\n{comment}\n")
    tokens = tokens_of("Ann 重庆 Bo #1", lexicon)
    assert tokens == tokens_of("Ann 重庆 Bo #1", Lexicon({"Bo": "bow"}))


def test_an_entry_that_looks_like_a_header_is_an_entry(read):
    expected = Lexicon({"SQL": "sequel", "key": "say kee"})
    assert read("SQL = sequel // The database\nkey = say kee") == expected
    assert read("phonetic,fo-net-ik") == Lexicon({"phonetic": "fo-net-ik"})


@pytest.mark.parametrize(
    ("word", "value"),
    [("Word", "werd"), ("pronunciation", "pro nun see ay shun"), ("拼音", "pīn yīn")],
)
def test_a_first_entry_may_be_a_heading_and_its_sounds(read, word, value):
    assert read(f"{word},{value}\nBo,bow") == Lexicon({word: value, "Bo": "bow"})


@pytest.mark.parametrize(
    ("first", "is_warned"),
    [("Pronunciation,Brand", True), ("Key West,kee west sound", True), ("Word,Say it", False)],
)
def test_a_header_that_may_be_an_entry_is_named(read, first, is_warned, caplog):
    read(f"{first}\nBo,bow")
    assert ("words.txt: Line 1 is read as a header" in caplog.text) == is_warned


@pytest.mark.parametrize("line", ["#1\tthe best", "#1 -> the best", '#1,"the\nbest"'])
def test_a_numbered_entry_need_not_be_laid_out_as_the_others(read, line):
    expected = Lexicon({"Ann": "an", "Bo": "bow", "#1": "the best"})
    assert read(f"Ann = an\nBo = bow\n{line}") == expected


def test_a_file_with_no_entries_is_empty(read):
    assert not read("") and not read("# None yet\n")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("# Names\n\nAnn = an\nBo\n", "line 4: 'Bo' has no pronunciation"),
        ("Ann = an\nBo =\n", "line 2: 'Bo' has no pronunciation"),
        ("Ann,an\nBo,b,o\n", "line 2: there are 3 columns"),
        ("Ann = an\nBo = /boʊ\n", "line 2: 'Bo' .* a slash at each end"),
        ("Ann = an\nAnn = ahn\n", "line 2: 'Ann' has another pronunciation on line 1"),
        ('{\n"Ann": "an"\n"Bo": "bow"}', "line 3: this is not valid JSON"),
        ('{\n"Ann": "an",\n"Bo": 1}', "line 3: .*'Bo'"),
        ('{\n"Ann": "an",\n"Ann": "ahn"}', "line 3: 'Ann' has another pronunciation on line 2"),
        ('[{"word": "a", "say": "b"}]', "one object of words and values"),
        ('Ann = "an\nBo = bow\n', "line 1: a quote opens a cell"),
        ('Ann = an\nBo = "bow\nCy = "sigh"\n', "line 2: a quote opens a cell"),
        ('Ann,"a\nn"\nBo\n', "line 3: 'Bo' has no pronunciation"),
        ("Ann = an\n#1 = /wʌn\n", "line 2: '#1' .* a slash at each end"),
        ("Ann,an\n#1,number,one\n", "line 2: there are 3 columns"),
        ("/ʃɪˈvɔːn/,Siobhan\n", "line 1: .*the word comes first"),
        ("Ann = /ˈ/", "line 1: .*the IPA is empty"),
        ("PK\3\4\0\0", "not plain text"),
        pytest.param("#" * (MAX_FILE_BYTES + 1), "too large", id="large"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(read, text, fault):
    with pytest.raises(ValueError, match=f"words.txt.*{fault}"):
        read(text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"missing.txt: No such file"):
        Lexicon.read(tmp_path / "missing.txt")
