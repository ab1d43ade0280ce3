"""The cache of converted models, with a toy converter."""

import os
import shutil
import subprocess
import sys
import time

import pytest

from support.process import missing
from voxline.runtime.models import cache, checksums, convert
from voxline.runtime.models.files import ModelError

CONVERTER = """
import os, time
from .helper import VERSION
def convert(weights, folder):
    (folder / "first").write_text(VERSION)
    (folder / "first").chmod(0o600)
    if weights.read_text() == "bad":
        raise ValueError("these are not weights")
    if os.environ.get("STALL"):
        print("layer 1 of 2\\n")
        while not weights.with_name("go").exists():
            time.sleep(0.01)
    if os.environ.get("DIE"):
        os._exit(9)
    (folder / "second").write_text(weights.read_text() + weights.with_name("config").read_text())
"""
# Another server, which uses the cache until its standard input closes.
SERVER = """
import pathlib, sys
from voxline.runtime.models.convert import converted
print(converted("toy.converter", pathlib.Path(sys.argv[1]), "toy", ["config"]), flush=True)
sys.stdin.read()
"""


@pytest.fixture
def weights(tmp_path, monkeypatch):
    (package := tmp_path / "toy").mkdir()
    (package / "converter.py").write_text(CONVERTER)
    (package / "helper.py").write_text("from . import deeper\nVERSION = deeper.VERSION")
    set_version(tmp_path, "one")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("VOXLINE_CACHE", str(tmp_path / "cache"))
    (model := tmp_path / "model").mkdir()
    (model / "config").write_text("!")
    (model / "weights").write_text("good")
    yield model / "weights"
    sys.modules.pop("toy", None)


def set_version(tmp_path, version):
    (tmp_path / "toy/deeper.py").write_text(f"VERSION = {version!r}")
    convert._code_digest.cache_clear()


def converted(weights):
    return convert.converted("toy.converter", weights, "toy", ["config"])


def server(weights, *launcher):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*launcher, sys.executable, "-c", SERVER, weights], text=True, **pipes)


def age(path, days):
    os.utime(path, (then := time.time() - days * 86_400, then))


def test_a_killed_conversion_leaves_nothing_broken_and_a_whole_one_is_kept(weights, monkeypatch):
    with monkeypatch.context() as dying:
        dying.setenv("DIE", "1")
        with pytest.raises(ModelError, match=r"Could not prepare toy from .*: exit status 9"):
            converted(weights)
    folder = converted(weights)
    assert (folder / "second").read_text() == "good!"
    assert not list(folder.parent.glob("*.partial"))
    assert (folder / "first").stat().st_mode == (folder / "second").stat().st_mode
    monkeypatch.setenv("DIE", "1")
    assert converted(weights) == folder


def test_what_a_converter_prints_is_logged_while_it_works(weights, monkeypatch, caplog):
    def let_it_finish(record):
        if "layer" in record.getMessage():
            weights.with_name("go").touch()
        return True

    monkeypatch.setenv("STALL", "1")
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    monkeypatch.setattr(convert, "TIMEOUT_S", 60)
    monkeypatch.setattr(convert.log, "filters", [let_it_finish])
    with caplog.at_level("INFO", convert.log.name):
        converted(weights)
    assert caplog.messages == ["Preparing toy (once)", "Preparing toy: layer 1 of 2"]


def test_a_converter_that_hangs_is_ended(weights, monkeypatch):
    monkeypatch.setenv("STALL", "1")
    monkeypatch.setattr(convert, "TIMEOUT_S", 0.5)
    with pytest.raises(ModelError, match=r"Could not prepare toy within 0\.5 s"):
        converted(weights)


def test_a_change_to_any_input_or_imported_code_converts_again(weights, tmp_path):
    converted(weights)
    weights.with_name("config").write_text("?")
    assert (converted(weights) / "second").read_text() == "good?"
    set_version(tmp_path, "three")
    assert (converted(weights) / "first").read_text() == "three"
    weights.write_text("bad")
    with pytest.raises(ModelError, match="these are not weights"):
        converted(weights)


def test_a_new_version_of_the_library_that_writes_the_files_converts_again(monkeypatch):
    before = convert._code_digest(converter := "voxline.tts.engines.piper_split")
    monkeypatch.setattr("importlib.metadata.version", lambda _: "99")
    assert convert._code_digest.__wrapped__(converter) != before


@pytest.mark.parametrize(
    ("file", "content"),
    [("second", "go"), ("second", "gold!"), ("second", None), (cache.MANIFEST, "")],
)
def test_a_damaged_entry_is_rebuilt(weights, caplog, file, content):
    path = converted(weights) / file
    path.unlink() if content is None else path.write_text(content)
    assert (converted(weights) / "second").read_text() == "good!" and "is damaged" in caplog.text


def test_servers_that_start_together_convert_once(weights):
    outputs = {one.communicate() for one in [server(weights) for _ in range(3)]}
    assert outputs == {(f"{converted(weights)}\n", "")}


def test_a_filled_cache_works_read_only_at_another_path(weights, tmp_path, monkeypatch):
    if not shutil.which("unshare") or os.geteuid():
        missing("root, and unshare")
    name = converted(weights).name
    moved = shutil.copytree(tmp_path / "cache", tmp_path / "moved", copy_function=shutil.copy)
    model = shutil.copytree(weights.parent, tmp_path / "other", copy_function=shutil.copy)
    monkeypatch.setenv("VOXLINE_CACHE", str(moved))
    read_only = "unshare", "-m", "sh", "-c", 'mount -o bind,ro "$0" "$0" && exec "$@"', moved
    assert server(model / "weights", *read_only).communicate() == (f"{moved / name}\n", "")
    (moved / name / "second").write_text("")
    error = server(model / "weights", *read_only).communicate()[1]
    assert "has a damaged or unreadable copy, and can't be written (Read-only" in error


def test_an_earlier_versions_entry_goes_once_no_server_uses_it(weights, tmp_path):
    with server(weights) as earlier:
        old = tmp_path / earlier.stdout.readline().strip()
        age(old, 100)
        set_version(tmp_path, "three")
        assert converted(weights) != old and (old / "second").exists()
    converted(weights)
    assert not old.exists()


def test_what_has_long_gone_unused_is_removed_and_nothing_else(weights):
    root = (current := converted(weights)).parent
    ours = {days: shutil.copytree(current, root / f"model{days}-0-0") for days in (29, 31)}
    (foreign := root / "theirs-0123456789ab").mkdir()
    for days, path in [*ours.items(), (99, foreign), (99, current)]:
        age(path, days)
    converted(weights)
    assert {path for path in root.iterdir() if path.is_dir()} == {current, ours[29], foreign}
    assert current.stat().st_mtime > ours[29].stat().st_mtime


def test_a_large_file_is_hashed_again_only_when_it_has_changed(weights, monkeypatch):
    monkeypatch.setattr(checksums, "REMEMBER_FROM_BYTES", 1)
    age(weights, 1)
    first = checksums.sha256(weights)
    os.utime(weights, (seconds := weights.stat().st_mtime_ns // 10**9, seconds))
    with monkeypatch.context() as unable:
        unable.delattr("hashlib.file_digest")
        assert checksums.sha256(weights) == first
    weights.write_text("gold")
    assert checksums.sha256(weights) != first
