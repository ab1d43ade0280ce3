"""Opens ONNX models with settings that suit a server whose cores are shared."""

from pathlib import Path

import onnxruntime

from .files import ModelError

_CUDA = "CUDAExecutionProvider"
# By default cuDNN times every algorithm anew for each shape, and ours change with every run.
_PROVIDERS = {"cpu": [], "cuda": [(_CUDA, {"cudnn_conv_algo_search": "HEURISTIC"})]}


def open_session(
    path: Path, threads: int = 1, device: str = "cpu", spins: bool = True
) -> onnxruntime.InferenceSession:
    """Load an ONNX model. With `spins`, threads busy-wait, which suits many small steps."""
    if device == "cuda" and _CUDA not in onnxruntime.get_available_providers():
        raise ModelError("--device cuda needs onnxruntime-gpu in place of onnxruntime.")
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
        raise ModelError("--device cuda: onnxruntime finds no GPU, or lacks CUDA or cuDNN.")
    return session
