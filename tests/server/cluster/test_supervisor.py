"""The supervisor, with a small program in place of each worker."""

import asyncio
import contextlib
import re
import resource
import signal
import sys

import pytest

from support.waiting import WAIT_S, until
from voxline.server.cluster import supervisor as supervisor_module
from voxline.server.cluster.supervisor import Supervisor

# It says that it is ready, unless a file tells it to fail or to hang.
WORKER = """
import json, os, socket, sys, threading
told = json.loads(sys.stdin.readline())
if os.path.exists(told["flags"]["broken"]):
    if open(told["flags"]["broken"]).read() == "hang":
        sys.stdin.read()
    sys.exit(3)
threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0))).start()
server = socket.socket(socket.AF_UNIX)
path = f"{told['slot']['folder']}/0.socket"
if os.path.exists(path):
    os.remove(path)
server.bind(path)
server.listen()
while True:
    with server.accept()[0] as client:
        client.recv(4096)
        client.send(b"HTTP/1.0 200 OK\\r\\nContent-Type: application/json\\r\\n\\r\\ntrue")
"""


@pytest.fixture
async def supervisor(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor_module, "POLL_EVERY_S", 0.05)
    monkeypatch.setattr(supervisor_module, "LOAD_S", 2)
    options = {"broken": str(tmp_path / "broken")}
    supervisor, ready = Supervisor(1, [sys.executable, "-c", WORKER], options), asyncio.Event()
    running = asyncio.create_task(supervisor.run(ready.set))
    await asyncio.wait_for(ready.wait(), WAIT_S)
    yield supervisor
    running.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await running


@pytest.mark.logs_error("ended, and is replaced")
async def test_a_replacement_that_fails_is_tried_again_ever_more_slowly(
    supervisor, tmp_path, caplog
):
    (tmp_path / "broken").touch()
    supervisor.workers[0].process.kill()
    await until(lambda: caplog.text.count("exit status was 3") >= 2)
    (tmp_path / "broken").unlink()
    await until(lambda: supervisor.ready)
    assert re.findall(r"replaced in (\S+) s", caplog.text)[:3] == ["0.25", "0.5", "1"]


@pytest.mark.logs_error("has not answered", "ended, and is replaced")
async def test_a_stuck_worker_gets_no_calls_and_is_replaced(supervisor, monkeypatch):
    monkeypatch.setattr(supervisor_module, "POLL_TIMEOUT_S", 0.3)
    (stuck := supervisor.workers[0]).process.send_signal(signal.SIGSTOP)
    await until(lambda: not supervisor.ready)
    monkeypatch.setattr(supervisor_module, "STUCK_S", 1)
    await until(lambda: supervisor.ready)
    assert stuck.process.returncode == -signal.SIGKILL and supervisor.replaced == 1


@pytest.mark.logs_error("has not become ready", "ended, and is replaced")
async def test_a_replacement_that_hangs_while_loading_is_replaced(supervisor, tmp_path, caplog):
    (tmp_path / "broken").write_text("hang")
    supervisor.workers[0].process.kill()
    await until(lambda: "Worker 0 has not become ready" in caplog.text)
    (tmp_path / "broken").unlink()
    await until(lambda: supervisor.ready)
    assert supervisor.replaced >= 2


async def test_a_supervisor_that_is_out_of_files_does_not_blame_its_workers(
    supervisor, monkeypatch
):
    async def note_answer(what):
        answers.append(answer := await ask(what))
        return answer

    monkeypatch.setattr(supervisor_module, "STUCK_S", 0.1)
    worker, limits = supervisor.workers[0], resource.getrlimit(resource.RLIMIT_NOFILE)
    answers, ask, worker.ask = [], worker.ask, note_answer
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        await until(lambda: answers.count(None) >= 5)  # Five polls take longer than STUCK_S.
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert await worker.ask("ready") and supervisor.ready == [worker]
