"""Runs Kokoro on onnxruntime, a window of audio at a time."""
