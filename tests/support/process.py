"""`voxline` as a process of its own, as users run it."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from support.logs import LOGGED_ERRORS
from support.waiting import block_until

VOXLINE = [sys.executable, "-P", "-m", "voxline.cli"]
START_TIMEOUT_S = 500  # A first start downloads the models.


def voxline(*args, env=None, **options):
    options = {"text": "input" not in options, **options}
    environment = os.environ | (env or {})
    done = subprocess.run(
        [*VOXLINE, *map(str, args)], capture_output=True, env=environment, timeout=300, **options
    )
    LOGGED_ERRORS.add_output(os.fsdecode(done.stderr))
    return done


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log: Path


def serving(*flags, **options):
    arguments = ["serve", "--port", "0", "--media-address", "127.0.0.1", *flags]
    return running(arguments, r"ready\. Open (\S+)", **options)


@contextlib.contextmanager
def running(arguments, ready_line, command=VOXLINE, env=None):
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        with log.open("w") as output:
            process = subprocess.Popen(
                [*command, *arguments],
                stdout=output,
                stderr=output,
                cwd=folder,
                env=os.environ | (env or {}),
            )
        LOGGED_ERRORS.follow(log)

        def announced():
            return re.search(ready_line, log.read_text())

        try:
            with contextlib.suppress(TimeoutError):  # The log says more.
                block_until(lambda: announced() or process.poll() is not None, START_TIMEOUT_S)
            ready = announced()
            assert ready, log.read_text()
            yield Server(ready[1], process, log)
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(15)
            finally:
                process.kill()
                LOGGED_ERRORS.unfollow(log)


def missing(what):
    """Users may lack a program. CI may not."""
    if os.environ.get("CI"):
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"needs {what}")


def workers_of(server):
    started = re.findall(r"Worker (\d+) is process (\d+)", server.log.read_text())
    return [psutil.Process(int(pid)) for _, pid in sorted(dict(started).items())]
