"""Opens ONNX models with settings that suit a server whose cores are shared."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Protocol, cast

import numpy as np
import onnxruntime

from ..hardware import CUDA_ADVICE, cores, idle_cores, load_at_low_priority, most_threads
from ..scheduler import running_jobs
from .files import ModelError

LOOK_EVERY_S = 0.001
_CUDA = "CUDAExecutionProvider"
# By default cuDNN times every algorithm anew for each shape, and ours change with every run.
_PROVIDERS = {"cpu": [], "cuda": [(_CUDA, {"cudnn_conv_algo_search": "HEURISTIC"})]}


def open_session(
    path: Path, threads: int = 1, device: str = "cpu", spins: bool = True
) -> onnxruntime.InferenceSession:
    """Load an ONNX model. With `spins`, threads busy-wait, which suits many small steps."""
    if device == "cuda" and _CUDA not in onnxruntime.get_available_providers():
        raise ModelError(f"--device cuda: this onnxruntime is built for the CPU. {CUDA_ADVICE}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Shapes change with every run, so memory plans would only pile up.
    options.enable_mem_pattern = False
    # Threads that spin between runs take the core that the event loop needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(spins)))
    try:
        providers = [*_PROVIDERS[device], "CPUExecutionProvider"]
        session = onnxruntime.InferenceSession(path, options, providers=providers)
    except Exception as error:  # onnxruntime's errors share no base class.
        raise ModelError(f"Could not load {path}: {error}") from error
    if device == "cuda" and _CUDA not in session.get_providers():  # onnxruntime only warns.
        problem = "onnxruntime finds no GPU, or not its version of CUDA or cuDNN"
        raise ModelError(f"--device cuda: {problem}. {CUDA_ADVICE}")
    return session


class RunOptions(Protocol):
    terminate: bool
    """Once this is set, from any thread, a run with these options raises."""


@contextmanager
def stopped_on_exit() -> Iterator[RunOptions]:
    """Yield options that stop runs on other threads when the block ends, as on a cancellation."""
    options = onnxruntime.RunOptions()  # pyright: ignore[reportAttributeAccessIssue]
    options.log_severity_level = 4  # onnxruntime would log the stop as an error.
    try:
        yield options
    finally:
        options.terminate = True


class ElasticSession:
    """Runs a model on several threads if their cores are free at that moment, and else on one.

    Threads that share a core wait for each other at every step, and are then slower than one.
    onnxruntime fixes a session's threads, so this holds two sessions.
    """

    def __init__(self, path: Path, looks: int = 1) -> None:
        """A model whose runs are long takes several `looks` for a free core, since the event loop
        that has just given it the job may need another moment."""
        self._cores, self._looks = cores(), looks
        self._threads = min(most_threads(), max(2, self._cores - 1))
        with ThreadPoolExecutor(1) as thread:
            narrow = thread.submit(open_session, path)
            wide = partial(open_session, path, self._threads)
            self._wide = load_at_low_priority(wide) if self._threads > 1 else narrow.result()
            self._narrow = narrow.result()

    def run(
        self, inputs: dict[str, np.ndarray], options: RunOptions | None = None
    ) -> list[np.ndarray]:
        session = self._wide if self._has_cores() else self._narrow
        return cast(list[np.ndarray], session.run(None, inputs, options))

    def _has_cores(self) -> bool:
        for look in range(self._looks):
            if look:
                time.sleep(LOOK_EVERY_S)
            if min(self._cores - running_jobs(), idle_cores()) >= self._threads - 1:
                return True
        return False
