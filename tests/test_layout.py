"""The rules of the layout, which no other tool checks."""

import ast
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "cli": {"server", "probe", "agent", "tts", "media", "runtime"},
    "server": {"agent", "stt", "llm", "tts", "media", "runtime"},
    "probe": {"media"},
    "agent": {"stt", "llm", "tts", "media", "runtime"},
    "stt": {"media", "runtime"},
    "llm": {"runtime"},
    "tts": {"runtime"},
    "media": {"runtime"},
    "runtime": set(),
}


def nodes(folder):
    return [
        (p, n) for p in (ROOT / folder).rglob("*.py") for n in ast.walk(ast.parse(p.read_bytes()))
    ]


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_point_downwards_and_are_relative(folder):
    for path, node in nodes(folder):
        if isinstance(node, ast.ImportFrom) and node.level == len(path.relative_to(ROOT).parts):
            assert node.module.split(".")[0] in MAY_IMPORT[folder], path
        elif isinstance(node, ast.ImportFrom) and not node.level:
            assert node.module.split(".")[0] not in {"voxline", "torch", *MAY_IMPORT}, path
        elif isinstance(node, ast.Import) and path.stem not in ("voxcpm", "chattts"):
            assert not {a.name.split(".")[0] for a in node.names} & {"voxline", "torch"}, path


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_only_one_module_touches_private_attributes_of_others(folder):
    for path, node in nodes(folder):
        if isinstance(node, ast.Attribute) and node.attr[0] == "_" and node.attr[-1] != "_":
            assert ast.unparse(node.value) in ("self", "os") or path.name == "internals.py", path


def test_every_folder_is_packaged():
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"][
        "packages"
    ]
    folders = {
        p.parent.relative_to(ROOT) for top in MAY_IMPORT for p in ROOT.glob(f"{top}/**/*.py")
    }
    assert set(packages) == {"voxline.static", *(".".join(["voxline", *f.parts]) for f in folders)}


def test_onnxruntime_is_never_imported_with_its_telemetry_on():
    watch = """if True:
        import os, sys
        def stop_there(event, details):
            if event == "import" and details[0] == "onnxruntime":
                os._exit(os.environ.get("ORT_DISABLE_TELEMETRY") != "1")
        sys.addaudithook(stop_there)
        __import__(sys.argv[1])
    """
    env = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    users = {
        ".".join(["voxline", *path.relative_to(ROOT).with_suffix("").parts])
        for folder in MAY_IMPORT
        for path, node in nodes(folder)
        if isinstance(node, ast.Import | ast.ImportFrom)
        and re.match(r"\w+ (onnxruntime|faster_whisper|piper)\b", ast.unparse(node))
    }
    for module in users:
        subprocess.run([sys.executable, "-P", "-c", watch, module], env=env, check=True)
    assert "voxline.stt.engines.whisper" in users
