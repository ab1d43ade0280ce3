"""This module runs Voxline as a process of its own, and checks what that process logs."""

import contextlib
import os
import random
import re
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import pytest

from .documented import HERE

PYTHON = [sys.executable, "-P"]
VOXLINE = [*PYTHON, "-m", "voxline.cli"]
STAND_INS = HERE / "stand_ins"
TONE = f"{STAND_INS / 'voices.py'}:Tone"
SPARE = f"{STAND_INS / 'voices.py'}:Spare"
KEY = "contract-key"
START_TIMEOUT_S = 120
DOWNLOAD_TIMEOUT_S = 500
STOP_TIMEOUT_S = 30

_RECORD_START = re.compile(r"(?m)^(?=.* (?:DEBUG|INFO|WARNING|ERROR|CRITICAL) )")


def missing(what):
    """Skip the test on a user's machine, and fail it in CI."""
    if os.environ.get("CI"):
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"needs {what}")


def until(condition, timeout_s=START_TIMEOUT_S):
    """Return the condition's first true result. It is for what sends no event, such as a file."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"The condition did not hold within {timeout_s} s."
        time.sleep(0.05)
    return result


def environment(env=None, downloads=False):
    """Return the variables for a child. The developer's own settings are left out of them."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("VOXLINE_") or name == "VOXLINE_CACHE"
    }
    offline = {} if downloads else {"HF_HUB_OFFLINE": "1"}
    return kept | offline | {name: str(value) for name, value in (env or {}).items()}


def run(*arguments, command=VOXLINE, env=None, downloads=False, **options):
    """Run a command to its end. It may fail, but not with a traceback."""
    result = subprocess.run(
        [*command, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env=environment(env, downloads),
        timeout=DOWNLOAD_TIMEOUT_S if downloads else START_TIMEOUT_S,
        **options,
    )
    assert "Traceback" not in result.stderr, result.stderr
    return result


def free_port(kind=socket.SOCK_STREAM):
    """Return a port below those that the system hands out, so that it stays free."""
    for port in random.SystemRandom().sample(range(10_000, 20_000), 100):
        with contextlib.suppress(OSError), socket.socket(type=kind) as trial:
            trial.bind(("127.0.0.1", port))
            return port
    pytest.fail("No port is free.")


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log: Path
    key: str | None
    tls: ssl.SSLContext | None

    def wait_for(self, path, status=200, timeout_s=START_TIMEOUT_S):
        """Wait for a route to give a status, since the wording of the log is not public."""

        def has_status():
            assert self.process.poll() is None, self.log.read_text()
            return self.fetch(path)[0] == status

        until(has_status, timeout_s)

    def fetch(self, path, method="GET"):
        """Return the status and the body, which are None while nothing listens."""
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self.tls)
        request = urllib.request.Request(self.url + path, method=method)
        try:
            with urllib.request.build_opener(*handlers).open(request, timeout=5) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as refusal:
            with refusal:
                return refusal.code, refusal.read()
        except OSError:
            return None, None


@contextlib.contextmanager
def running(command, url="", env=None, expected=(), tls=None, downloads=False):
    """Run a command until the block ends. An error in its log must hold a text of `expected`."""
    with tempfile.TemporaryDirectory() as folder:
        log, env = Path(folder, "log"), environment(env, downloads)
        with log.open("w") as output:
            process = subprocess.Popen(
                list(map(str, command)), stdout=output, stderr=output, cwd=folder, env=env
            )
        try:
            yield Server(url, process, log, env.get("VOXLINE_API_KEY"), tls)
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(STOP_TIMEOUT_S)
            finally:
                process.kill()
                print(text := log.read_text(errors="replace"))
        errors = [
            record
            for record in _RECORD_START.split(text)
            if re.search(" ERROR | CRITICAL |Traceback", record)
            and not any(part in record for part in expected)
        ]
        assert not errors, "".join(errors)
        assert process.returncode == 0, text


@contextlib.contextmanager
def serving(*flags, command=VOXLINE, ready="/readyz", **options):
    """Run `voxline serve` on loopback, and wait until the route `ready` answers."""
    port = free_port()
    arguments = ["serve", "--port", port, "--media-address", "127.0.0.1", *flags]
    with running([*command, *arguments], f"http://127.0.0.1:{port}", **options) as server:
        timeout_s = DOWNLOAD_TIMEOUT_S if options.get("downloads") else START_TIMEOUT_S
        server.wait_for(ready, timeout_s=timeout_s)
        yield server
