"""What a client or the agent's own code may ask of a conversation."""

from functools import partial
from typing import Any

from ..llm.protocol import Message, Role
from . import events
from .call.hooks import Hooks
from .decision_queue import DecisionQueue
from .expectation import Expectation
from .listener.listener import Listener
from .speaker.speaker import Adjust, Speaker
from .turns.machine import TurnMachine


class Controls:
    """Each request has taken effect when its method returns. Most can raise RequestError.

    One that may lead to a decision goes through the queue.
    """

    def __init__(
        self,
        queue: DecisionQueue[Any],
        listener: Listener,
        machine: TurnMachine,
        speaker: Speaker,
        hooks: Hooks,
        emit: events.Emit,
    ) -> None:
        self._queue, self._hooks, self._emit = queue, hooks, emit
        self._listener, self._machine, self._speaker = listener, machine, speaker

    def add_message(self, role: Role, text: str) -> Message:
        with self._queue:
            self._speaker.dialogue.admit_typed(role, text)
            if role == "user" and text:
                self._speaker.apologies.typed(text)
                self._emit(events.TextReceived(text))
            return self._speaker.dialogue.add_message(role, text)

    def add_typed_turn(self, text: str) -> None:
        """Add a message that the caller typed, and report it to all who follow the call."""
        self._emit(events.TurnTyped(self.add_message("user", text)))

    def receive_message(self, data: Any) -> None:
        """Pass a front end's own message to the agent."""
        self._hooks.check_room_for_message()
        self._emit(events.MessageReceived(data))

    def send(self, data: Any) -> None:
        """Pass the agent's own message to the front end."""
        self._emit(events.MessageSent(data))

    def clear_input(self) -> None:
        """Forget what the caller is saying. Under push-to-talk on a track, this is the press."""
        with self._queue:
            self._queue.add(self._machine.press(holds_floor=self._speaker.on_audio is None))

    def commit_input(self, is_complete: bool) -> None:
        """End the caller's turn. Unless its audio `is_complete`, some is still on its way."""
        with self._queue:
            self._queue.add(self._machine.release(is_complete))

    def expect(self, expectation: Expectation) -> None:
        self._listener.expect(expectation)

    def say(self, text: str, interruptible: bool = True, may_fill: bool = False) -> None:
        """Speak after what is queued. If it `may_fill`, it can fill the wait for a slow tool."""
        with self._queue:
            if may_fill and interruptible and self._speaker.dialogue.tools.is_awaited:
                self._speaker.say_during_tool(text)
            else:
                self._speaker.say(text, interruptible)

    def append(self, text: str, interruptible: bool = True) -> None:
        with self._queue:
            self._speaker.append(text, interruptible)

    def flush(self) -> None:
        self._speaker.flush()

    def answer(self, adjust: Adjust = lambda config: config) -> None:
        with self._queue:
            self._speaker.request_answer(adjust)

    def generate_reply(self, instructions: str) -> None:
        dialogue = self._speaker.dialogue
        if not dialogue.models.llm:
            raise ValueError("There is no LLM: the server runs with --llm-model none.")
        with self._queue:
            self._speaker.generate(partial(dialogue.speak_unprompted, note=instructions))

    def cancel(self) -> bool:
        """Stop speaking and drop what is queued. Return False if there was nothing to stop."""
        with self._queue:
            was_busy = self._machine.busy or self._speaker.notice.is_playing
            self._queue.add(self._machine.cancel())
            return was_busy

    def stop_reply(self) -> None:
        with self._queue:
            self._speaker.stop_reply()

    def hang_up(self) -> None:
        """End the call after what is being said. From now on the caller is not heard."""
        self._speaker.backlog.hang_up()
