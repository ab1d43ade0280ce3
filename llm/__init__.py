"""Language models: one protocol, and the engines behind it."""

from ..runtime import hardware as _  # noqa: F401  Before any module here imports onnxruntime.
