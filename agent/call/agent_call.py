"""The public `Call` that an agent gets."""

import asyncio
import copy
import json
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, get_args

from ...llm.protocol import Message
from ...runtime.endpoint import well_formed
from ...stt.protocol import MAX_VOCABULARY_CHARS
from ..api import Dictation, EndReason, Event, is_word_list
from ..config import MAX_QUEUED_REPLIES
from ..events import check_length
from ..expectation import Expectation
from ..history import History
from .provisional import RESPONDING
from .transcript import CallTranscript

MAX_MESSAGE_BYTES = 60_000  # With its envelope, it fits into one data channel message.


class CallControls(Protocol):
    def say(self, text: str, interruptible: bool, may_fill: bool) -> None: ...

    def generate_reply(self, instructions: str) -> None: ...

    def send(self, data: Any) -> None: ...

    def expect(self, expectation: Expectation) -> None: ...

    def hang_up(self) -> None: ...


_Act = Callable[[CallControls], object]


class AgentCall:
    """The call as its agent has it. It may be used from any thread, before the call has connected,
    and after its end."""

    def __init__(
        self,
        call_id: str,
        metadata: dict[str, Any] | None = None,
        client_data: dict[str, Any] | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.id, self.metadata, self.client_data = call_id, metadata or {}, client_data or {}
        self.state: dict[str, Any] = {}
        self.end_reason: EndReason | None = None
        self.record = CallTranscript(clock)
        self.messages = History(0)
        self._controls: CallControls | None = None
        self._early: list[_Act] = []
        self._loop = asyncio.get_running_loop()

    @property
    def history(self) -> list[Message]:
        return copy.deepcopy(self.messages.whole())

    @property
    def transcript(self) -> list[Event]:
        return [entry.copy() for entry in self.record.entries]

    def say(self, text: str, *, interruptible: bool = True) -> None:
        check_length(len(text := well_formed(text)))
        self._on_loop(lambda controls: controls.say(text, interruptible, may_fill=True))

    def generate_reply(self, instructions: str = "") -> None:
        check_length(len(instructions := well_formed(instructions)))
        self._on_loop(lambda controls: controls.generate_reply(instructions))

    def send(self, data: Any) -> None:
        try:
            text = json.dumps(data, ensure_ascii=False, allow_nan=False).encode()
        except (TypeError, ValueError, RecursionError) as error:
            raise ValueError(f"A message must be valid as JSON: {error}") from None
        if len(text) > MAX_MESSAGE_BYTES:
            raise ValueError(f"A message may have {MAX_MESSAGE_BYTES} bytes of JSON at most.")
        self._on_loop(lambda controls: controls.send(json.loads(text)))

    def expect(
        self,
        dictation: Dictation | None = None,
        *,
        length: int | None = None,
        vocabulary: Sequence[str] = (),
    ) -> None:
        if dictation not in (None, *get_args(Dictation)):
            raise ValueError('Expect "digits", "spelling", or None.')
        if length is not None and not (dictation and isinstance(length, int) and length > 0):
            raise ValueError("length is how many digits or letters are expected.")
        if not is_word_list(vocabulary) or len(", ".join(vocabulary)) > MAX_VOCABULARY_CHARS:
            raise ValueError(f"vocabulary is a list of up to {MAX_VOCABULARY_CHARS} characters.")
        expectation = Expectation(dictation, length, tuple(vocabulary))
        self._on_loop(lambda controls: controls.expect(expectation))

    def hang_up(self) -> None:
        self._on_loop(lambda controls: controls.hang_up())

    def connect(self, controls: CallControls) -> None:
        """Carry out what has been asked so far, and from now on all else at once."""
        self._controls = controls
        while self._early:
            self._loop.call_soon(self._on_loop, self._early.pop(0))

    def end(self, reason: EndReason) -> None:
        self.end_reason, self._controls = reason, None

    def _on_loop(self, act: _Act) -> None:
        try:
            on_loop = asyncio.get_running_loop() is self._loop
        except RuntimeError:
            on_loop = False
        if self.end_reason:
            return
        if not on_loop:
            self._loop.call_soon_threadsafe(self._on_loop, act)
        elif (answer := RESPONDING.get()) and not answer.confirmed.is_set():
            answer.once_confirmed(partial(self._on_loop, act))
        elif self._controls:
            act(self._controls)
        elif len(self._early) < MAX_QUEUED_REPLIES:
            self._early.append(act)
        else:
            raise ValueError("Too much is already waiting for the call to connect.")
