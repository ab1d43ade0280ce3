"""This module reads `documented.toml`, and compares what Voxline gives with what it lists."""

import ast
import functools
import importlib.util
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
DOCUMENTED = tomllib.loads((HERE / "documented.toml").read_text(encoding="utf-8"))

_TYPES = {
    "string": (str,),
    "number": (int, float),
    "boolean": (bool,),
    "object": (dict,),
    "null": (type(None),),
}


def faults(value, fields):
    """Return a line for each field that is missing or has another type. More fields may come."""
    found = []
    for field in fields:
        if field.startswith("..."):
            found += faults(value, DOCUMENTED["shapes"][field.removeprefix("...")])
            continue
        path, _, kinds = field.partition(": ")
        try:
            inner = functools.reduce(lambda outer, name: outer[name], path.split("."), value)
        except (KeyError, TypeError):
            found.append(f"{path} is missing")
            continue
        by_kind = [_type_faults(inner, kind) for kind in (kinds or "string").split(" | ")]
        if all(by_kind):
            found += [f"{path}: {fault}" for fault in by_kind[0]]
    return found


def _type_faults(value, kind):
    if kind.endswith("[]") and isinstance(value, list):
        return [fault for one in value for fault in _type_faults(one, kind.removesuffix("[]"))]
    if kind in DOCUMENTED["shapes"]:
        return faults(value, DOCUMENTED["shapes"][kind])
    fits = type(value) in _TYPES.get(kind, ()) or repr(value) == kind
    return [] if fits else [f"{value!r:.80} is not {kind}"]


def check_fields(value, fields):
    assert not faults(value, fields), value


def check_received(messages, documented, common=()):
    """Check that each documented type of message came, and always with its documented fields."""
    missing = documented.keys() - {message["type"] for message in messages}
    assert not missing
    for message in messages:
        if message["type"] in documented:
            check_fields(message, [*common, *documented[message["type"]]])


def check_sent(messages, documented):
    """Check that the test has tried each documented type of message, and each of its fields."""
    tried = {(message["type"], field) for message in messages for field in message}
    listed = {(kind, field) for kind, fields in documented.items() for field in ["type", *fields]}
    untried = listed - tried
    assert not untried


@functools.cache
def source_literals():
    """Return every string constant in the installed packages, wherever those keep their files.

    This is the weak check, for names that would take too long or cost too much to provoke.
    """
    root = Path(importlib.util.find_spec("voxline.agent").origin).resolve().parents[1]
    # In a checkout, the packages lie beside the tests and the virtual environment.
    packages = [marker.parent for marker in root.glob("*/__init__.py")]
    files = [file for one in packages if one not in HERE.parents for file in one.rglob("*.py")]
    trees = (ast.parse(file.read_bytes()) for file in [*root.glob("*.py"), *files])
    constants = (node for tree in trees for node in ast.walk(tree) if type(node) is ast.Constant)
    return {node.value for node in constants if isinstance(node.value, str)}
