"""Voxline as it is installed, away from the checkout."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import urllib.request
import zipfile
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

from support.calls import ask
from support.process import missing, serving
from support.speech import clip, spoken, transcribe
from voxline.media.audio import SEND_RATE
from voxline.media.files import wav_writer
from voxline.probe.caller import Caller

ROOT = Path(__file__).parent.parent
FOLDERS = {"static", *(path.parent.name for path in ROOT.glob("*/__init__.py"))}
SERVE_AND_PROBE = """
from support.process import running, voxline
with running(["serve", "--port=0"], "ready. Open ([^ \\n]+)") as server:
    print(voxline("probe", server.url, "--rounds=1", "--json").stdout)
"""


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_wheel(source):
    run(sys.executable, "-m", "build", source)
    [wheel] = source.glob("dist/*.whl")
    files = (path for folder in FOLDERS for path in (source / folder).rglob("*") if path.is_file())
    with zipfile.ZipFile(wheel) as archive:
        packaged = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packaged == {f"voxline/{path.relative_to(source).as_posix()}" for path in files}
    return wheel


def commit_to_git(source):
    """Returns the URL of a new repository, which lacks whatever .gitignore leaves out."""
    shutil.copy(ROOT / ".gitignore", source)
    git = "git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.com"
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-verify", "--no-gpg-sign", "--message=Test")
    return f"git+{source.as_uri()}"


def test_each_top_level_package_is_installed_under_voxline():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    assert settings["package-dir"] == {f"voxline.{folder}": folder for folder in FOLDERS}


def test_the_makefile_and_the_image_agree_with_the_supported_pythons():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    supported = SpecifierSet(project["requires-python"])
    makefile, dockerfile = (ROOT / "Makefile").read_text(), (ROOT / "deploy/Dockerfile").read_text()
    low, high = re.search(r"\(3, (\d+)\) <= sys.version_info < \(3, (\d+)\)", makefile).groups()
    assert supported == SpecifierSet(f">=3.{low},<3.{high}")
    assert re.search(r"FROM python:([\d.]+)", dockerfile)[1] in supported


@pytest.mark.models
@pytest.mark.parametrize("package", [build_wheel, commit_to_git], ids=["wheel", "git"])
async def test_an_installed_copy_holds_a_conversation_and_measures_it(
    tmp_path, package, monkeypatch
):
    monkeypatch.delenv("PYTHONPATH", raising=False)  # It could lead back to the checkout.
    leave = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__")
    source, venv = shutil.copytree(ROOT, tmp_path / "source", ignore=leave), tmp_path / "venv"
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/pip", "install", "--no-deps", package(source))
    shutil.rmtree(source)
    # Borrows the dependencies. A folder named this way brings no editable install with it.
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = run(venv / "bin/python", "-P", "-c", "import voxline.tts as t; print(t.__file__)")
    assert where.startswith(str(packages))

    question = "What is the capital of France?"
    with wav_writer(wav := tmp_path / "question.wav", SEND_RATE) as write:
        write(spoken(question))
    with serving(command=[venv / "bin/voxline"]) as server:
        for name in ["", *(path.relative_to(ROOT) for path in ROOT.glob("static/**/*.*"))]:
            with urllib.request.urlopen(f"{server.url}/{name}") as response:
                assert response.read()
        async with Caller(server.url) as caller:
            answer = await ask(caller, clip(question))
        report = run(
            venv / "bin/voxline", "probe", server.url, "--wav", wav, "--rounds=1", "--json"
        )
    assert "paris" in transcribe(answer)
    for figure in ("connect_ms", "first_audio_ms", "voice_to_voice_ms"):
        assert json.loads(report)[figure]["count"] == 1


@pytest.mark.models
def test_a_second_start_holds_a_call_on_a_machine_with_no_network(server):
    """In a network namespace that has only loopback, with no flag that says so."""
    isolate = ["unshare", "--net", "--map-root-user"]
    if not (shutil.which("unshare") and shutil.which("ip")) or subprocess.call([*isolate, "true"]):
        missing("unshare and ip, and the right to make a network namespace")
    script = 'ip link set lo up; unset VOXLINE_VOICE_DIR; cd "$0"; exec "$@"'
    command = "sh", "-c", script, ROOT / "tests", sys.executable, "-c", SERVE_AND_PROBE
    report = json.loads(run(*isolate, *command))
    assert report["voice_to_voice_ms"]["count"] == 1
