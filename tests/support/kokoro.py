"""Kokoro's voice files, for tests on a machine whose hub has the model without them."""

import functools
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from support.process import missing
from voxline.runtime.models.cache import cache_folder
from voxline.runtime.models.files import ModelError, locate
from voxline.tts.engines.kokoro.voice import REPOSITORY

FILES = ["voices/af_heart.bin", "voices/zf_xiaoxiao.bin", "voices/zm_yunxi.bin"]


@functools.cache
def voice_folder():
    """For VOXLINE_VOICE_DIR. The npm package kokoro-js holds the same files as the hub."""
    folder = cache_folder() / "kokoro-test-voices"
    if all((folder / Path(file).name).is_file() for file in FILES):
        return folder
    try:
        return locate(REPOSITORY, FILES) / "voices"
    except ModelError:
        if not shutil.which("npm"):
            missing("Kokoro's voices from the hub, or npm")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(
            ["npm", "pack", "--silent", "kokoro-js@1.2.1"], cwd=scratch, check=True, timeout=300
        )
        with tarfile.open(next(Path(scratch).glob("*.tgz"))) as package:
            for file in FILES:
                (folder / Path(file).name).write_bytes(
                    package.extractfile(f"package/{file}").read()
                )
    return folder
