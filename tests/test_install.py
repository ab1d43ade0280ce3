"""Voxline as it is installed, away from the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import urllib.request
from pathlib import Path

import pytest

from support.calls import ask
from support.process import VOXLINE, missing, serving
from support.speech import clip, transcribe
from voxline.probe.caller import Caller

pytestmark = pytest.mark.models
ROOT = Path(__file__).parent.parent


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


async def test_a_built_wheel_holds_a_conversation(tmp_path):
    leave = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__")
    source, venv = shutil.copytree(ROOT, tmp_path / "source", ignore=leave), tmp_path / "venv"
    run(sys.executable, "-m", "build", "--outdir", tmp_path, source)
    shutil.rmtree(source)
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/pip", "install", "--no-deps", *tmp_path.glob("*.whl"))
    # Borrows the dependencies. A folder named this way brings no editable install with it.
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = run(venv / "bin/python", "-P", "-c", "import voxline.tts as t; print(t.__file__)")
    assert where.startswith(str(packages))

    question = clip("What is the capital of France?")
    with serving(command=[venv / "bin/voxline"]) as server:
        for name in ["", *(f"static/{path.name}" for path in ROOT.glob("static/*.*"))]:
            with urllib.request.urlopen(f"{server.url}/{name}") as response:
                assert response.read()
        async with Caller(server.url) as caller:
            answer = await ask(caller, question)
    assert "paris" in transcribe(answer)


def test_a_second_start_holds_a_call_on_a_machine_with_no_network(server):
    """In a network namespace that has only loopback, with no flag that says so."""
    isolate = ["unshare", "--net", "--map-root-user"]
    if not (shutil.which("unshare") and shutil.which("ip")) or subprocess.call([*isolate, "true"]):
        missing("unshare and ip, and the right to make a network namespace")
    script = """
        ip link set lo up; unset VOXLINE_VOICE_DIR
        "$@" serve >&2 & trap "kill $!" EXIT
        for attempt in $(seq 60); do
            "$@" probe http://127.0.0.1:8080 --rounds 1 --json && break
            kill -0 $! && sleep 1 || break
        done
    """
    report = json.loads(run(*isolate, "sh", "-c", script, "sh", *VOXLINE))
    assert report["voice_to_voice_ms"]["count"] == 1
