import io
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from support.kokoro import voice_folder
from support.process import voxline
from support.speech import assert_says, transcribe_mandarin
from voxline.cli.say import read_text, say
from voxline.media.audio import HEAR_RATE
from voxline.media.files import read_audio

CASES = Path(__file__).parents[1] / "tts/text/cases.jsonl"
ENGLISH = "“It’s 5°C at the café,” she said.\nWe left at 6:30.\n"
MANDARIN = "她说：“明天再来吧。”\n我订了２张票，這班車很快。😊\n"


def dry_run(*arguments, data=None):
    result = CliRunner().invoke(say, ["--dry-run", *arguments], input=data)
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def spoken(data):
    return [chunk["spoken"] for chunk in dry_run("-", data=data)]


def test_every_sample_passes_a_dry_run_with_no_language_flag():
    for case in map(json.loads, CASES.read_text("utf-8").splitlines()):
        chunks = dry_run(case["text"])
        said = " ".join(chunk["spoken"] for chunk in chunks).lower()
        assert all(part in said for part in case["must_say"]), case
        assert not any(part in said for part in case["must_not_say"]), case
        assert all(any(part in c["source"] for c in chunks) for part in case["no_split_inside"])


def test_a_dry_run_reads_in_the_language_of_the_voice():
    assert dry_run("--voice=de_DE-thorsten-medium", "Um 8 Uhr.")[0]["spoken"] == "Um 8 Uhr."


def test_a_dry_run_warns_of_what_is_left_out():
    result = CliRunner().invoke(say, ["--dry-run", "Try:\n```\nmake\n```"])
    assert result.exit_code == 0 and "left out: code" in result.stderr


def test_a_dry_run_loads_no_model(tmp_path):
    done = voxline(
        "say", "--dry-run", "我有2个", env={"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    )
    assert json.loads(done.stdout) == {"source": "我有2个", "spoken": "我有两个"}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(
            (t, e)
            for t in (ENGLISH, MANDARIN)
            for e in ("utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "gb18030")
        ),
        (ENGLISH, "cp1252"),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_a_file_sounds_the_same_however_it_was_saved(text, encoding):
    assert spoken(text.replace("\n", "\r\n").encode(encoding)) == spoken(text.encode())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "empty"),
        (b"a" * 1_000_001, "Split it"),
        (b"%PDF-1.7", "not plain text"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "Save it as UTF-8"),
    ],
    ids=["empty", "huge", "pdf", "png"],
)
def test_input_that_cannot_be_read_is_refused(data, cause):
    result = CliRunner().invoke(say, ["--dry-run", "-"], input=data)
    assert result.exit_code and cause in result.output


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Entry is €15 or £13.", "utf-8"),
        ("£5", "utf-8-sig"),
        ("\x1b[32mDone\x1b[0m.", "utf-8"),
        ("We flew to São Paulo.", "cp1252"),
        ('<meta charset="gbk"> Café', "utf-8"),
        ("No, thank you.", "utf-16-le"),
        ("我订了2张票，在第2排。", "gb18030"),
        ("We left at six, and the train was late again. " * 100 + "It’s fine.", "cp1252"),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_a_text_with_little_to_go_by_is_read_rightly(text, encoding):
    assert read_text(io.BytesIO(text.encode(encoding))) == text


@pytest.mark.parametrize(
    ("data", "is_guess"),
    [
        (MANDARIN.encode(), False),
        (MANDARIN.encode("utf-16"), False),
        ("這班車有十二節車廂，請往前走。".encode("big5"), True),
        ("今日はいい天気ですね。".encode("shift_jis"), True),
        ("Добрый день, как дела?".encode("cp1251"), True),
    ],
    ids=["utf-8", "utf-16", "big5", "shift-jis", "cp1251"],
)
def test_an_encoding_is_never_guessed_silently(data, is_guess):
    result = CliRunner().invoke(say, ["--dry-run", "-"], input=data)
    assert ("save it as utf-8" in result.stderr.lower()) == is_guess


@pytest.mark.models
@pytest.mark.parametrize("suffix", ["wav", "mp3"])
def test_speech_is_written_from_standard_input(tmp_path, suffix):
    text = "Good **morning**. The train\r\nleaves from this station. 🚂\r\n".encode("utf-16")
    path = tmp_path / f"out.{suffix}"
    assert voxline("say", "-", "-o", path, input=text).returncode == 0
    assert_says(read_audio(path, HEAR_RATE, 10), "good morning the train leaves from this station")


@pytest.mark.models
def test_prose_around_a_divider_and_code_is_spoken_with_a_warning(tmp_path):
    text = "Good morning.\n\n~~~\n\nThe train is late.\n```\nprint(1)\n```\nPlease wait here."
    done = voxline("say", text, "-o", path := tmp_path / "out.wav")
    assert done.returncode == 0 and "left out: code" in done.stderr
    assert_says(read_audio(path, HEAR_RATE, 10), "good morning the train is late please wait here")


@pytest.mark.models
def test_mandarin_text_gets_a_mandarin_voice(tmp_path):
    env = {"VOXLINE_VOICE_DIR": str(voice_folder())}
    assert (
        voxline("say", "今天天气很好。", "-o", path := tmp_path / "out.flac", env=env).returncode
        == 0
    )
    assert transcribe_mandarin(read_audio(path, HEAR_RATE, 10)) == "今天天气很好"


@pytest.mark.models
@pytest.mark.parametrize(
    ("text", "cause"), [("***", "nothing that can be spoken"), ("你好", "can't speak Chinese")]
)
def test_a_failure_leaves_the_earlier_file(tmp_path, text, cause):
    (path := tmp_path / "out.wav").write_text("earlier")
    done = voxline("say", text, "-o", path, "--voice=en_US-ljspeech-medium")
    assert done.returncode and cause in done.stderr and "Traceback" not in done.stderr
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "earlier"
