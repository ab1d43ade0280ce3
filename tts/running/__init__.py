"""Runs a voice on the right thread, and watches it for hangs."""
