"""Computes the checksums by which model files are identified, and damage is found."""

import contextlib
import hashlib
import re
from pathlib import Path

from .cache import CHECKSUMS, cache_folder

REMEMBER_FROM_BYTES = 2**24  # A smaller file is hashed within about 10 ms.

_SHA256, _SHA1 = re.compile("[0-9a-f]{64}"), re.compile("[0-9a-f]{40}")


def sha256(path: Path) -> str:
    """Return a file's SHA-256. A large file is read again only if its size or time has changed."""
    stat, real = path.stat(), path.resolve()
    if stat.st_size < REMEMBER_FROM_BYTES:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    # The hub's files are named after their content, so a note holds wherever they are mounted.
    identity = real.name.encode() if _SHA256.fullmatch(real.name) else bytes(real)
    note = cache_folder() / CHECKSUMS / hashlib.sha256(identity).hexdigest()
    with contextlib.suppress(OSError, ValueError):
        size, changed_ns, digest = note.read_text().split()
        # An archive or an image's layer keeps only whole seconds.
        times_ns = int(changed_ns), int(changed_ns) // 10**9 * 10**9
        if int(size) == stat.st_size and stat.st_mtime_ns in times_ns and _SHA256.fullmatch(digest):
            with contextlib.suppress(OSError):
                note.touch()
            return digest
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    with contextlib.suppress(OSError):  # The cache may be read-only.
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(f"{stat.st_size} {stat.st_mtime_ns} {digest}")
    return digest


def is_damaged_download(path: Path) -> bool:
    """Tell whether a file in the hub's cache differs from the checksum in its link.

    Git LFS names a file by its SHA-256, and Git by its object id. Where the system has no links,
    the checksum is not kept.
    """
    expected = path.readlink().name if path.is_symlink() else ""
    with contextlib.suppress(OSError):
        if expected and (note := _accepted_note(path)).read_text() == sha256(path):
            with contextlib.suppress(OSError):
                note.touch()
            return False
    if _SHA256.fullmatch(expected):
        return sha256(path) != expected
    if _SHA1.fullmatch(expected):
        content = path.read_bytes()
        blob = b"blob %d\0%s" % (len(content), content)
        return hashlib.sha1(blob, usedforsecurity=False).hexdigest() != expected
    return False


def accept_download(path: Path) -> None:
    """Take a fresh copy as whole. A mirror may name files by something else than their checksum."""
    with contextlib.suppress(OSError):
        (note := _accepted_note(path)).parent.mkdir(parents=True, exist_ok=True)
        note.write_text(sha256(path))


def _accepted_note(path: Path) -> Path:
    return cache_folder() / CHECKSUMS / f"accepted-{path.readlink().name}"
