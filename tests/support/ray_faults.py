"""The product's Serve application, whose replicas can be told to die in the middle of a request.

A kill from outside would have to come before the work is done, which depends on the CPU's speed.
"""

import asyncio
import contextlib
import os
import signal
from pathlib import Path
from unittest.mock import patch

from voxline.agent import inference


def die_if_told(application):
    """Only the replica that removes the test's file dies."""
    with contextlib.suppress(FileNotFoundError):
        Path(os.environ["KILL_FOLDER"], f"kill-{application}").unlink()
        os.kill(os.getpid(), signal.SIGKILL)


class VoiceReplica(inference.VoiceReplica):
    async def _frames(self, phrase):
        async with contextlib.aclosing(super()._frames(phrase)) as frames:
            yield await anext(frames)
            yield await anext(frames)
            if Path(os.environ["KILL_FOLDER"], "kill-voice").exists():
                await asyncio.sleep(0.2)  # Serve is still passing those frames on.
                die_if_told("voice")
            async for frame in frames:
                yield frame


class SttReplica(inference.SttReplica):
    async def answer(self, route, request):
        die_if_told("stt")
        return await super().answer(route, request)


def build(arguments: inference.Arguments):
    with patch.multiple(inference, VoiceReplica=VoiceReplica, SttReplica=SttReplica):
        return inference.build(arguments)
