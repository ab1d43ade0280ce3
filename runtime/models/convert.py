"""Converts a model once, in a child process, into an entry of the cache."""

import ast
import functools
import hashlib
import importlib
import importlib.metadata
import importlib.util
import logging
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from . import cache
from .checksums import sha256
from .files import ModelError

log = logging.getLogger(__name__)

TIMEOUT_S = 1800  # A default model takes a minute at most; this allows for a slow machine.
# These write the converted files, in formats that change with their versions.
_WRITERS = {"onnx", "ctranslate2"}


def converted(
    converter: str,
    weights: Path,
    label: str,
    beside: Sequence[str] = (),
    arguments: Sequence[str] = (),
) -> Path:
    """Return the folder that the module `converter` fills through `convert(weights, folder)`.

    `beside` names the other files that it reads, in the folder of the weights, and `convert` also
    gets the `arguments`. The entry's name covers the content of all these and the converter's code,
    but no path. Each line that the converter prints is logged at once, to show its progress.
    """
    try:
        sources = [sha256(path) for path in (weights, *map(weights.with_name, beside))]
    except OSError as error:
        raise ModelError(f"Could not read {label}: {error}") from error
    model_digest = _digest([converter, *sources, *arguments])
    entry = cache.entry_folder(Path(label).name, model_digest, _code_digest(converter))
    if not cache.hold(entry):
        _require_writable(entry, label)
        if entry.exists():
            log.warning("%s is damaged, so %s is prepared again", entry, label)
        else:
            log.info("Preparing %s (once)", label)
        _convert_in_child([converter, str(weights), str(entry), *arguments], weights, label)
        if not cache.hold(entry):
            raise ModelError(f"{entry} can't be read back. Check the disk, or set VOXLINE_CACHE.")
    cache.remove_stale(entry)
    return entry


def _require_writable(entry: Path, label: str) -> None:
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=entry.parent).close()
    except OSError as error:
        lack = "a damaged or unreadable copy" if entry.exists() else "no copy for this version"
        raise ModelError(
            f"Could not prepare {label}: the cache {entry.parent} has {lack}, and can't be "
            f"written ({error.strerror}). Run `voxline doctor` with these flags where it can be, "
            "or name another folder in VOXLINE_CACHE."
        ) from None


def _convert_in_child(job: list[str], weights: Path, label: str) -> None:
    """Converting takes several times the result's memory, which Python would not give back."""
    command = [sys.executable, "-P", "-u", "-m", __name__, *job]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as stderr,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, errors="replace") as child,
    ):
        reader = threading.Thread(target=_log_progress, args=(child.stdout, label), daemon=True)
        reader.start()
        try:
            child.wait(TIMEOUT_S)
        except subprocess.TimeoutExpired:
            raise ModelError(f"Could not prepare {label} within {TIMEOUT_S} s.") from None
        finally:
            child.kill()
            reader.join()
        stderr.seek(0)
        complaints = stderr.read().strip()
    if child.returncode:
        log.debug("%s", complaints)
        cause = complaints.rpartition("\n")[2] or f"exit status {child.returncode}"
        raise ModelError(f"Could not prepare {label} from {weights}: {cause}")


def _log_progress(lines: Iterable[str], label: str) -> None:
    for line in filter(None, map(str.strip, lines)):
        log.info("Preparing %s: %s", label, line)


@functools.cache
def _code_digest(converter: str) -> str:
    """Hash a module, the modules of ours that it imports, and the versions of its writers."""
    spec = importlib.util.find_spec(converter)
    assert spec and spec.origin
    texts, writers, waiting = dict[Path, str](), set[str](), [Path(spec.origin)]
    while waiting:
        if (path := waiting.pop()) in texts:
            continue
        texts[path] = path.read_text(encoding="utf-8")
        for level, name in _imports(texts[path]):
            if level:
                module = path.parents[level - 1].joinpath(*name.split("."))
                waiting += filter(Path.is_file, [module.with_suffix(".py"), module / "__init__.py"])
            else:
                writers |= _WRITERS & {name.partition(".")[0]}
    return _digest([*sorted(texts.values()), *map(importlib.metadata.version, sorted(writers))])


def _imports(source: str) -> Iterator[tuple[int, str]]:
    """Yield each name that may be an imported module, after the number of its leading dots."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.level, (module := node.module or "")
            yield from ((node.level, f"{module}.{alias.name}") for alias in node.names)


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


if __name__ == "__main__":
    _converter, _weights, _entry, *_arguments = sys.argv[1:]
    _convert = functools.partial(importlib.import_module(_converter).convert, Path(_weights))
    cache.build(Path(_entry), lambda folder: _convert(folder, *_arguments), TIMEOUT_S)
