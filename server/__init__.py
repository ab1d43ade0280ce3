"""The aiohttp application: signaling and wire events."""

from .api import mount, serve

__all__ = ["mount", "serve"]
