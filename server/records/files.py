"""A recording's two files, which are whole and agree with each other between any two writes."""

import json
import os
import shutil
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import Any

from ...media.audio import HEAR_RATE

BYTES_PER_SAMPLE = 4  # There are two channels of 16 bits.
BYTES_PER_MS = BYTES_PER_SAMPLE * HEAR_RATE // 1000

# The `wave` module can neither go on after a failed write nor move to another file.
_WAV_HEADER = struct.Struct("<4sI8sIHHIIHH4sI")


class RecordingFiles:
    """Writes NAME.wav and NAME.json. A method that raises OSError may be called again."""

    def __init__(self, folder: Path, name: str) -> None:
        self._wav_path, self._json_path = folder / f"{name}.wav", folder / f"{name}.json"
        self._wav: FileIO | None = None
        self._audio_bytes = 0
        self.has_document = False

    def keep_in_place(self) -> None:
        """Put the WAV back if it was moved or removed, and note if the JSON must be written again.

        The open file still holds all the audio, even when it has no name any more.
        """
        if self._wav and _size_of(self._wav_path) != os.fstat(self._wav.fileno()).st_size:
            self.has_document = False
            self._new_wav()
        self.has_document &= self._json_path.exists()

    def write_audio(self, offset_bytes: int, pcm: bytes) -> int:
        """Write as much as there is room for, and return how much. A gap before it is silent."""
        wav = self._wav or self._new_wav()
        wav.seek(_WAV_HEADER.size + offset_bytes)
        written = wav.write(pcm)
        end = offset_bytes + written
        self._audio_bytes = end - end % BYTES_PER_SAMPLE
        self._write_length(wav)
        return written

    def write_document(self, document: dict[str, Any]) -> None:
        """Replace the JSON with this document, to which `duration_ms` is added."""
        if not self._wav:
            self._new_wav()
        fields = json.dumps(document, ensure_ascii=False).removeprefix("{")
        with _replacing(self._json_path) as draft, open(draft, "wb", opener=_private) as file:
            file.write(self._json_start() + fields.encode(errors="replace"))
        self.has_document = True

    def close(self) -> None:
        if self._wav:
            self._wav.close()

    def _write_length(self, wav: FileIO) -> None:
        """Give both files the new length in place, which takes no room on a full disk."""
        wav.seek(0)
        wav.write(_wav_header(self._audio_bytes))
        if self.has_document:
            with suppress(FileNotFoundError), FileIO(self._json_path, "r+") as file:
                file.write(self._json_start())

    def _json_start(self) -> bytes:
        return b'{"duration_ms": %8d, ' % (self._audio_bytes // BYTES_PER_MS)

    def _new_wav(self) -> FileIO:
        """Make the WAV, with all that the open one holds, and go on in the new one."""
        with _replacing(self._wav_path) as draft, open(draft, "wb", opener=_private) as file:
            if self._wav:
                self._wav.seek(0)
                shutil.copyfileobj(self._wav, file)
            else:
                file.write(_wav_header(0))
        old, self._wav = self._wav, FileIO(self._wav_path, "r+")
        if old:
            old.close()
        return self._wav


def make_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Yield the path of a draft, which takes the place of `path` once it is whole."""
    make_folder(path.parent)
    draft = path.with_name(f"{path.name}.part")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _private(name: str, flags: int) -> int:
    """Open a file so that, if it is new, only its owner can read it."""
    return os.open(name, flags, 0o600)


def _size_of(path: Path) -> int | None:
    with suppress(FileNotFoundError):
        return path.stat().st_size


def _wav_header(audio_bytes: int) -> bytes:
    riff = b"RIFF", _WAV_HEADER.size - 8 + audio_bytes, b"WAVEfmt "
    pcm_in_stereo = 16, 1, 2, HEAR_RATE, 1000 * BYTES_PER_MS, BYTES_PER_SAMPLE, 16
    return _WAV_HEADER.pack(*riff, *pcm_in_stereo, b"data", audio_bytes)
