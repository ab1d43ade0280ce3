"""The agent's side of one call: it starts answers, runs tools and records what was said."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncGenerator, Callable
from functools import partial
from typing import Any, Protocol

from ..llm.prompt import prompt_prefix
from ..llm.protocol import Llm, LlmError, Message, Role, ToolCall, Usage
from ..runtime.endpoint import well_formed
from ..runtime.tasks import Tasks
from . import events
from .config import ResponseConfig
from .history import History, tool_use
from .prepared import PreparedAgent
from .replies.answer import RESPONDING, AgentTurn
from .replies.reply import Reply

log = logging.getLogger(__name__)

HISTORY_CHARS = 24_000  # With no language model to set the limit.
MAX_UNANSWERED = 64
LAST_WORDS_CHARS = 2000


class CallControls(Protocol):
    @property
    def has_more_to_do(self) -> bool: ...

    def say(self, text: str, interruptible: bool = True) -> None: ...

    def hang_up(self) -> None: ...


class CallHandle:
    """The public `Call` that an agent gets. It may be used from any thread, and after its end."""

    def __init__(self, output: CallControls) -> None:
        self.state: dict[str, Any] = {}
        self._output: CallControls | None = output
        self._loop = asyncio.get_running_loop()

    def say(self, text: str, *, interruptible: bool = True) -> None:
        text = well_formed(text)
        self._on_loop(lambda output: output.say(text, interruptible))

    def hang_up(self) -> None:
        self._on_loop(lambda output: output.hang_up())

    def end(self) -> None:
        self._output = None

    def _on_loop(self, act: Callable[[CallControls], None]) -> None:
        try:
            on_loop = asyncio.get_running_loop() is self._loop
        except RuntimeError:
            on_loop = False
        if on_loop and (turn := RESPONDING.get()) and not turn.confirmed.is_set():
            turn.held.append(partial(self._on_loop, act))
        elif self._output and on_loop:
            act(self._output)
        elif self._output:
            self._loop.call_soon_threadsafe(self._on_loop, act)


class AgentSession:
    def __init__(
        self, prepared: PreparedAgent, llm: Llm | None, output: CallControls, emit: events.Emit
    ) -> None:
        self._agent, self._tools, self._llm, self._emit = prepared.agent, prepared.tools, llm, emit
        self._output, self.handle, self.tasks = output, CallHandle(output), Tasks()
        self.history = History(llm.history_chars if llm else HISTORY_CHARS)
        self.can_answer = bool(llm or self._agent.respond)
        self.speculates = self.can_answer and prepared.speculates
        self._turn: AgentTurn | None = None
        self._reply = Message(role="assistant", content="")
        self._cut_off = False
        # What the caller has said: since this reply began, unanswered before it, and last answered.
        self._since_reply: list[Message] = []
        self._unanswered: list[Message] = []
        self._last_answered: list[Message] = []
        self._prefill: asyncio.Task[None] | None = None

    def start(self) -> None:
        """Greet the caller, and start the agent's `on_call`."""
        if self._agent.greeting:
            self.handle.say(self._agent.greeting)
        if self._agent.on_call:
            self.tasks.spawn(self._on_call())

    def answer(self, config: ResponseConfig, draft: str = "") -> AsyncGenerator[str, None]:
        """Begin the answer to the history and to `draft`, a turn that has not closed yet."""
        self._stop_prefill()
        history = self.history.messages(then_user=draft)
        if self._cut_off and history and history[-1]["role"] == "assistant":
            history.pop()  # What cut it off had no words, so the question is answered afresh.
        pending = _text(self._unanswered + self._since_reply)
        text = f"{pending} {draft}".strip() or _text(self._last_answered)
        schemas = [tool.schema for tool in self._tools.values()]
        turn = self._turn = AgentTurn(
            text,
            history,
            self.handle,
            config,
            self._llm,
            schemas,
            self._run_tools,
            self._emit,
            lambda: self._output.has_more_to_do,
        )
        return turn.by_agent(self._agent.respond) if self._agent.respond else turn.llm()

    @property
    def usage(self) -> Usage | None:
        """The tokens of the answer last begun."""
        return self._turn.usage if self._turn else None

    @property
    def has_new_words(self) -> bool:
        """Whether the caller, a tool or the client has added anything since the last reply."""
        roles = [message["role"] for message in self.history.messages()[-1:]]
        return bool(self._since_reply) or roles in (["tool"], ["system"])

    def is_answer_current(self, config: ResponseConfig) -> bool:
        """Tell whether the answer last begun fits the conversation as it now stands."""
        turn = self._turn
        return bool(turn and (turn.config, turn.history) == (config, self.history.messages()))

    def last_words(self, playing: str | None) -> str:
        """Return what the caller may be answering. `playing` is what a running reply has said."""
        # With no reply under way, a turn that got no answer yet is looked past.
        recent = self.history.messages()[-2 if playing is None else -1 :]
        said = [message["content"] for message in recent if message["role"] == "assistant"]
        return " ".join([*said, playing or ""]).strip()[-LAST_WORDS_CHARS:]

    def add_message(self, role: Role, text: str) -> Message:
        message = self.history.add(role, text)
        if role == "user" and text:
            self.transcribed(message, text)
        self._cut_off &= role != "assistant"
        return message

    def transcribed(self, message: Message, text: str | None) -> None:
        """Fill in the message of a closed turn, unless the client has deleted it meanwhile."""
        if text and self.history.holds(message):
            self.history.set_text(message, text)
            self._since_reply = [*self._since_reply, message][-MAX_UNANSWERED:]
        else:
            self.history.delete([message])

    def reply_started(self, reply: Reply) -> Message:
        if reply.apology_for:  # A model that read its own apologies would go on making them.
            return Message(role="assistant", content="")
        self._unanswered = (self._unanswered + self._since_reply)[-MAX_UNANSWERED:]
        self._since_reply = []
        self._reply = self.history.add("assistant", "")
        if reply.is_answer and self._turn:
            self._turn.confirm()
        return self._reply

    def reply_ended(self, reply: Reply, cut_off: bool) -> None:
        if reply.apology_for:
            return
        if reply.is_answer and not (cut_off and not reply.played_text):
            # Even if it failed or was silent, these words are dealt with, and no part of the next.
            self._last_answered, self._unanswered = self._unanswered, []
        self._cut_off = cut_off
        self.history.set_text(self._reply, reply.played_text)

    def prepare_next_turn(self, instructions: str) -> None:
        """Use a time when nobody waits to trim the history and to prefill the model's cache."""
        self._stop_prefill()
        self.history.trim()
        if self._llm:
            self._prefill = self.tasks.spawn(self._prepare(self._llm, instructions))

    def expect_turn(self) -> None:
        """Note that the caller is speaking, so that the model will soon be asked."""
        if self._llm:
            self._llm.keep_warm()

    def _stop_prefill(self) -> None:
        if self._prefill:
            self._prefill.cancel()

    async def _prepare(self, llm: Llm, instructions: str) -> None:
        with contextlib.suppress(LlmError):  # The next answer will meet it too, and report it.
            await llm.prepare(prompt_prefix(instructions, self.history.messages()))

    async def _run_tools(self, calls: list[ToolCall]) -> list[Message]:
        _, *results = messages = tool_use(calls)
        self.history.add_before(self._reply, messages)

        async def run() -> None:
            for call, result in zip(calls, results, strict=True):
                if tool := self._tools.get(call.name):
                    self.history.set_text(result, await tool.run(call.arguments, self.handle))
                else:
                    log.warning("The LLM called an unknown tool, %.80r", call.name)
                    self.history.set_text(result, "Error: there is no such tool.")

        # Tools finish even if the caller interrupts, or the model would book the table twice.
        await asyncio.wait([self.tasks.spawn(run())])
        return messages

    async def _on_call(self) -> None:
        assert self._agent.on_call
        try:
            await self._agent.on_call(self.handle)
        except SystemExit as error:  # asyncio would let it stop the server, and every call.
            raise RuntimeError("on_call tried to exit") from error


def _text(messages: list[Message]) -> str:
    return " ".join(filter(None, (message["content"] for message in messages)))[-HISTORY_CHARS:]
