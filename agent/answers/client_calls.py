"""Follows the tools that a client runs, so that calls made at once get one answer."""

import asyncio
from collections.abc import Callable

RESULT_WAIT_S = 10.0  # After this, the answer goes ahead without the results that are missing.
REQUEST_WAIT_S = 0.5  # A client that asks after each result has asked again by now.


class ClientCalls:
    """Stock clients ask for an answer after each result. All but the last request are put off."""

    def __init__(self, answer: Callable[[], None]) -> None:
        """`answer` is called if the request that should follow a postponed one does not come."""
        self._answer = answer
        self._waiting, self._has_result = set[str](), False
        self._owed: asyncio.TimerHandle | None = None

    def began(self, call_id: str) -> None:
        self._waiting.add(call_id)

    def ended(self, call_id: str) -> None:
        if call_id in self._waiting:
            self._waiting.remove(call_id)
            self._has_result = True
            if self._owed and not self._waiting:
                self._answer_in(REQUEST_WAIT_S)

    def postpone_answer(self) -> bool:
        """Put the answer off if only some of the results have come, and tell whether it was."""
        if is_early := self._has_result and bool(self._waiting):
            self._answer_in(RESULT_WAIT_S)
        return is_early

    def clear(self) -> None:
        """Stop waiting, since an answer has begun or is no longer wanted."""
        if self._owed:
            self._owed.cancel()
        self._waiting, self._has_result, self._owed = set(), False, None

    def _answer_in(self, delay_s: float) -> None:
        if self._owed:
            self._owed.cancel()
        self._owed = asyncio.get_running_loop().call_later(delay_s, self._answer_now)

    def _answer_now(self) -> None:
        self.clear()
        self._answer()
