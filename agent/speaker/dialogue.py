"""Keeps track of what each side has said, and begins the answer that follows from it."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncGenerator, Callable

from ...languages.known import language_of
from ...llm.prompt import prompt_prefix
from ...llm.protocol import Llm, LlmError, Message, Role, Usage
from ...runtime.tasks import Tasks
from .. import events
from ..answers.answer import AgentTurn, Answer
from ..answers.client_calls import ClientCalls
from ..answers.tool_news import LateResult, ToolNews
from ..answers.tool_runner import ToolRunner
from ..call.agent_call import AgentCall
from ..config import ResponseConfig
from ..events import RequestError, check_length
from ..history import History
from ..models.shared import Models
from ..prepared import PreparedAgent
from .false_start import FalseStart, has_barely_begun
from .reply import Reply
from .spoken import SpokenText
from .unanswered import Unanswered, names_any

LAST_WORDS_CHARS = 2000
MAX_TYPED_CHARS, MIN_TYPED_CHARS = 200_000, 100  # In a call, and what a short message counts as.
MAX_SPOKEN = 128  # More replies than can play before a dead connection is noticed.


class Dialogue:
    def __init__(
        self,
        agent: PreparedAgent,
        models: Models,
        call: AgentCall,
        call_goes_on: Callable[[], bool],
        post: Callable[[ToolNews], None],
        emit: events.Emit,
    ) -> None:
        """`call_goes_on` tells whether speech or a hang-up waits for the present reply to end."""
        self.agent, self.models = agent, models
        self._call, self._call_goes_on, self._emit = call, call_goes_on, emit
        self.tasks, self.unanswered = Tasks(), Unanswered()
        self.history = call.messages = History(self._history_chars, agent.history)
        self.tools = ToolRunner(self.history, call, self.unanswered.hear_caller_out, post, emit)
        self.client_calls = ClientCalls(lambda: post(LateResult()))
        self._answer: Answer | None = None
        self._answered: list[Message] = []  # The history that it was begun with.
        self._reply = Message(role="assistant", content="")
        self._spoken = deque[tuple[Message, SpokenText]](maxlen=MAX_SPOKEN)
        self._cut_off, self._typed_chars = False, 0
        self._last_speaker: str | None = None  # Whoever was answered last.
        self._open_ended: Message | None = None  # The last turn, if only a silence ended it.
        self._false_start: FalseStart | None = None
        self._prefill: asyncio.Task[None] | None = None

    @property
    def can_answer(self) -> bool:
        return bool(self.models.llm or self.agent.spec.respond)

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
    def has_new_words(self) -> bool:
        """Whether the caller, a tool or the client has added anything since the last reply."""
        roles = [message["role"] for message in self.history.messages()[-1:]]
        return bool(self.unanswered.since_reply) or roles in (["tool"], ["system"])

    def use_agent(self, agent: PreparedAgent, models: Models) -> None:
        self.agent, self.models = agent, models
        self.tools.use_agent(agent, models)
        self.history.max_chars = self._history_chars

    def speculates_on(self, draft: str, speaker: str | None) -> bool:
        is_able = self.can_answer and self.agent.speculates and not self.tools.has_untold
        return is_able and self._is_addressed(speaker, draft)

    def answers(self, speaker: str | None) -> bool:
        """Tell whether this speaker gets an answer, whatever they say."""
        return self.can_answer and self._is_addressed(speaker, "")

    def ignores_turns(self) -> bool:
        """Drop the new turns if none of them is meant for the agent, and tell whether it did."""
        said = self.unanswered.by_speaker()
        if not said or self.tools.has_untold or any(self._is_addressed(*one) for one in said):
            return False
        self.unanswered.ignore()
        return True

    def answer(
        self, config: ResponseConfig, draft: str = "", speaker: str | None = None
    ) -> AsyncGenerator[str, None]:
        """Begin the answer to the history and to `draft`, a turn that has not closed yet."""
        respond, said = self.agent.spec.respond, self.unanswered.by_speaker(draft, speaker)
        if not (said or self.tools.has_untold) and self.client_calls.postpone_answer():
            return self._new_answer(config, []).put_off()
        for use in (untold := self.tools.take_untold()):
            if not (respond and said):  # A `Turn`'s history ends with its text.
                self.history.place_last(use)
        history = self._messages(draft, speaker)
        if self._cut_off and history and history[-1]["role"] == "assistant":
            history.pop()  # What cut it off had no words, so the question is answered afresh.
        answer = self._new_answer(config, history)
        said = [one for one in said if self._is_addressed(*one)] or said
        if not respond:
            return answer.by_llm(history)
        *earlier, last = said or ([(None, "")] if untold else self.unanswered.last_answered())
        turns = [(text, who, _up_to(text, history)) for who, text in earlier]
        turns.append((last[1], last[0], history))
        return answer.by_agent(respond, [AgentTurn(*one, self._call, answer) for one in turns])

    def speak_unprompted(self, config: ResponseConfig, note: str) -> AsyncGenerator[str, None]:
        """Begin a reply that answers nobody. Only this one reads the `note`."""
        history = [*self.history.messages(), Message(role="system", content=note)]
        answer = self._new_answer(config, history)
        answer.provisional.confirm()
        return answer.by_llm(history)

    def speak_after_silence(self, config: ResponseConfig) -> AsyncGenerator[str, None]:
        if not (respond := self.agent.spec.respond):
            return self.speak_unprompted(config, language_of(config.instructions).notes.silence)
        answer = self._new_answer(config, history := self.history.messages())
        answer.provisional.confirm()
        return answer.by_agent(respond, [AgentTurn("", None, history, self._call, answer)])

    def is_answer_current(self, config: ResponseConfig) -> bool:
        """Tell whether the answer last begun fits the conversation as it now stands."""
        if not self._answer or self.tools.has_untold:
            return False
        return (self._answer.config, self._answered) == (config, self.history.messages())

    def last_words(self, playing: str | None) -> str:
        """Return what the caller may be answering. `playing` is what a running reply has said."""
        # With no reply under way, a turn that got no answer yet is looked past.
        recent = self._messages()[-2 if playing is None else -1 :]
        said = [message["content"] for message in recent if message["role"] == "assistant"]
        return " ".join([*said, playing or ""]).strip()[-LAST_WORDS_CHARS:]

    def may_take_back(self, reply: Reply | None, speaker: str | None) -> bool:
        """Tell whether this speaker could still go on with the turn that the reply answers."""
        if not (reply and reply.is_answer and (question := self._open_ended)):
            return False
        is_theirs = question is self.unanswered.being_answered and question.get("name") == speaker
        return is_theirs and not self.tools.is_part_of_reply and has_barely_begun(reply)

    def suspect_false_start(self) -> None:
        """Note that a turn is about to cut off a reply that may be taken back."""
        assert self._open_ended
        self._false_start = FalseStart(self._open_ended, self._reply, self.tools.messages_of_reply)

    def admit_typed(self, role: Role, text: str) -> None:
        """Count a client's message, before it is added. Raises RequestError."""
        check_length(len(text))
        chars = self._typed_chars + max(len(text), MIN_TYPED_CHARS) * (role == "user")
        # A locked agent's client must not push the past out of the history and the transcript.
        if role == "user" and chars > MAX_TYPED_CHARS and self.agent.is_locked:
            raise RequestError("text_too_long", "This call takes no more typed text.")
        self._typed_chars = chars
        if role == "user" and text:
            self.tools.caller_spoke()

    def add_message(self, role: Role, text: str, speaker: str | None = None) -> Message:
        message = self.history.add(role, text, speaker)
        if role == "user" and text:
            self._fill_in(message, text)
        self._cut_off &= role != "assistant"
        return message

    def transcribed(self, turn: events.TurnEnded, text: str | None) -> None:
        """Take a closed turn's words. If it cut off a false start, it joins the turn before."""
        if (earlier := self._settle_false_start(text)) and text:
            self._emit(events.TurnJoined(turn.turn, earlier))
        self.unanswered.has_lost_words |= text is None
        self._fill_in(turn.message, text)
        if text:
            self._open_ended = None if turn.end.by == "commit" else turn.message

    def reply_started(self, reply: Reply) -> Message:
        self._settle_false_start(None)  # This reply comes between the two parts.
        if reply.apology_for:  # A model that read its own apologies would go on making them.
            return Message(role="assistant", content="")
        said = [who for who, text in self.unanswered.by_speaker() if self._is_addressed(who, text)]
        self.unanswered.reply_started()
        self._reply = self.history.add("assistant", "")
        self.tools.reply_started(reply, self._reply)
        if reply.is_answer and self._answer:
            self._last_speaker = said[-1] if said else self._last_speaker
            self._answer.provisional.confirm()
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
        if reply.is_answer and not (cut_off and not text) and not self._false_start:
            # Even if it failed or was silent, these words are dealt with, and no part of the next.
            self.unanswered.answered()
        self._cut_off = cut_off
        self.history.set_text(self._reply, text)
        if reply.spoken.marks:
            self._spoken.append((self._reply, reply.spoken))

    def prepare_next_turn(self, instructions: str) -> None:
        """Use a time when nobody waits to trim the history and to prefill the model's cache."""
        self._stop_prefill()
        self.history.trim()
        if self.models.llm:
            self._prefill = self.tasks.spawn(self._prepare(self.models.llm, instructions))

    def expect_turn(self) -> None:
        """Note that the caller is speaking, so that the model will soon be asked."""
        if self.models.llm:
            self.models.llm.keep_warm()

    def forget_unheard(self, since: float) -> None:
        """Cut each reply back to the words that had begun before this monotonic time."""
        while self._spoken:
            message, spoken = self._spoken.popleft()
            heard_ms = max(0, since - spoken.audible_at) * 1000
            if spoken.marks[-1][0] >= heard_ms:
                # A client may have cut it shorter already.
                text = min(spoken.begun_by(heard_ms), message["content"], key=len)
                self.history.set_text(message, text)
                self._emit(events.ReplyUnheard(message, heard_ms))

    @property
    def _history_chars(self) -> int:
        return (self.models.llm or Llm).history_chars

    def _messages(self, draft: str = "", speaker: str | None = None) -> list[Message]:
        """Return the history as it will be if the caller is going on after a false start."""
        left_out = self._false_start.messages if self._false_start else ()
        return self.history.messages(draft, speaker, without=left_out)

    def _fill_in(self, message: Message, text: str | None) -> None:
        """Give a user's message its text, unless the client has deleted it meanwhile."""
        if text and self.history.holds(message):
            self.history.set_text(message, text)
            self.unanswered.add(message)
        else:
            self.history.delete([message])

    def _settle_false_start(self, text: str | None) -> Message | None:
        """Keep or withdraw the answer that `text` cut off. Return its question if that is open."""
        start, self._false_start = self._false_start, None
        if not start:
            return None
        if start.stands_after(text):
            self.unanswered.answered()
            return None
        was_heard = bool(start.answer["content"])
        self.history.delete(start.messages)
        if was_heard:
            self._emit(events.ReplyWithdrawn(start.answer))
        return start.question

    def _is_addressed(self, speaker: str | None, text: str) -> bool:
        """Whoever the agent has just asked a question need not name it to answer."""
        names = self.agent.spec.answers_to
        was_asked = self._reply["content"].endswith(("?", "？")) and self._last_speaker == speaker
        return not names or was_asked or names_any(text, names)

    def _new_answer(self, config: ResponseConfig, history: list[Message]) -> Answer:
        self._stop_prefill()
        parts = self.models.llm, self.tools, self.history, self._call_goes_on
        self._answer, self._answered = Answer(config, *parts, self._emit), history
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
