"""Support for every other package: model files, HTTP endpoints, tasks and the scheduler."""

import os

# onnxruntime reports to Microsoft unless this is set when it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
