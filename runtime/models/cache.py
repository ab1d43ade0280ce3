"""The cache of converted models: how an entry is added, checked, held and removed.

An entry is a folder with a manifest of its files' checksums. A process that uses one keeps the
manifest open and locked until it exits, so that no other process removes it. Reading needs no
permission to write.
"""

import contextlib
import json
import os
import shutil
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

if sys.platform != "win32":
    import fcntl

UNUSED_DAYS = 30
MANIFEST, CHECKSUMS = "voxline-manifest.json", "voxline-checksums"
_LOCK, _PARTIAL = "voxline.lock", "voxline.partial"  # Only the lock's holder uses the second.
_BLOCK_BYTES = 2**18

_held: dict[Path, BinaryIO] = {}


def cache_folder() -> Path:
    """Return the folder for converted models. Anything in it may be deleted."""
    if chosen := os.environ.get("VOXLINE_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "voxline"


def entry_folder(label: str, model_digest: str, code_digest: str) -> Path:
    return cache_folder() / f"{label}-{model_digest[:12]}-{code_digest[:8]}"


def hold(entry: Path) -> bool:
    """Keep an entry for as long as this process runs. Return False if it is missing or damaged."""
    with contextlib.ExitStack() as stack, contextlib.suppress(OSError):
        manifest = stack.enter_context((entry / MANIFEST).open("rb"))
        if not (_lock(manifest, is_shared=True) and _is_intact(entry)):
            return False
        stack.pop_all()
        if earlier := _held.get(entry):
            earlier.close()
        _held[entry] = manifest
        with contextlib.suppress(OSError):
            os.utime(entry)
        return True
    return False


def build(entry: Path, fill: Callable[[Path], None], timeout_s: float) -> None:
    """Have `fill` write an entry's files. The entry appears only once they are all on the disk."""
    with FileLock(entry.parent / _LOCK, timeout_s):
        if _is_intact(entry):  # Another server got there first.
            return
        if entry.exists():
            _remove(entry)
        partial = entry.parent / _PARTIAL
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            fill(partial)
            checksums = json.dumps(_checksums(partial))
            (partial / MANIFEST).write_text(checksums)
            for path in partial.iterdir():
                # Some libraries write files that a server under another user could not read.
                path.chmod(partial.stat().st_mode & 0o666)
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
            partial.rename(entry)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def remove_stale(current: Path) -> None:
    """Remove the other versions of `current`, and all that has not been used for a long time.

    It does nothing while another process is converting, or if the cache is read-only.
    """
    cache, oldest = current.parent, time.time() - UNUSED_DAYS * 86_400
    with contextlib.suppress(OSError), FileLock(cache / _LOCK, timeout=0):
        shutil.rmtree(cache / _PARTIAL, ignore_errors=True)
        for entry in [path for path in cache.iterdir() if _is_entry(path) and path != current]:
            is_replaced = entry.name.rpartition("-")[0] == current.name.rpartition("-")[0]
            with contextlib.suppress(OSError):
                if is_replaced or entry.stat().st_mtime < oldest:
                    _remove_unless_held(entry)
        for note in (cache / CHECKSUMS).iterdir():
            if note.stat().st_mtime < oldest:
                note.unlink()


def _is_entry(path: Path) -> bool:
    """Tell an entry from whatever else the folder holds."""
    return os.access(path / MANIFEST, os.F_OK)


def _is_intact(entry: Path) -> bool:
    try:
        expected = json.loads((entry / MANIFEST).read_bytes())
        return bool(expected) and expected.items() <= _checksums(entry).items()
    except (OSError, ValueError, AttributeError):
        return False


def _checksums(folder: Path) -> dict[str, int]:
    """Return each file's CRC-32, which is quick enough to be checked at every start."""
    checksums = dict.fromkeys((path.name for path in folder.iterdir() if path.is_file()), 0)
    for name in checksums:
        with (folder / name).open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                checksums[name] = zlib.crc32(block, checksums[name])
    return checksums


def _lock(manifest: BinaryIO, is_shared: bool) -> bool:
    """Lock without waiting. Return False if another process's lock is in the way."""
    if sys.platform == "win32":  # There, a folder with an open file can't be renamed.
        return True
    try:
        fcntl.flock(manifest, (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except OSError as error:  # A file system that has no locks is still read.
        return is_shared and not isinstance(error, BlockingIOError)
    return True


def _remove_unless_held(entry: Path) -> None:
    if sys.platform == "win32":
        _remove(entry)
        return
    with (entry / MANIFEST).open("r+b") as manifest:
        if _lock(manifest, is_shared=False):
            _remove(entry)


def _remove(entry: Path) -> None:
    """Rename an entry before deleting it, so that nobody finds a part of it."""
    partial = entry.parent / _PARTIAL
    shutil.rmtree(partial, ignore_errors=True)
    shutil.rmtree(entry.rename(partial), ignore_errors=True)
