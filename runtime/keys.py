"""Reads API keys from the environment, because a flag would show in the list of processes."""

import os


def api_key(role: str) -> str:
    """Return the key for the endpoint of that role: LLM, STT or TTS."""
    return os.environ.get(f"VOXLINE_{role.upper()}_API_KEY", "").strip()


def server_keys() -> list[str]:
    """Return Voxline's own keys. Several are allowed, so one can be rotated without downtime."""
    return os.environ.get("VOXLINE_API_KEY", "").replace(",", " ").split()
