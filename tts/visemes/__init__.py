"""Mouth shapes in time with the speech."""
