"""Starts the servers that a benchmark measures, each in a process of its own on loopback."""

import contextlib
import json
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from voxline.languages.english import ENGLISH
from voxline.stt.engines.whisper_files import ct2_folder
from voxline.tts.engines.piper import find_voice

HERE = Path(__file__).parent
VOXLINE = [sys.executable, "-P", "-m", "voxline.cli"]
PIPECAT_VERSION = "1.15.0"
START_TIMEOUT_S = 900
LLMS = ("instant", "ordinary", "local")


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

    def peak_mb(self) -> int:
        """Returns the peak resident memory on Linux, and the current resident memory elsewhere."""
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{self.pid}/status").read_text()
            return round(int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6)
        return round(psutil.Process(self.pid).memory_info().rss / 1e6)


@contextlib.contextmanager
def _running(*command: object) -> Iterator[Server]:
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with tempfile.NamedTemporaryFile() as log:
        arguments = [*map(str, command), "--port", str(port)]
        process = subprocess.Popen(arguments, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + START_TIMEOUT_S
            while not _is_ready(url):
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{arguments} did not start:\n{Path(log.name).read_text()}")
                time.sleep(0.2)
            yield Server(url, process.pid, Path(log.name))
        finally:
            process.kill()
            process.wait()


def _is_ready(url: str) -> bool:
    try:
        with urllib.request.urlopen(f"{url}/readyz", timeout=2):
            return True
    except OSError:
        return False


def voxline(*flags: str, address: str = "127.0.0.1") -> contextlib.AbstractContextManager[Server]:
    return _running(*VOXLINE, "serve", "--media-address", address, *flags)


def stub_llm(pace: str = "whole") -> contextlib.AbstractContextManager[Server]:
    return _running(sys.executable, HERE / "stub_llm.py", f"--pace={pace}")


def pipecat(llm_url: str, *flags: str) -> contextlib.AbstractContextManager[Server]:
    """Starts Pipecat on the same model files that Voxline loads by default."""
    models = "--voice", find_voice(ENGLISH.voices[0]), "--whisper", ct2_folder(ENGLISH.recogniser)
    python = _pipecat_environment() / "bin" / "python"
    return _running(python, HERE / "pipecat_server.py", *models, "--llm-url", llm_url, *flags)


def voxline_like_pipecat(llm_url: str, *flags: str) -> contextlib.AbstractContextManager[Server]:
    """Starts Voxline with Pipecat's LLM endpoint and its Smart Turn model."""
    return voxline("--llm-url", llm_url, "--llm-model=stub", _smart_turn_flag(), *flags)


@contextlib.contextmanager
def measured(name: str, llm: str, *flags: str) -> Iterator[Server]:
    """Starts Voxline or Pipecat with Smart Turn, and with the local LLM or a stub of that pace."""
    if llm == "local":
        with voxline(_smart_turn_flag(), *flags) as server:
            yield server
        return
    with stub_llm(llm) as stub:
        url = f"{stub.url}/v1"
        with pipecat(url) if name == "Pipecat" else voxline_like_pipecat(url, *flags) as server:
            yield replace(server, llm_url=stub.url)


@contextlib.contextmanager
def start_all(names: list[str]) -> Iterator[dict[str, str]]:
    """Starts the named servers and yields their URLs. Those not being measured use no CPU."""
    with contextlib.ExitStack() as stack:
        llm = f"{stack.enter_context(stub_llm()).url}/v1"
        starts = {
            "Voxline": lambda: voxline_like_pipecat(llm),
            "Voxline, no Smart Turn": lambda: voxline_like_pipecat(llm, "--turn-model=none"),
            "Voxline, all defaults": voxline,
            "Pipecat": lambda: pipecat(llm),
        }
        yield {name: stack.enter_context(starts[name]()).url for name in names}


def _smart_turn_flag() -> str:
    [model] = _pipecat_environment().glob("lib/*/site-packages/pipecat/**/smart-turn-v3*.onnx")
    return f"--turn-model={model}"


def _pipecat_environment() -> Path:
    environment = HERE.parent / f".venv-pipecat-{PIPECAT_VERSION}"
    if not (installed := environment / ".installed").exists():
        package = f"pipecat-ai[webrtc,silero,whisper,piper,openai]=={PIPECAT_VERSION}"
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        pip = [environment / "bin/python", "-m", "pip", "install", "-q"]
        subprocess.run([*pip, package, "uvloop"], check=True, stdout=sys.stderr)
        installed.touch()
    return environment
