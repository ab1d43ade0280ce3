"""Strips markup from a text, and keeps what it says about how to speak."""
