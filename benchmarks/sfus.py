"""Runs real SFUs. Their ports are fixed, so start them inside `namespace.entered()`."""

import contextlib
import http.client
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from namespace import ADDRESS

JANUS_HTTP, JANUS_WS = "http://127.0.0.1:8088/janus", "ws://127.0.0.1:8188"
MEDIAMTX = "http://127.0.0.1:8889"
ROOM, LOCKED_ROOM, PIN = 1234, 5678, "open sesame"


def find(program: str) -> str | None:
    """Finds a program on PATH, or where `.ci/run` installs it."""
    tools = Path(__file__).parent.parent / ".tools" / "bin"
    return shutil.which(
        program, path=f"{tools}{os.pathsep}{os.environ['PATH']}{os.pathsep}/usr/sbin"
    )


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def _answers_http(port: int) -> bool:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=2)) as probe:
        try:
            probe.request("GET", "/")
            probe.getresponse()
        except (OSError, http.client.HTTPException):
            return False
    return True


class Program:
    """Runs a server program inside `with`, where it may also be stopped and started again."""

    def __init__(
        self,
        command: list[str],
        files: dict[str, str],
        ports: list[int],
        is_ready: Callable[[int], bool] = _listens,
    ) -> None:
        self._command, self._files, self._ports, self._is_ready = command, files, ports, is_ready

    def __enter__(self) -> Self:
        self._folder = Path(tempfile.mkdtemp())
        for name, text in self._files.items():
            (self._folder / name).write_text(text)
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self._folder)

    @property
    def log(self) -> str:
        return (self._folder / "log").read_text(errors="replace")

    def start(self) -> None:
        with (self._folder / "log").open("a") as log:
            self.process = subprocess.Popen(self._command, cwd=self._folder, stdout=log, stderr=log)
        deadline = time.monotonic() + 30
        while not all(map(self._is_ready, self._ports)):
            assert self.process.poll() is None and time.monotonic() < deadline, self.log
            time.sleep(0.02)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def janus(general: str = "", plugins: str = "", nat: str = "") -> Program:
    """Configures Janus. Each argument adds lines to that section of its configuration."""
    rooms = f"""
        general: {{ {plugins} }}
        room-{ROOM}: {{ sampling_rate = 48000; publishers = 8; allow_rtp_participants = true }}
        room-{LOCKED_ROOM}: {{ sampling_rate = 48000; pin = "{PIN}" }}
    """
    files = {
        "janus.jcfg": f"""
            general: {{ configs_folder = "."; {general} }}
            nat: {{ ignore_mdns = true; ice_enforce_list = "near"; {nat} }}
        """,
        "janus.transport.http.jcfg": """
            general: { http = true; port = 8088; base_path = "/janus"; ip = "127.0.0.1" }
        """,
        "janus.transport.websockets.jcfg": """
            general: { ws = true; ws_port = 8188; ws_ip = "127.0.0.1" }
        """,
        "janus.plugin.audiobridge.jcfg": rooms,
        "janus.plugin.videoroom.jcfg": rooms,
    }
    command = [str(find("janus")), "-F", ".", "-C", "janus.jcfg"]
    # Janus listens a moment before it takes requests, and drops those that come in between.
    return Program(command, files, [8088, 8188], _answers_http)


def mediamtx(password: str | None = None, paths: object = None) -> Program:
    """Configures MediaMTX for paths in `room/`. With a password, the token is `user:PASSWORD`."""
    user = {"user": "user", "pass": password} if password else {"user": "any"}
    settings = {
        **dict.fromkeys(["rtsp", "rtmp", "hls", "srt"], False),
        "webrtcAddress": "127.0.0.1:8889",
        "webrtcIPsFromInterfaces": False,
        "webrtcAdditionalHosts": [ADDRESS],
        "authInternalUsers": [
            {**user, "permissions": [{"action": a} for a in ("publish", "read")]}
        ],
        "paths": paths or {"~^room/": {}},
    }
    return Program([str(find("mediamtx")), "mtx.yml"], {"mtx.yml": json.dumps(settings)}, [8889])
