import os
import sys
import threading
from types import SimpleNamespace

import pytest

from voxline.runtime import hardware
from voxline.runtime.models import sessions
from voxline.runtime.models.files import ModelError
from voxline.runtime.models.sessions import onnxruntime, open_session

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
VERSION_1 = "cpu,cpuacct/cpu.cfs_quota_us", "cpu,cpuacct/cpu.cfs_period_us"


@pytest.mark.parametrize(
    ("own", "files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000\n"}, 16),
        ("0::/", {"cpu.max": "250000 100000\n"}, 2),
        ("0::/", {"cpu.max": "50000 100000\n"}, 1),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("5:memory:/x\n4:cpu,cpuacct:/x", dict(zip(VERSION_1, ["400", "100"], strict=True)), 4),
        ("4:cpu,cpuacct:/", dict(zip(VERSION_1, ["-1", "100"], strict=True)), 16),
    ],
)
def test_cores_follow_a_containers_quota(own, files, expected, tmp_path, monkeypatch):
    for name, text in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(hardware, "CGROUPS", tmp_path)
    monkeypatch.setattr(hardware, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    assert hardware.cores() == expected
    monkeypatch.setenv("VOXLINE_CORES", "7")
    assert hardware.cores() == 7


@pytest.mark.parametrize(
    ("own", "file"), [("0::/a", "memory.max"), ("5:memory:/a", "memory/a/memory.limit_in_bytes")]
)
def test_memory_follows_a_containers_limit(own, file, tmp_path, monkeypatch):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("500000000\n")
    (tmp_path / "own").write_text(own)
    monkeypatch.setattr(hardware, "CGROUPS", tmp_path)
    monkeypatch.setattr(hardware, "OWN_CGROUPS", tmp_path / "own")
    assert hardware.memory_gb() == 0.5
    monkeypatch.setenv(hardware.WORKERS_VARIABLE, "2")
    assert hardware.memory_gb() == 0.25


def test_the_threads_that_a_model_starts_give_way_and_no_others_do():
    def niceness():
        return os.getpriority(os.PRIO_PROCESS, threading.get_native_id())

    def load():
        (thread := threading.Thread(target=lambda: seen.append(niceness()))).start()
        thread.join()

    seen, before = [], niceness()
    hardware.load_at_low_priority(load)
    assert seen == [min(before + hardware.INFERENCE_NICENESS, 19)] and niceness() == before


@pytest.mark.parametrize(
    ("cores", "runnable", "jobs", "threads"),
    [(2, 1, 1, 2), (2, 2, 1, 1), (2, 1, 2, 1), (8, 3, 2, 4), (8, 7, 1, 1), (1, 1, 1, 1)],
)
def test_a_run_takes_more_threads_only_if_their_cores_are_free(
    cores, runnable, jobs, threads, tmp_path, monkeypatch
):
    (load := tmp_path / "loadavg").write_text(f"0.5 0.5 0.5 {runnable}/120 4430\n")
    monkeypatch.setattr(hardware, "LOAD", load)
    monkeypatch.setenv("VOXLINE_CORES", str(cores))
    monkeypatch.setattr(os, "cpu_count", lambda: cores)
    monkeypatch.setattr(sessions, "running_jobs", lambda: jobs)
    monkeypatch.setattr(
        sessions, "open_session", lambda _, threads=1: SimpleNamespace(run=lambda *_: threads)
    )
    assert sessions.ElasticSession(tmp_path).run({}) == threads


def test_a_gpu_that_is_not_there_is_an_error_and_not_a_silent_slowdown(tmp_path, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(ModelError, match="onnxruntime-gpu"):
        open_session(tmp_path / "model.onnx", device="cuda")
