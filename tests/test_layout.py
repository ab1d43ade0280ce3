"""The rules of the layout, which no other tool checks."""

import ast
import operator
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from itertools import takewhile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "cli": {"server", "probe", "agent", "tts", "languages", "media", "runtime"},
    "server": {"agent", "stt", "llm", "tts", "languages", "media", "runtime"},
    "testing": {"agent", "stt", "llm", "tts", "languages", "media", "runtime"},
    "probe": {"media"},
    "agent": {"stt", "llm", "tts", "languages", "media", "runtime"},
    "stt": {"languages", "media", "runtime"},
    "llm": {"languages", "runtime"},
    "tts": {"languages", "media", "runtime"},
    "languages": set(),
    "media": {"runtime"},
    "runtime": set(),
}
PROTOCOLS = {"realtime", "pipecat", "whip", "speech", "sfu"}
# The modules at the top of server/ may import every folder. No folder imports one of them.
MAY_IMPORT_IN_SERVER = {
    "cluster": {"calls", "auth", "http"},
    **{protocol: {"transports", "calls", "auth", "http"} for protocol in PROTOCOLS},
    "transports": {"calls", "auth", "http"},
    "calls": {"records", "auth", "http"},
    "records": set(),
    "auth": {"http"},
    "http": set(),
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


def imported_modules(path):
    """Return the full name of each thing that a file imports relatively, as a list of parts."""
    package = list(path.relative_to(ROOT).parts[:-1])
    return [
        [*package[: len(package) + 1 - node.level], *(node.module or "").split("."), alias.name]
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.level
        for alias in node.names
    ]


@pytest.mark.parametrize("folder", sorted(p.parent.name for p in ROOT.glob("server/*/__init__.py")))
def test_imports_point_downwards_inside_the_server(folder):
    for path in (ROOT / "server" / folder).rglob("*.py"):
        for top, inner, *_ in (filter(None, parts) for parts in imported_modules(path)):
            assert top != "server" or inner in {folder, *MAY_IMPORT_IN_SERVER[folder]}, path


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_no_imports_go_round_in_a_circle(folder):
    """Among the files and subfolders of each folder, even if only for a type."""
    graph = defaultdict(set)
    for path in (ROOT / folder).rglob("*.py"):
        own = path.relative_to(ROOT).with_suffix("").parts
        for parts in imported_modules(path):
            other = tuple(filter(None, parts))
            depth = 1 + len(list(takewhile(bool, map(operator.eq, own, other))))
            if depth > 1:
                graph[own[:depth]].add(other[:depth])
    TopologicalSorter(graph).prepare()


def test_the_listener_the_turn_machine_and_the_speaker_do_not_know_each_other():
    def imports_of(part):
        paths = (ROOT / "agent" / part).rglob("*.py")
        return {".".join(parts[:3]) for path in paths for parts in imported_modules(path)}

    for part, other in [("listener", "speaker"), ("speaker", "listener")]:
        assert not [name for name in imports_of(part) if name.startswith(f"agent.{other}")]
        assert "agent.turns.machine" not in imports_of(part)
    assert {name.split(".")[1] for name in imports_of("turns")} == {"turns", "audio", "protocol"}


@pytest.mark.parametrize("folder", ["cluster", "calls"])
async def test_calls_and_the_cluster_know_no_protocols_urls(folder, app):
    stems = {
        route.resource.canonical.split("/")[1]
        for route in app.http.app.router.routes()
        if route.handler.__module__.split(".")[2] in PROTOCOLS
    }
    assert {"v1", "whip", "api"} <= stems
    for path, node in nodes(f"server/{folder}"):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            assert not stems & set(re.findall(r"/(\w+)", node.value)), path


def test_no_two_classes_have_one_name():
    names = Counter(
        node.name
        for folder in MAY_IMPORT
        for _, node in nodes(folder)
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_the_tests_mirror_the_source():
    folders = {path.parent.relative_to(ROOT / "tests") for path in ROOT.glob("tests/**/test_*.py")}
    assert [str(folder) for folder in folders if not (ROOT / folder).is_dir()] == ["contract"]


def paths_in(text):
    return re.findall(r"`((?:[\w.]+/)+[\w.]*)`", text)


@pytest.mark.parametrize("page", ["docs/architecture.md", "DEVELOPERS.md"])
def test_the_developers_pages_name_only_files_that_exist(page):
    paths = paths_in((ROOT / page).read_text())
    assert len(paths) > 50
    assert [path for path in paths if not (ROOT / path).exists() and ".." not in path] == []


def test_a_frame_and_a_reply_meet_no_file_twice():
    steps = re.findall(r"(?m)^\| \d+ \|.*", (ROOT / "docs/architecture.md").read_text())
    paths = paths_in("".join(steps))
    assert len(paths) == len(set(paths)) == len(steps) > 10


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_only_one_module_touches_private_attributes_of_others(folder):
    # Python documents os._exit and sys._current_frames.
    allowed = "self", "super()", "os", "sys"
    for path, node in nodes(folder):
        if isinstance(node, ast.Attribute) and node.attr[0] == "_" and node.attr[-1] != "_":
            assert ast.unparse(node.value) in allowed or path.name == "internals.py", path
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr"):
            is_private = re.match("'_[a-z]", ast.unparse(node.args[1]))
            assert not is_private or path.name == "internals.py", path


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
    assert "voxline.stt.engines.whisper.recogniser" in users
