"""A worker's place among its siblings, and what they share through the supervisor's folder."""

from dataclasses import dataclass
from pathlib import Path

from aiohttp import web


@dataclass(frozen=True)
class WorkerSlot:
    index: int
    folder: str
    """Only the server's own user may enter it."""
    key: str
    """Seals ids and secrets where the server has no key."""

    @property
    def socket(self) -> Path:
        return Path(self.folder, f"{self.index}.socket")

    @property
    def last_words(self) -> Path:
        """Why the worker could not start."""
        return Path(self.folder, f"{self.index}.error")

    @property
    def secrets(self) -> Path:
        return Path(self.folder, "secrets")

    async def start(self, runner: web.AppRunner) -> str:
        """As `Listening.start`."""
        await (site := web.UnixSite(runner, str(self.socket))).start()
        return site.name
