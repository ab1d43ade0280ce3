"""A worker's number, and the files that it shares with the others in the supervisor's folder."""

from dataclasses import dataclass
from pathlib import Path

from aiohttp import web


@dataclass(frozen=True)
class WorkerSlot:
    index: int
    folder: str
    """Only the server's own user may enter it."""
    key: str
    """It seals ids and secrets if the server has no API key."""

    @property
    def socket(self) -> Path:
        return Path(self.folder, f"{self.index}.socket")

    @property
    def error_file(self) -> Path:
        """The file in which a worker writes why it could not start."""
        return Path(self.folder, f"{self.index}.error")

    @property
    def secrets_file(self) -> Path:
        return Path(self.folder, "secrets")

    async def start(self, runner: web.AppRunner) -> str:
        """Start listening on the worker's socket, as `Listening.start` does on a port."""
        await (site := web.UnixSite(runner, str(self.socket))).start()
        return site.name
