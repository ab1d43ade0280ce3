"""The agent's side of one call: its history, its state and its answers."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from typing import Any, Protocol

from ..llm.protocol import Llm, LlmError, Message, Role, ToolCall
from ..runtime.endpoint import well_formed
from ..runtime.tasks import Tasks
from ..tts.text.scripts import base_language
from .answer import AgentTurn, prompt
from .api import DEFAULT_INSTRUCTIONS, Agent, Respond, as_agent
from .config import ResponseConfig
from .history import History
from .tools import Tool

HISTORY_CHARS = 24_000  # With no language model to set the limit.
MAX_UNANSWERED = 64
MANDARIN_INSTRUCTIONS = (
    "你是一个友好的语音助手。你的回答会被朗读出来，所以请用普通话、用一两句简短的话回答。"
)


class PreparedAgent:
    """An agent, checked and made ready once for all its calls. Raises TypeError."""

    def __init__(self, agent: Agent | Respond | None = None, language: str | None = None) -> None:
        self.agent = as_agent(agent)
        if (
            self.agent.instructions == DEFAULT_INSTRUCTIONS
            and base_language(language or "") == "zh"
        ):
            self.agent = replace(self.agent, instructions=MANDARIN_INSTRUCTIONS)
        self.tools = {tool.name: tool for tool in map(Tool, self.agent.tools)}
        if len(self.tools) < len(self.agent.tools):
            raise TypeError("Two tools have the same name.")

    def model_name(self, llm: Llm | None) -> str:
        return llm.name if llm else "custom" if self.agent.respond else "none"


class Mouth(Protocol):
    def say(self, text: str, interruptible: bool = True) -> None: ...

    def hang_up(self) -> None: ...

    def hand_over(self, call: ToolCall) -> None: ...


class _Call:
    """The `Call` that an agent is given. It may be used from any thread, and after its end."""

    def __init__(self, mouth: Mouth) -> None:
        self.state: dict[str, Any] = {}
        self._mouth: Mouth | None = mouth
        self._loop = asyncio.get_running_loop()

    def say(self, text: str, *, interruptible: bool = True) -> None:
        text = well_formed(text)
        self._on_loop(lambda mouth: mouth.say(text, interruptible))

    def hang_up(self) -> None:
        self._on_loop(lambda mouth: mouth.hang_up())

    def end(self) -> None:
        self._mouth = None

    def _on_loop(self, act: Callable[[Mouth], None]) -> None:
        try:
            on_loop = asyncio.get_running_loop() is self._loop
        except RuntimeError:
            on_loop = False
        if self._mouth and on_loop:
            act(self._mouth)
        elif self._mouth:
            self._loop.call_soon_threadsafe(self._on_loop, act)


class AgentSession:
    def __init__(
        self,
        persona: PreparedAgent,
        llm: Llm | None,
        brief: ResponseConfig,
        mouth: Mouth,
        tasks: Tasks,
    ) -> None:
        self._persona, self._agent, self._llm, self._tasks = persona, persona.agent, llm, tasks
        self._call, self._mouth = _Call(mouth), mouth
        self.brief = brief
        """For the replies that begin from now on."""
        self.history = History(llm.history_chars if llm else HISTORY_CHARS)
        self._answering: AgentTurn | None = None
        self._saying = Message(role="assistant", content="")
        self._cut_off = self._is_answer = False
        # What the caller has said: since this reply began, unanswered before it, and last answered.
        self._since: list[Message] = []
        self._asked: list[Message] = []
        self._last_asked: list[Message] = []
        self._resting: asyncio.Task[None] | None = None

    @property
    def can_answer(self) -> bool:
        return bool(self._llm or self._agent.respond)

    @property
    def works_ahead(self) -> bool:
        """An agent's own code may do anything, so it runs only for a turn that is certain."""
        return self._llm is not None and self._agent.respond is None

    def guessed_right(self, brief: ResponseConfig) -> bool:
        """Whether the answer last begun is to the conversation as it now stands."""
        begun, now = self._answering, (brief, self.history.messages())
        return begun is not None and (begun.brief, begun.history) == now

    def connected(self) -> None:
        """The caller can hear from now on."""
        if self._agent.greeting:
            self._call.say(self._agent.greeting)
        if self._agent.on_call:
            self._tasks.spawn(self._on_call())
        self.rest()

    def answer(self, brief: ResponseConfig, draft: str = "") -> AsyncGenerator[str, None]:
        """The answer to the history, and to `draft`, a turn that has not closed yet."""
        self._stop_resting()
        history = self.history.messages(then_user=draft)
        if self._cut_off and history and history[-1]["role"] == "assistant":
            history.pop()  # What cut it off had no words, so the question is answered afresh.
        turn = self._answering = AgentTurn(
            f"{_text(self._asked + self._since)} {draft}".strip() or _text(self._last_asked),
            history,
            self._call,
            self._llm,
            brief,
            self._persona.tools,
            keep=lambda messages: self.history.add_before(self._saying, messages),
            hand_over=self._mouth.hand_over,
            spawn=self._tasks.spawn,
        )
        return turn.by_agent(self._agent.respond) if self._agent.respond else turn.llm()

    def hear(self, role: Role, text: str) -> Message:
        message = self.history.add(role, text)
        if role == "user" and text:
            self.transcribed(message, text)
        self._cut_off &= role != "assistant"
        return message

    def transcribed(self, message: Message, text: str | None) -> None:
        """Fill in a turn that has held its place, unless the client has deleted it meanwhile."""
        if text and self.history.holds(message):
            message["content"] = text
            self._since = [*self._since, message][-MAX_UNANSWERED:]
        else:
            self.history.remove([message])

    def reply_started(self, answer: bool) -> Message:
        self._is_answer = answer
        self._asked, self._since = (self._asked + self._since)[-MAX_UNANSWERED:], []
        self._saying = self.history.add("assistant", "")
        if answer and self._answering:
            self._answering.confirmed.set()
        return self._saying

    def reply_ended(self, played_text: str, cut_off: bool) -> None:
        if self._is_answer and not (cut_off and not played_text):
            # Even if it failed or was silent, these words are dealt with, and no part of the next.
            self._last_asked, self._asked = self._asked, []
        self._cut_off = cut_off
        self._saying["content"] = played_text

    def rest(self) -> None:
        """Nobody is waiting: the time to forget old turns and to refill the model's cache."""
        self._stop_resting()
        self.history.trim()
        if self._llm:
            self._resting = self._tasks.spawn(self._prepare(self._llm))

    def close(self) -> None:
        self._call.end()

    def _stop_resting(self) -> None:
        if self._resting:
            self._resting.cancel()

    async def _prepare(self, llm: Llm) -> None:
        with contextlib.suppress(LlmError):  # The next answer will meet it too, and report it.
            await llm.prepare(prompt(self.brief.instructions, self.history.messages()))

    async def _on_call(self) -> None:
        assert self._agent.on_call
        try:
            await self._agent.on_call(self._call)
        except SystemExit as error:  # asyncio would let it stop the server, and every call.
            raise RuntimeError("on_call tried to exit") from error


def _text(messages: list[Message]) -> str:
    return " ".join(filter(None, (message["content"] for message in messages)))[-HISTORY_CHARS:]
