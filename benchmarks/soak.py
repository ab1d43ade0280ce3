"""Checks a server for leaks, with many calls that end badly and one long call, all recorded."""

import argparse
import asyncio
import collections
import random
import re
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from socket import SHUT_RDWR
from typing import Any, TypeVar

import aiohttp
import numpy as np
import psutil
import servers
import voices
from markdown import head, row
from prometheus_client.parser import text_string_to_metric_families

from voxline.media.audio import RTP_RATE
from voxline.media.webrtc.peer import Peer
from voxline.probe import script
from voxline.probe.base_caller import CallError
from voxline.probe.caller import Caller, RefusedError
from voxline.probe.clips import read_clips
from voxline.probe.measure import Clip
from voxline.runtime.process import run

T = TypeVar("T")

AT_ONCE = 10  # This many calls end in each way at the same time.
ASK = {"type": "response.create"}


async def gauges(http: aiohttp.ClientSession) -> dict[str, float]:
    families = text_string_to_metric_families(await (await http.get("/metrics")).text())
    return {sample.name: sample.value for family in families for sample in family.samples}


async def idle_resources(http: aiohttp.ClientSession, pid: int) -> list[object]:
    """Waits until no call is left, and returns the server's memory, tasks, threads and sockets."""
    while (now := await gauges(http))["voxline_calls"] or now["voxline_calls_parked"]:
        await asyncio.sleep(0.5)
    await asyncio.sleep(32)  # Its idle connections to the LLM stay open for up to 30 s.
    process, tasks = psutil.Process(pid), (await gauges(http))["voxline_tasks"]
    sockets = len(process.net_connections("all"))
    return [round(process.memory_info().rss / 1e6), round(tasks), process.num_threads(), sockets]


async def retry_while_busy(place: Callable[[], Awaitable[T]]) -> T:
    """Places a call and retries on a 503, since ten answers at once can overload the server."""
    for _ in range(60):
        try:
            return await place()
        except (RefusedError, aiohttp.ClientResponseError) as error:
            if getattr(error, "status", 503) != 503:
                raise
            await asyncio.sleep(1)
    raise CallError("The server refused calls for a minute.")


async def in_mid_reply(url: str) -> Caller:
    caller = await retry_while_busy(lambda: Caller(url).__aenter__())
    if not await caller.first_audible(caller.send(ASK), 20):
        raise CallError("No answer came.")
    return caller


async def hang_up_in_mid_reply(url: str) -> None:
    await (await in_mid_reply(url)).__aexit__()


async def never_connect(http: aiohttp.ClientSession) -> None:
    async with Peer(["127.0.0.1"], lambda: None, lambda packet: None) as peer:
        offer = await peer.offer()
    await retry_while_busy(
        lambda: http.post("/v1/realtime/calls", data=offer, raise_for_status=True)
    )


async def drop_socket(http: aiohttp.ClientSession) -> None:
    socket = await retry_while_busy(lambda: http.ws_connect("/v1/realtime"))
    await socket.send_json(ASK)
    while (await socket.receive_json())["type"] != "response.output_audio.delta":
        pass
    with socket.get_extra_info("socket").dup() as connection:
        connection.shutdown(SHUT_RDWR)  # The server gets no closing frame.


async def kill_client(url: str, count: int) -> None:
    client = await asyncio.create_subprocess_exec(
        sys.executable,
        __file__,
        f"--client={url}",
        f"--calls={count}",
        stdout=asyncio.subprocess.PIPE,
    )
    assert client.stdout and await client.stdout.readline()
    client.kill()
    await client.wait()


async def talk_until_killed(url: str, count: int) -> None:
    await asyncio.gather(*(in_mid_reply(url) for _ in range(count)))
    print("talking", flush=True)
    await asyncio.sleep(60)


async def wave(http: aiohttp.ClientSession, url: str) -> None:
    while (await gauges(http))["voxline_calls"] > 50:
        await asyncio.sleep(0.2)
    await kill_client(url, AT_ONCE)
    await asyncio.gather(*(never_connect(http) for _ in range(AT_ONCE)))
    await asyncio.gather(*(drop_socket(http) for _ in range(AT_ONCE)))
    for _ in range(2):
        await asyncio.gather(*(hang_up_in_mid_reply(url) for _ in range(AT_ONCE)))


async def bad_calls(server: servers.Server, calls: int) -> None:
    async with aiohttp.ClientSession(
        server.url, connector=aiohttp.TCPConnector(force_close=True)
    ) as http:
        head("Calls that end badly", "after", "memory, MB", "tasks", "threads", "sockets")
        row("the start", *await idle_resources(http, server.pid))
        for done in range(5 * AT_ONCE, calls + 1, 5 * AT_ONCE):
            await wave(http, server.url)
            if done in (5 * AT_ONCE, calls // 2, calls):
                row(f"{done} calls", *await idle_resources(http, server.pid))
        await kill_client(server.url, 1)
        killed_at = time.monotonic()
        while (await gauges(http))["voxline_calls"]:
            await asyncio.sleep(0.1)
        print(f"\nA killed client's slot was free after {time.monotonic() - killed_at:.1f} s.")


def recorder_cpu_s(process: psutil.Process) -> float:
    """Returns the CPU time of the recorder, which is the thread that has written the most."""

    def written(thread: Any) -> int:
        counts = Path(f"/proc/{process.pid}/task/{thread.id}/io").read_text().split()
        return int(counts[counts.index("wchar:") + 1])

    thread = max(process.threads(), key=written)
    return thread.user_time + thread.system_time


async def long_call(server: servers.Server, minutes: float, clips: list[Clip]) -> None:
    process = psutil.Process(server.pid)
    async with aiohttp.ClientSession(
        server.url, connector=aiohttp.TCPConnector(force_close=True)
    ) as http:
        head(f"One call of {minutes:g} minutes", "", "memory, MB", "tasks", "threads", "sockets")
        async with Caller(server.url) as caller:
            for clip in clips[:8]:  # The baseline must include what the first turns allocate.
                await caller.first_audible((await caller.speak(clip))[1], 10)
        row("before", *await idle_resources(http, server.pid))
        async with Caller(server.url) as caller:
            began_at, answered = time.monotonic(), collections.Counter[bool]()
            memory = [process.memory_info()]
            while (passed_s := time.monotonic() - began_at) < 60 * minutes:
                if passed_s >= 300 * len(memory):
                    memory.append(process.memory_info())
                _, end = await caller.speak(random.choice(clips))
                answered[bool(await caller.first_audible(end, 10))] += 1
                await asyncio.sleep(random.uniform(1, 15))
            memory.append(process.memory_info())
        row("after", *await idle_resources(http, server.pid))
    print(f"\nMemory, every 5 minutes and at the end: {[round(m.rss / 1e6) for m in memory]} MB.")
    print(f"The recorder's thread took {recorder_cpu_s(process) / passed_s:.2%} of a core.")
    heard = caller.heard
    delays = [p.at - (p.timestamp - heard[0].timestamp) % 2**32 / RTP_RATE for p in heard]
    drift_ms = 1000 * (np.median(delays[-500:]) - np.median(delays[:500]))
    late, frames = caller.frames.count()
    print(f"{answered[True]} of {answered.total()} questions were answered.")
    print(f"The audio drifted by {drift_ms:.1f} ms; {late} of {frames} frames were late.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=500)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--clips", type=Path, help="recordings for the long call's caller to play")
    parser.add_argument("--client", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.client:
        return run(talk_until_killed(flags.client, flags.calls))
    with (
        tempfile.TemporaryDirectory() as folder,
        # Calls that end badly hold their slots for a while.
        servers.with_stub_llm("instant", f"--record={folder}", "--max-calls=100") as server,
    ):
        if flags.calls:
            run(bad_calls(server, flags.calls))
        if flags.minutes:
            people = [clip.read() for clip in read_clips(flags.clips)] if flags.clips else []
            clips = people or [voices.whole(text) for text in script.QUESTIONS]
            run(long_call(server, flags.minutes, clips))
        entries = re.split(r"(?m)^(?=\d{4}-\d\d-\d\d )", server.log.read_text())
        failures = [entry for entry in entries if "Traceback" in entry]
        print(f"Tracebacks in the server's log: {len(failures)}.", *failures[:5], sep="\n")


if __name__ == "__main__":
    main()
