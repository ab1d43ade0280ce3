"""Whisper, with its runtimes, prompts, filters and thresholds."""
