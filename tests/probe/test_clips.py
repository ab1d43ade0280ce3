import os

import numpy as np
import pytest

from support.fakes import tone
from voxline.media.audio import SEND_RATE
from voxline.media.files import wav_writer
from voxline.probe import clips as clips_module
from voxline.probe.clips import ClipListError, read_clips


def test_a_clip_is_kept_whole_and_its_speech_is_labelled_or_found(clips):
    folder = clips({"file": "a.wav"}, {"file": "b.wav", "start_ms": 100, "end_ms": 500})
    found, labelled = (clip.read() for clip in read_clips(folder))
    assert len(found.frames) == len(labelled.frames) == 35
    assert (found.first, found.last, labelled.first, labelled.last) == (10, 29, 5, 24)


def test_room_noise_is_not_taken_for_the_speech(clips):
    folder = clips({"file": "a.wav"})
    pcm = np.random.default_rng(0).normal(0, 0.02, 2 * SEND_RATE).astype("f")
    pcm[SEND_RATE // 2 : SEND_RATE] += tone(0.5)
    with wav_writer(folder / "a.wav", SEND_RATE) as write:
        write(pcm)
    clip = read_clips(folder)[0].read()
    assert (clip.first, clip.last) == (25, 49)


def test_a_subfolder_picks_its_own_clips(clips):
    folder = clips({"file": "bank/a.wav"}, {"file": "bank2/b.wav"})
    (folder / "bank2/b.wav").unlink()
    assert [clip.labels.file for clip in read_clips(folder / "bank")] == ["bank/a.wav"]
    with pytest.raises(ClipListError, match="lists no clip"):
        read_clips(folder / "other")
    with pytest.raises(ClipListError, match=r"no clips\.jsonl"):
        read_clips(folder.parent)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_list_from_windows_is_read(clips, encoding):
    folder = clips({"file": "a.wav"})
    lines = '{"file": "a.wav", "text": "好", "role": 1}\r\n\r\n{"file": "a.wav"}\r\n'
    (folder / "clips.jsonl").write_bytes(lines.encode(encoding))
    assert [clip.labels.text for clip in read_clips(folder)] == ["好", None]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"file": "a.wav"', "Invalid JSON"),
        (b'{"file": "\xff.wav"}', "Invalid JSON"),
        (b"[" * 5000, "Invalid JSON"),
        (b'["a.wav"]', "object"),
        (b'{"text": "hi"}', "file: Field required"),
        (b'{"file": "a.wav", "interrupts": "no"}', "interrupts"),
        (b'{"file": "a.wav", "phrases": "mocha"}', "phrases"),
        (b'{"file": "a.wav", "start_ms": -1}', "start_ms"),
        (b'{"file": "a.wav", "end_ms": NaN}', "end_ms"),
        (b'{"file": "a.wav", "end_ms": 900}', "past the end"),
        (b'{"file": "a.wav", "start_ms": 400, "end_ms": 200}', "before it ends"),
        (b'{"file": "gone.wav"}', "no file"),
        (b'{"file": "pipe.wav"}', "no file"),
        (b'{"file": "a\\u0000.wav"}', "not a usable path"),
        (b'{"file": "clips.jsonl"}', "as audio"),
        (b'{"file": "silent.wav"}', "is silent"),
        (b'{"file": "long.wav"}', "longer than"),
        (b'{"file": "../outside.wav"}', "is outside"),
        (b'{"file": "link.wav"}', "is outside"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_line_is_named(clips, monkeypatch, line, cause):
    monkeypatch.setattr(clips_module, "MAX_RECORDING_S", 1)
    sounds = {"a": [0.2, 0.4], "silent": [0.5], "long": [0, 2], "../outside": [0, 0.4]}
    folder = clips(*({"file": f"{name}.wav", "sound": sound} for name, sound in sounds.items()))
    os.mkfifo(folder / "pipe.wav")
    (folder / "link.wav").symlink_to(folder.parent / "outside.wav")
    (folder / "clips.jsonl").write_bytes(b'{"file": "a.wav"}\n\n' + line)
    with pytest.raises(ClipListError, match=f"line 3: .*{cause}"):
        read_clips(folder)


def test_a_huge_list_is_refused_unread(clips):
    os.truncate((folder := clips({"file": "a.wav"})) / "clips.jsonl", 10**9)
    with pytest.raises(ClipListError, match="larger than 10 MB"):
        read_clips(folder)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--limit clips.talked_over.percent=5", "needs a turn"),
        ("--limit clips.went_on.percent=90", "`interrupts` false"),
        ("--calls 2", "clips that are turns"),
        ("--report {folder}/a.wav", "overwrite"),
        ("--report {folder}/clips.jsonl", "overwrite"),
    ],
)
async def test_a_run_that_cannot_work_is_refused_before_any_call(app, invoke, clips, flags, cause):
    folder = clips({"file": "a.wav", "interrupts": True})
    done = await invoke(app.url, "--clips", folder, *flags.format(folder=folder).split())
    assert done.exit_code == 2 and cause in done.stderr


async def test_a_bad_list_is_an_error_that_cannot_drive_the_terminal(app, invoke, clips):
    ((folder := clips({"file": "a.wav"})) / "clips.jsonl").write_text('{"file": "\\u001b]0;x"}')
    done = await invoke(app.url, "--clips", folder)
    assert done.exit_code == 1 and "line 1" in done.stderr and "\x1b" not in done.stderr
