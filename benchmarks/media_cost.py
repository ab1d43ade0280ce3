"""Measures the event loop's CPU use for each call that is spoken to. It leaves out the models."""

import asyncio
import sys
import time

import host
import psutil
import servers
from markdown import head, row

from voxline.probe.load import Load
from voxline.runtime.process import run

CALLS = (12, 20)
SETTLE_S = 15  # This lets all calls connect, and the load reach a steady state.
MEASURE_S = 45


def loop_cpu_s(server: servers.Server) -> float:
    """Returns the CPU time of the main thread, which runs the loop and has the process's id."""
    [main] = [thread for thread in psutil.Process(server.pid).threads() if thread.id == server.pid]
    return main.user_time + main.system_time


async def measure(server: servers.Server, calls: int) -> None:
    held = asyncio.create_task(Load(server.url, SETTLE_S + MEASURE_S).hold(calls))
    await asyncio.sleep(SETTLE_S)
    began, cpu_s = time.monotonic(), loop_cpu_s(server)
    with host.watch() as stolen:
        await asyncio.sleep(MEASURE_S)
    share = (loop_cpu_s(server) - cpu_s) / (time.monotonic() - began)
    level = await held
    if level.failed or level.refused:
        sys.exit(f"Not all of {calls} calls were held: {level.describe()}")
    row(calls, f"{share / calls:.1%}", stolen)


if __name__ == "__main__":
    with servers.voxline("--agent=none", "--max-calls=100") as running:
        head("Media", "calls", "of a core, for each", "CPU steal")
        for count in CALLS:
            run(measure(running, count))
