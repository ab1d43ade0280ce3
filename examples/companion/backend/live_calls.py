"""The calls that are under way, so that signing out or forgetting can end them."""

from weakref import WeakSet

from voxline.agent import Call, CallRefusedError

from .accounts import Accounts


class LiveCalls:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        self._calls = WeakSet[Call]()  # A call that never starts has no `on_end` to remove it.

    async def admit(self, call: Call) -> None:
        """Note a new call, before it is given any memory. Raises CallRefusedError."""
        # In this order, a sign-out at any moment either finds the call or is found by it.
        self._calls.add(call)
        # A client secret may outlive the session that asked for it.
        if not await self._accounts.is_signed_in(call.metadata.get("session_id", "")):
            raise CallRefusedError("Please sign in first.")

    def find(self, **metadata: object) -> list[Call]:
        """Return the calls that have all this metadata."""
        going_on = (call for call in self._calls if not call.end_reason)
        return [call for call in going_on if metadata.items() <= call.metadata.items()]
