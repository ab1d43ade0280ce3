import asyncio
import json

import numpy as np
import pytest
from click.testing import CliRunner

from support.fakes import tone
from voxline.cli.probe import probe as command
from voxline.media.audio import SEND_RATE
from voxline.media.files import wav_writer


@pytest.fixture
def invoke(monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)  # Only the main thread may.
    return lambda *flags: asyncio.to_thread(CliRunner().invoke, command, list(map(str, flags)))


@pytest.fixture
def clips(tmp_path):
    """Writes a folder of clips. A line's `sound` alternates seconds of silence and of a tone."""

    def write(*lines):
        folder = tmp_path / "clips"
        for line in lines:
            seconds = line.get("sound", [0.2, 0.4, 0.1])
            parts = [tone(s, pitch=200, level=0.3 * (i % 2)) for i, s in enumerate(seconds)]
            (path := folder / line["file"]).parent.mkdir(parents=True, exist_ok=True)
            with wav_writer(path, SEND_RATE) as append:
                append(np.concatenate(parts))
        (folder / "clips.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
        return folder

    return write
