"""Records calls into a folder, from one thread that is the only one to touch the disk."""

import errno
import logging
import tempfile
import threading
from pathlib import Path

from ...agent.call.agent_call import AgentCall
from .files import make_folder
from .recording import Recording

log = logging.getLogger(__name__)

WRITE_EVERY_S, CLOSE_TIMEOUT_S = 1.0, 3.0


class Recorder:
    def __init__(self, folder: str | Path) -> None:
        """Raises ValueError if the folder can't be made or written to."""
        self._folder = Path(folder).expanduser().absolute()
        try:
            make_folder(self._folder)
            tempfile.TemporaryFile(dir=self._folder).close()
        except OSError as error:
            # Calls matter more than their recordings, and room may be made while the server runs.
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise ValueError(
                    f"--record: {folder} can't be written to: {error.strerror}."
                ) from None
            log.warning("The disk of %s is full, so calls can't be recorded yet", folder)
        self._recordings = set[Recording]()
        self._failed_before = 0  # Of the recordings that are no longer written.
        self._counting = threading.Lock()
        self._thread: threading.Thread | None = None
        self._is_closed = threading.Event()

    @property
    def failed_count(self) -> int:
        """How many recordings have met a failed write, or lost audio, as on a hung disk."""
        with self._counting:
            return self._failed_before + sum(one.has_failed for one in self._recordings.copy())

    def record(self, call: AgentCall) -> Recording:
        self._recordings.add(recording := Recording(call, self._folder))
        if not self._thread:
            self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
            self._thread.start()
        return recording

    def close(self) -> None:
        """Write what is left. Blocks."""
        self._is_closed.set()
        if self._thread:
            self._thread.join(CLOSE_TIMEOUT_S)
        if unfinished := len(self._recordings):
            log.error("The server stops before %d recordings could be finished", unfinished)

    def _run(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._is_closed.wait(WRITE_EVERY_S)
            for recording in self._recordings.copy():
                if not recording.write():
                    with self._counting:
                        self._recordings.remove(recording)
                        self._failed_before += recording.has_failed
