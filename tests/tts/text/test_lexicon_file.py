import json

import pytest

from voxline.tts.text.lexicon import Lexicon
from voxline.tts.text.lexicon_file import MAX_FILE_BYTES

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


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_encodings(read, encoding):
    assert read(PLAIN, encoding) == Lexicon(ENTRIES)


def test_an_older_encoding_is_refused_and_not_guessed(read):
    with pytest.raises(ValueError, match="line 3: this is not UTF-8"):
        read(PLAIN, "gbk")


def test_an_entry_that_looks_like_a_header_is_an_entry(read):
    expected = Lexicon({"SQL": "sequel", "key": "say kee"})
    assert read("SQL = sequel // The database\nkey = say kee") == expected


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
