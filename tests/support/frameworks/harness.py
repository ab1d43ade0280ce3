"""What the frameworks' processes share. They run in `.venv-frameworks`, which has no Voxline.

The arguments are a docs example's code, the server's URL and its key. Each line of stdin is the
caller's speech in base64, and its end hangs up. Each line of stdout is a report in JSON.
"""

import asyncio
import base64
import json
import os
import sys
import time
import traceback

RATE = 24_000
BYTES_PER_S = 2 * RATE
FRAME_S = 0.02
FRAME_BYTES = round(FRAME_S * BYTES_PER_S)


def report(kind, **fields):
    print(json.dumps({"type": kind, **fields}), flush=True)


def load_example():
    """Return the example's names, the server's URL and its key."""
    code, server, key = sys.argv[1:]
    exec(code, names := {})
    return names, server, key


class Microphone:
    """Gives the speech from stdin in real time, and silence when there is none."""

    def __init__(self):
        self._speech = bytearray()

    async def until_hang_up(self):
        while line := await asyncio.to_thread(sys.stdin.readline):
            self._speech += base64.b64decode(line)

    async def frames(self):
        due = time.monotonic()
        while True:
            frame = bytes(self._speech[:FRAME_BYTES]).ljust(FRAME_BYTES, b"\0")
            del self._speech[:FRAME_BYTES]
            yield frame
            due += FRAME_S
            await asyncio.sleep(due - time.monotonic())


class Speaker:
    """Takes as long as the audio lasts, and reports it as played."""

    def __init__(self):
        self._due = 0.0

    async def play(self, audio):
        report("played", audio=base64.b64encode(audio).decode())
        # A sleep that ran over by less than a frame is made up for.
        self._due = max(self._due, time.monotonic() - FRAME_S) + len(audio) / BYTES_PER_S
        await asyncio.sleep(self._due - time.monotonic())


def _allow_only_loopback(event, details):
    """Exit before a look-up or a connection of any other host. An exception could be swallowed."""
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = details[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(details[1], tuple):
        host = details[1][0]
    else:
        return
    if host != "127.0.0.1":
        traceback.print_stack()
        print(f"The framework tried to reach {host}.", file=sys.stderr, flush=True)
        os._exit(1)


sys.addaudithook(_allow_only_loopback)
