"""The listener, which turns the caller's audio into evidence for the turn machine."""
