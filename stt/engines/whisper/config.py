"""Reads a checkpoint's configuration, for the converters."""

import json
from pathlib import Path
from typing import Any


def read_config(source: Path) -> dict[str, Any]:
    """Raises ValueError if the folder holds another kind of model."""
    config = json.loads((source / "config.json").read_bytes())
    if config.get("model_type") != "whisper":
        raise ValueError(f"it is a {config.get('model_type')!r} model, not Whisper")
    return config
