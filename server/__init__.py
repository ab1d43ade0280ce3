"""The aiohttp application: `serve` and `mount`, the calls, and a folder for each protocol."""

from .api import mount, serve

__all__ = ["mount", "serve"]
