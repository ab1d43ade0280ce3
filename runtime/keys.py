"""Keys come from the environment, since a flag would show in the list of processes."""

import os


def api_key(role: str) -> str:
    """For the endpoint of that role: LLM, STT or TTS."""
    return os.environ.get(f"VOXLINE_{role.upper()}_API_KEY", "").strip()


def server_keys() -> list[str]:
    """Voxline's own. There may be several, so that one can be replaced without a break."""
    return os.environ.get("VOXLINE_API_KEY", "").replace(",", " ").split()
