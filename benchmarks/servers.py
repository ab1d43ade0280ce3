"""Starts the servers that a benchmark measures, each in a process of its own on loopback."""

import argparse
import contextlib
import json
import re
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from voxline.languages.english import ENGLISH
from voxline.stt.engines.whisper.files import ct2_folder
from voxline.tts.engines.piper import find_voice

HERE = Path(__file__).parent
VOXLINE = [sys.executable, "-P", "-m", "voxline.cli"]
PIPECAT_VERSION = "1.15.0"
LIVEKIT_VERSION = "1.8.10"
SPEECH_TO_SPEECH_VERSION = "1.1.0"
PEER_WHISPER = "openai/whisper-base.en"
START_TIMEOUT_S = 900
NAMES = {
    "voxline": "Voxline",
    "pipecat": "Pipecat",
    "tuned": "Pipecat, tuned",
    "parakeet": "Pipecat, tuned, on Parakeet",
    "livekit": "LiveKit",
    "livekit-tuned": "LiveKit, tuned",
    "speech-to-speech": "speech-to-speech, tuned",
}


@dataclass(frozen=True)
class Framework:
    """Describes a framework that Voxline is compared with. `{name}_server.py` serves it."""

    name: str
    version: str
    packages: tuple[str, ...]
    bare_packages: tuple[str, ...] = ()
    """These are installed without their requirements, most of which are for a GPU."""
    ready_path: str = "/readyz"
    call_path: str = ""

    def python(self) -> Path:
        """Returns the interpreter of its own environment, which is installed on first use."""
        environment = HERE.parent / f".venv-{self.name}-{self.version}"
        python = environment / "bin" / "python"
        if not (installed := environment / ".installed").exists():
            subprocess.run([sys.executable, "-m", "venv", environment], check=True)
            install = [python, "-m", "pip", "install", "-q", *self.packages]
            subprocess.run(install, check=True, stdout=sys.stderr)
            for package in self.bare_packages:
                subprocess.run([*install[:5], "--no-deps", package], check=True, stdout=sys.stderr)
            installed.touch()
        return python


PIPECAT = Framework(
    "pipecat",
    PIPECAT_VERSION,
    (f"pipecat-ai[webrtc,silero,whisper,piper,openai]=={PIPECAT_VERSION}", "uvloop"),
)
LIVEKIT = Framework(
    "livekit",
    LIVEKIT_VERSION,
    (
        f"livekit-agents=={LIVEKIT_VERSION}",
        "livekit-plugins-openai==1.8.9",
        "aiortc",
        "faster-whisper",
        "piper-tts",
    ),
)
SPEECH_TO_SPEECH = Framework(
    "speech_to_speech",
    SPEECH_TO_SPEECH_VERSION,
    (
        *("torch==2.13.0", "transformers>=5.18,<6", "nltk==3.10.3", "openai==2.28.0", "scipy"),
        *("fastapi", "uvicorn", "websockets", "jsonschema", "pillow", "requests", "rich", "soxr"),
        *("aiortc<1.16", "pyopenssl<26", "lingua-language-detector", "faster-whisper", "piper-tts"),
    ),
    bare_packages=(f"speech-to-speech=={SPEECH_TO_SPEECH_VERSION}", "silero-vad"),
    ready_path="/v1/pool",
    call_path="/v1/realtime/calls",
)
PEERS = {
    "pipecat": (PIPECAT,),
    "tuned": (PIPECAT, "--tuned"),
    "parakeet": (PIPECAT, "--tuned", f"--parakeet={sysconfig.get_path('purelib')}"),
    "livekit": (LIVEKIT,),
    "livekit-tuned": (LIVEKIT, "--tuned"),
    "speech-to-speech": (SPEECH_TO_SPEECH,),
}


@dataclass
class Server:
    """Describes a running server, and reads its CPU and memory use."""

    url: str
    pid: int
    log: Path
    llm_url: str = ""

    def processes(self) -> list[psutil.Process]:
        return [main := psutil.Process(self.pid), *main.children(recursive=True)]

    def cpu_s(self) -> float:
        """Returns the CPU time of all its processes, including those that have ended."""
        return sum(sum(process.cpu_times()[:4]) for process in self.processes())

    def memory_mb(self) -> float:
        """Returns the memory of all its processes. On Linux, a shared page counts once."""
        infos = [process.memory_full_info() for process in self.processes()]
        return sum(getattr(info, "pss", info.rss) for info in infos) / 1e6

    def llm_requests(self) -> int:
        """Returns how many requests its stub LLM has had."""
        with urllib.request.urlopen(f"{self.llm_url}/readyz", timeout=2) as response:
            return json.load(response)["requests"]

    def starved_ms(self) -> list[int]:
        """Returns how long each reply so far ran out of audio for, by Voxline's log."""
        return [int(ms) for ms in re.findall(r"starved_ms=(\d+)", self.log.read_text())]

    def peak_mb(self) -> int:
        """Returns the peak resident memory on Linux, and the current resident memory elsewhere."""
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{self.pid}/status").read_text()
            return round(int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6)
        return round(psutil.Process(self.pid).memory_info().rss / 1e6)


@contextlib.contextmanager
def _running(*command: object, ready_path: str = "/readyz") -> Iterator[Server]:
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with tempfile.NamedTemporaryFile() as log:
        arguments = [*map(str, command), "--port", str(port)]
        process = subprocess.Popen(arguments, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + START_TIMEOUT_S
            while not _is_ready(url + ready_path):
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{arguments} did not start:\n{Path(log.name).read_text()}")
                time.sleep(0.2)
            yield Server(url, process.pid, Path(log.name))
        finally:
            process.kill()
            process.wait()


def _is_ready(url: str) -> bool:
    try:
        with urllib.request.urlopen(url, timeout=2):
            return True
    except OSError:
        return False


def voxline(*flags: str, address: str = "127.0.0.1") -> contextlib.AbstractContextManager[Server]:
    return _running(*VOXLINE, "serve", "--media-address", address, *flags)


@contextlib.contextmanager
def with_stub_llm(pace: str, *flags: str) -> Iterator[Server]:
    """Starts Voxline, and a stub LLM of that pace for it."""
    with _stub_llm(pace) as url, voxline(f"--llm-url={url}/v1", "--llm-model=stub", *flags) as one:
        yield replace(one, llm_url=url)


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that `measured` reads."""
    add = parser.add_argument
    add("--llm", choices=("instant", "ordinary", "local"), default="instant")
    add("--serve-flag", action="append", default=[], help="as in --serve-flag=--stt-model=small")


def measured(
    name: str, chosen: argparse.Namespace, *flags: str
) -> contextlib.AbstractContextManager[Server]:
    """Starts the server with one of NAMES. Only Voxline is given `flags`."""
    if name in PEERS:
        return _peer(chosen.llm, *PEERS[name])
    flags = *flags, *chosen.serve_flag
    return voxline(*flags) if chosen.llm == "local" else with_stub_llm(chosen.llm, *flags)


@contextlib.contextmanager
def _stub_llm(pace: str) -> Iterator[str]:
    with _running(sys.executable, HERE / "stub_llm.py", f"--pace={pace}") as stub:
        yield stub.url


@contextlib.contextmanager
def _peer(pace: str, framework: Framework, *flags: str) -> Iterator[Server]:
    if pace == "local":
        sys.exit("Only Voxline has a local LLM. Choose another --llm for its peers.")
    models = "--voice", find_voice(ENGLISH.voices[0]), "--whisper", ct2_folder(PEER_WHISPER)
    command = framework.python(), HERE / f"{framework.name}_server.py", *models
    with (
        _stub_llm(pace) as url,
        _running(*command, f"--llm-url={url}/v1", *flags, ready_path=framework.ready_path) as one,
    ):
        yield replace(one, url=one.url + framework.call_path, llm_url=url)
