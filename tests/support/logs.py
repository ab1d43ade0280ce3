"""Collects the errors that the product logs, in this process and in those that tests start.

A test fails on any of them, unless `@pytest.mark.logs_error("text")` names a part of it.
"""

import logging
import re
from pathlib import Path

_RECORD_START = re.compile(r"(?m)^(?=\d{4}-\d\d-\d\d \d\d:\d\d:\d\d )")
_IS_ERROR = re.compile(r"(?m)^\S+ \S+ (ERROR|CRITICAL) |^Traceback \(most recent call last\)")


class LoggedErrors(logging.Handler):
    def __init__(self):
        super().__init__(logging.ERROR)
        self._errors = []
        self._followed = {}  # Each log file of a running process, and how much of it was read.

    def emit(self, record):
        self._errors.append(self.format(record))

    def add_output(self, text):
        """Collect the errors in what another process wrote."""
        self._errors += filter(_IS_ERROR.search, _RECORD_START.split(text))

    def follow(self, log: Path):
        self._followed[log] = 0

    def unfollow(self, log: Path):
        self._read(log)
        del self._followed[log]

    def take_unexpected(self, expected=()):
        """Return the errors since the last call that hold none of the texts `expected`."""
        for log in self._followed:
            self._read(log)
        errors, self._errors = self._errors, []
        return [error for error in errors if not any(part in error for part in expected)]

    def _read(self, log):
        new = log.read_bytes()[self._followed[log] :]
        self._followed[log] += len(new)
        self.add_output(new.decode(errors="replace"))


LOGGED_ERRORS = LoggedErrors()
