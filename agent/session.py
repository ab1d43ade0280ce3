"""The agent's side of one call: it starts answers, runs tools and records what was said."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Mapping
from typing import Protocol

from ..languages.known import language_of
from ..llm.prompt import prompt_prefix
from ..llm.protocol import Llm, LlmError, Message, Role, ToolCall, Usage
from ..runtime.tasks import Tasks
from . import events
from .call.handle import CallHandle
from .config import ResponseConfig
from .history import History, tool_use
from .models.shared import Models
from .prepared import PreparedAgent
from .replies.answer import AgentTurn, Answer
from .replies.reply import Reply
from .replies.unanswered import Unanswered, names_any
from .tools.client_calls import ClientCalls
from .tools.runner import ToolListener, ToolRunner
from .tools.tool import Tool

LAST_WORDS_CHARS = 2000


class SessionListener(ToolListener, Protocol):
    @property
    def has_more_to_do(self) -> bool:
        """Whether speech or a hang-up waits for the present reply to end."""
        ...

    def on_tools_ended(self) -> None: ...


class AgentSession:
    def __init__(
        self,
        agent: PreparedAgent,
        models: Models,
        call: CallHandle,
        listener: SessionListener,
        emit: events.Emit,
    ) -> None:
        self.agent, self.models = agent, models
        self._call, self._listener, self._emit, self.tasks = call, listener, emit, Tasks()
        self.history = call.messages = History(self._history_chars, agent.history)
        self.tools = ToolRunner(self.history, call, emit, listener)
        self.client_calls = ClientCalls(listener.on_late_result)
        self._answer: Answer | None = None
        self._answered: list[Message] = []  # The history that it was begun with.
        self._reply = Message(role="assistant", content="")
        self._cut_off = self._has_lost_words = False
        self._unanswered = Unanswered()
        self._last_speaker: str | None = None  # Whoever was answered last.
        self._prefill: asyncio.Task[None] | None = None

    @property
    def llm(self) -> Llm | None:
        return self.models.llm

    @property
    def can_answer(self) -> bool:
        return bool(self.llm or self.agent.agent.respond)

    @property
    def call_goes_on(self) -> bool:
        return self._listener.has_more_to_do

    @property
    def usage(self) -> Usage | None:
        """The tokens of the answer last begun."""
        return self._answer.usage if self._answer else None

    @property
    def was_cut_off(self) -> bool:
        """Whether the answer last begun has stopped at the model's limit."""
        return bool(self._answer and self._answer.was_cut_off)

    @property
    def has_put_answer_off(self) -> bool:
        """Whether the answer last begun says nothing, since it waits for a client's results."""
        return bool(self._answer and self._answer.is_put_off)

    @property
    def has_caller_spoken(self) -> bool:
        """Whether the caller has had a turn since the reply began, even if its words were lost."""
        return bool(self._unanswered.since_reply) or self._has_lost_words

    @property
    def has_new_words(self) -> bool:
        """Whether the caller, a tool or the client has added anything since the last reply."""
        roles = [message["role"] for message in self.history.messages()[-1:]]
        return bool(self._unanswered.since_reply) or roles in (["tool"], ["system"])

    def switch_to(self, agent: PreparedAgent, models: Models) -> None:
        self.agent, self.models = agent, models
        self.history.max_chars = self._history_chars

    def speculates_on(self, draft: str, speaker: str | None) -> bool:
        is_able = self.can_answer and self.agent.speculates and not self.tools.has_untold
        return is_able and self._is_addressed(speaker, draft)

    def answers(self, speaker: str | None) -> bool:
        """Tell whether this speaker gets an answer, whatever they say."""
        return self.can_answer and self._is_addressed(speaker, "")

    def ignores_turns(self) -> bool:
        """Drop the new turns if none of them is meant for the agent, and tell whether it did."""
        said = self._unanswered.by_speaker()
        if not said or self.tools.has_untold or any(self._is_addressed(*one) for one in said):
            return False
        self._unanswered.ignore()
        return True

    def answer(
        self, config: ResponseConfig, draft: str = "", speaker: str | None = None
    ) -> AsyncGenerator[str, None]:
        """Begin the answer to the history and to `draft`, a turn that has not closed yet."""
        respond, said = self.agent.agent.respond, self._unanswered.by_speaker(draft, speaker)
        if not (said or self.tools.has_untold) and self.client_calls.postpone_answer():
            return self._new_answer(config, []).put_off()
        for use in (untold := self.tools.take_untold()):
            if not (respond and said):  # A `Turn`'s history ends with its text.
                self.history.place_last(use)
        history = self.history.messages(draft, speaker)
        if self._cut_off and history and history[-1]["role"] == "assistant":
            history.pop()  # What cut it off had no words, so the question is answered afresh.
        answer = self._new_answer(config, history)
        said = [one for one in said if self._is_addressed(*one)] or said
        if not respond:
            return answer.by_llm(history)
        *earlier, last = said or ([(None, "")] if untold else self._unanswered.last_answered())
        turns = [(text, who, _up_to(text, history)) for who, text in earlier]
        turns.append((last[1], last[0], history))
        return answer.by_agent(respond, [AgentTurn(*one, self._call, answer) for one in turns])

    def speak_unprompted(self, config: ResponseConfig, note: str) -> AsyncGenerator[str, None]:
        """Begin a reply that answers nobody. Only this one reads the `note`."""
        history = [*self.history.messages(), Message(role="system", content=note)]
        (answer := self._new_answer(config, history)).confirm()
        return answer.by_llm(history)

    def speak_after_silence(self, config: ResponseConfig) -> AsyncGenerator[str, None]:
        if not (respond := self.agent.agent.respond):
            return self.speak_unprompted(config, language_of(config.instructions).notes.silence)
        (answer := self._new_answer(config, history := self.history.messages())).confirm()
        return answer.by_agent(respond, [AgentTurn("", None, history, self._call, answer)])

    def is_answer_current(self, config: ResponseConfig) -> bool:
        """Tell whether the answer last begun fits the conversation as it now stands."""
        if not self._answer or self.tools.has_untold:
            return False
        return (self._answer.config, self._answered) == (config, self.history.messages())

    def last_words(self, playing: str | None) -> str:
        """Return what the caller may be answering. `playing` is what a running reply has said."""
        # With no reply under way, a turn that got no answer yet is looked past.
        recent = self.history.messages()[-2 if playing is None else -1 :]
        said = [message["content"] for message in recent if message["role"] == "assistant"]
        return " ".join([*said, playing or ""]).strip()[-LAST_WORDS_CHARS:]

    def add_message(self, role: Role, text: str, speaker: str | None = None) -> Message:
        message = self.history.add(role, text, speaker)
        if role == "user" and text:
            self.transcribed(message, text)
        self._cut_off &= role != "assistant"
        return message

    def transcribed(self, message: Message, text: str | None) -> None:
        """Fill in the message of a closed turn, unless the client has deleted it meanwhile."""
        self._has_lost_words |= text is None
        if text and self.history.holds(message):
            self.history.set_text(message, text)
            self._unanswered.add(message)
        else:
            self.history.delete([message])

    def reply_started(self, reply: Reply) -> Message:
        if reply.apology_for:  # A model that read its own apologies would go on making them.
            return Message(role="assistant", content="")
        said = [who for who, text in self._unanswered.by_speaker() if self._is_addressed(who, text)]
        self._unanswered.reply_started()
        self._has_lost_words = False
        self._reply = self.history.add("assistant", "")
        if reply.is_answer and self._answer:
            self._last_speaker = said[-1] if said else self._last_speaker
            self._answer.confirm()
            if not self._answer.is_put_off:
                self.client_calls.clear()
        return self._reply

    def reply_ended(self, reply: Reply, outcome: events.Outcome) -> None:
        is_whole = outcome == "completed" and not reply.lost_to
        self.tools.reply_ended(has_told=is_whole or reply.has_got_past_tools)
        if reply.apology_for:
            return
        # A model that read its fillers after each result would say them there.
        text, cut_off = reply.played_without_fillers, outcome == "turn_detected"
        if reply.is_answer and not (cut_off and not text):
            # Even if it failed or was silent, these words are dealt with, and no part of the next.
            self._unanswered.answered()
        self._cut_off = cut_off
        self.history.set_text(self._reply, text)

    def prepare_next_turn(self, instructions: str) -> None:
        """Use a time when nobody waits to trim the history and to prefill the model's cache."""
        self._stop_prefill()
        self.history.trim()
        if self.llm:
            self._prefill = self.tasks.spawn(self._prepare(self.llm, instructions))

    def expect_turn(self) -> None:
        """Note that the caller is speaking, so that the model will soon be asked."""
        if self.llm:
            self.llm.keep_warm()

    def remember_at_most(self, chars: int) -> None:
        self.history.max_chars = min(self.history.max_chars, chars)

    async def hear_caller_out(self) -> bool:
        return await self._listener.hear_caller_out()

    async def own_tools(self) -> Mapping[str, Tool]:
        for server in self.agent.servers:
            await server.wait_for_tools()
        return self.agent.tools

    async def run_tools(
        self, calls: list[ToolCall], tools: Mapping[str, Tool], is_announced: bool
    ) -> list[Message] | None:
        self.history.add_before(self._reply, use := tool_use(calls))
        may_go_on = await self.tools.run(calls, use, tools, is_announced)
        self._listener.on_tools_ended()
        return use if may_go_on else None

    def skip_tools(self, calls: list[ToolCall]) -> None:
        self.history.add_before(self._reply, use := tool_use(calls))
        self.tools.skip(use)

    @property
    def _history_chars(self) -> int:
        return (self.llm or Llm).history_chars

    def _is_addressed(self, speaker: str | None, text: str) -> bool:
        """Whoever the agent has just asked a question need not name it to answer."""
        names = self.agent.agent.answers_to
        was_asked = self._reply["content"].endswith(("?", "？")) and self._last_speaker == speaker
        return not names or was_asked or names_any(text, names)

    def _new_answer(self, config: ResponseConfig, history: list[Message]) -> Answer:
        self._stop_prefill()
        self._answer, self._answered = Answer(self, config, self._emit), history
        return self._answer

    def _stop_prefill(self) -> None:
        if self._prefill:
            self._prefill.cancel()

    async def _prepare(self, llm: Llm, instructions: str) -> None:
        with contextlib.suppress(LlmError):  # The next answer will meet it too, and report it.
            await llm.prepare(prompt_prefix(instructions, self.history.messages()))


def _up_to(text: str, history: list[Message]) -> list[Message]:
    """Return the history as it stood after a speaker's `text`, before the next one spoke."""
    ends = (at + 1 for at, one in enumerate(history) if one["content"].endswith(text[-200:]))
    return history[: max(ends, default=len(history))]
