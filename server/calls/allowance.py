"""Bounds what one client may use, so that it can neither crowd others out nor run up a bill."""

import math
from collections import OrderedDict

from ...runtime.token_bucket import TokenBucket
from ..auth.access import Principal
from ..http.errors import RateLimitError

MAX_CALLS, MAX_STREAMS = 4, 8  # At once, for one client secret.
# A talking caller gets a reply every 11 s, and a voice speaks about 15 characters a second.
REPLIES_PER_S, REPLY_BURST = 1, 30
SPEECH_CHARS_PER_S, SPEECH_BURST_CHARS = 100, 50_000
LEAST_SPEECH_CHARS = 100  # A shorter text counts as this long, since each one is a request.
UPLOAD_S_PER_S, UPLOAD_BURST_S = MAX_CALLS + 1, 1800
TRANSCRIPTS_PER_S, TRANSCRIPT_BURST = 4, 60  # Each pause in a caller's speech asks for one.
MAX_REMEMBERED = 10_000


class Allowance:
    """What is left to one client secret, or to one call or request that was made without any."""

    def __init__(self, is_secrets: bool) -> None:
        def for_secrets(per_s: float, burst: float) -> TokenBucket:
            return TokenBucket(per_s, burst if is_secrets else math.inf)

        self._is_secrets = is_secrets
        self.replies = TokenBucket(REPLIES_PER_S, REPLY_BURST)
        """Each reply waits for one of these, and so does all that its LLM and its voice cost."""
        self.uploads = for_secrets(UPLOAD_S_PER_S, UPLOAD_BURST_S)
        """Seconds of audio on a WebSocket. Beyond them, it is taken only in real time."""
        self.transcripts = for_secrets(TRANSCRIPTS_PER_S, TRANSCRIPT_BURST)
        """While it owes any of these, no audio is read from its WebSockets."""
        self._speech = for_secrets(SPEECH_CHARS_PER_S, SPEECH_BURST_CHARS)

    def check_calls(self, held: int, slots: int) -> None:
        """Raise a 429 if its `held` calls are enough. It never gets all of a server's `slots`."""
        if self._is_secrets and held >= (most := max(1, min(MAX_CALLS, slots - 1))):
            raise RateLimitError(f"This client secret holds the most calls that it may: {most}.")

    def check_streams(self, held: int) -> None:
        if self._is_secrets and held >= MAX_STREAMS:
            raise RateLimitError(f"A client secret may hold {MAX_STREAMS} speech streams at once.")

    def place_call(self) -> None:
        """Count a new call as a reply, since it runs the setup function. Raises a 429."""
        if wait_s := self.replies.wait_s:
            raise RateLimitError("This client secret has placed too many calls.", wait_s)
        self.replies.spend()

    def speak(self, chars: int, is_new_text: bool = True) -> None:
        """Count characters for the speech API. Raises a 429."""
        if wait_s := self._speech.wait_s:
            raise RateLimitError("This client secret has asked for too much speech.", wait_s)
        self._speech.spend(max(chars, LEAST_SPEECH_CHARS) if is_new_text else chars)


class Allowances:
    """Keeps each client secret's allowance between its calls, for the secrets last used."""

    def __init__(self) -> None:
        self._by_secret = OrderedDict[bytes, Allowance]()

    def of(self, principal: Principal) -> Allowance:
        if not principal.has_secret:
            return Allowance(is_secrets=False)
        known = self._by_secret.pop(principal.token_digest, None)
        allowance = self._by_secret[principal.token_digest] = known or Allowance(is_secrets=True)
        if len(self._by_secret) > MAX_REMEMBERED:
            self._by_secret.popitem(last=False)
        return allowance
