"""Converts a model once, in a child process, into a cache folder that appears atomically."""

import hashlib
import importlib
import importlib.util
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from .files import ModelError

log = logging.getLogger(__name__)

TIMEOUT_S = 1800  # The default models take seconds; this allows for a large one on a slow disk.


def cache_folder() -> Path:
    """Return the folder for converted models. Any folder in it may be deleted."""
    if chosen := os.environ.get("VOXLINE_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "voxline"


def converted(converter: str, weights: Path, label: str) -> Path:
    """Return the folder that the module `converter` fills through `convert(weights, folder)`.

    A child process does the work, because it takes several times the memory that the result
    needs, and Python would not give that back. The folder's name covers the weights and the
    converter's source, so a change to either converts again.
    """
    spec = importlib.util.find_spec(converter)
    assert spec and spec.origin
    stat = weights.stat()
    identity = f"{weights.resolve()}:{stat.st_size}:{stat.st_mtime_ns}".encode()
    digest = hashlib.sha256(identity + Path(spec.origin).read_bytes()).hexdigest()[:12]
    folder = cache_folder() / f"{Path(label).name}-{digest}"
    if folder.is_dir():
        return folder
    log.info("Preparing %s (once)", label)
    command = [sys.executable, "-P", "-m", __name__, converter, str(weights), str(folder)]
    try:
        child = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S)
    except subprocess.TimeoutExpired:
        raise ModelError(f"Could not prepare {label} within {TIMEOUT_S} s.") from None
    if child.returncode:
        log.debug("%s", child.stderr)
        cause = child.stderr.strip().rpartition("\n")[2] or f"exit status {child.returncode}"
        raise ModelError(f"Could not prepare {label}: {cause}")
    return folder


def _convert(converter: str, weights: Path, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock", timeout=TIMEOUT_S):
        if folder.is_dir():  # Another server got there first.
            return
        partial = Path(f"{folder}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            importlib.import_module(converter).convert(weights, partial)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


if __name__ == "__main__":
    _convert(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
