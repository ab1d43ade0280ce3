"""The suite's own rule that a test fails on an error that it did not expect."""

import subprocess
import sys
from pathlib import Path

import pytest

from support.logs import LoggedErrors
from support.speech import recordings

TESTS = Path(__file__).parent
SAMPLE = """
import logging, pytest

def test_unexpected():
    logging.getLogger("voxline.agent").error("It broke")

@pytest.mark.logs_error("It broke")
def test_expected():
    logging.getLogger("voxline.agent").error("It broke")
    logging.getLogger("voxline.agent").warning("Only a warning")
"""


def test_only_an_unexpected_error_fails_a_test(tmp_path):
    (tmp_path / "test_sample.py").write_text(SAMPLE)
    options = ["-c", TESTS.parent / "pyproject.toml", "-p", "conftest", "-q", tmp_path]
    done = subprocess.run([sys.executable, "-P", "-m", "pytest", *options], capture_output=True)
    errors = [line for line in done.stdout.splitlines() if line.startswith(b"ERROR ")]
    assert done.returncode == 1 and b"2 passed, 1 error" in done.stdout
    assert any(b"test_unexpected" in line for line in errors)


def test_each_error_in_the_log_of_a_process_is_found_once(tmp_path):
    errors, log = LoggedErrors(), tmp_path / "log"
    errors.follow(log)
    failed = "2026-01-02 03:04:05 ERROR It failed\nTraceback (most recent call last):\nKeyError\n"
    log.write_text(f"2026-01-02 03:04:05 INFO No ERROR here\n{failed}")
    assert errors.take_unexpected() == [failed]
    with log.open("a") as more:
        more.write(failed.replace("KeyError", "OSError"))
    errors.unfollow(log)
    assert errors.take_unexpected(["OSError"]) == []


def test_missing_recordings_fail_in_ci_and_skip_elsewhere(monkeypatch):
    monkeypatch.setenv("CI", "true")
    with pytest.raises(pytest.fail.Exception, match="recordings"):
        recordings("no-such-file")
    monkeypatch.delenv("CI")
    with pytest.raises(pytest.skip.Exception, match="recordings"):
        recordings("no-such-file")
