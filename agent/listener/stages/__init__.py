"""The stages that each of the caller's frames goes through. `stage.py` defines one."""
