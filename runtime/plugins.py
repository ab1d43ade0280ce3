"""Loads the object that `file.py:name` names: a user's agent or voice."""

import functools
import importlib.util
import itertools
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

_numbers = itertools.count(1)


def load_object(reference: str) -> Any:
    """Import the file of a `file.py:name` reference, and return the object. Raises ValueError."""
    file, _, name = reference.rpartition(":")
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise ValueError(f"The file {file!r} does not exist.")
    try:
        module = _run(path)
    except Exception as error:
        lines = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        where = f"{file}, line {lines[-1].lineno}" if lines else file
        raise ValueError(f"{where}: {type(error).__name__}: {error}") from None
    if (found := getattr(module, name, None)) is None:
        raise ValueError(f"{file} defines no {name!r}.")
    return found


@functools.cache
def _run(path: Path) -> ModuleType:
    # The file's own name is not used, because it may be that of a module already imported.
    spec = importlib.util.spec_from_file_location(f"voxline_plugin_{next(_numbers)}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # It may import its neighbours.
    spec.loader.exec_module(module)
    return module
