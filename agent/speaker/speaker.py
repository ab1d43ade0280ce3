"""The agent's side of a call: it has one reply at a time written, spoken and played."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ...media.audio import Samples
from ...runtime.token_bucket import TokenBucket
from .. import events
from ..answers.tool_news import ToolNews
from ..call.agent_call import AgentCall
from ..config import ResponseConfig
from ..events import RequestError, check_length
from ..models.shared import Models
from ..prepared import PreparedAgent
from ..turns import decisions
from . import requests
from .apology import Apologies
from .backlog import Backlog, Writer
from .dialogue import Dialogue
from .reply import Reply, TurnTimes
from .speculation import Speculation
from .wait_notice import WaitNotice

APPEND_TIMEOUT_S = 5.0  # Appended text that stops coming is flushed.
JUST_NOW_S = 0.3
SLOW_TOOL_S = 0.2  # Text that has waited this long for a tool is spoken before the tool's answer.

Adjust = Callable[[ResponseConfig], ResponseConfig]


class Speaker:
    """It posts its requests for the floor, and starts or ends a reply when that is decided."""

    def __init__(
        self,
        agent: PreparedAgent,
        models: Models,
        call: AgentCall,
        config: ResponseConfig,
        post: Callable[[requests.FloorRequest | ToolNews], None],
        emit: events.Emit,
        rate: TokenBucket | None,
    ) -> None:
        self.config, self._post, self._emit, self._rate = config, post, emit, rate
        self.backlog, self.speculation = Backlog(), Speculation()
        self.dialogue = Dialogue(agent, models, call, self.backlog.has_more, post, emit)
        self.apologies = Apologies(models.voices, emit)
        self.notice = WaitNotice(self.dialogue.tasks, emit)
        self.reply: Reply | None = None
        self.times = TurnTimes(0, 0, 0)
        self.on_audio: Callable[[Samples], None] | None = None
        """If it is set, it gets each frame, before the end of the frame's reply is reported."""
        self._requested: Adjust | None = None  # Set while a requested answer waits to start.
        self._put_off: Adjust | None = None  # That of a request that waits for a client's tools.
        self._must_answer = False  # The next answer is owed whoever has spoken.
        self._appending: tuple[Reply, asyncio.TimerHandle] | None = None
        self._fade_out: Samples | None = None

    @property
    def has_spare_frame(self) -> bool:
        """Whether `next_frame` may be called ahead of its time, for a client that buffers."""
        source = self.notice if self.notice.is_playing else self.reply
        return bool(source and source.has_spare_frame)

    def use_agent(self, agent: PreparedAgent, models: Models) -> None:
        self.dialogue.use_agent(agent, models)
        self.apologies.wording, self.notice.wording = agent.spec.apology, agent.spec.wait_notice

    def last_words(self) -> str:
        """Return what the caller may be answering."""
        return self.dialogue.last_words(self.reply.played_text if self.reply else None)

    def say(self, text: str, interruptible: bool = True, is_urgent: bool = False) -> Reply:
        """Speak `text` as it stands, after what is queued."""
        (reply := self._queue_text(text, interruptible, is_urgent)).finish_text()
        return reply

    def say_during_tool(self, text: str) -> None:
        """Do the same, but if the tool that is awaited proves slow, speak while it runs."""

        def ask(waiting: Reply | None, queued: Reply) -> None:
            if waiting and self.dialogue.tools.is_awaited:
                self._post(requests.SpeakWithin(waiting, queued))

        asyncio.get_running_loop().call_later(SLOW_TOOL_S, ask, self.reply, self.say(text))

    def speak_within(self, waiting: Reply, withdrawn: Reply) -> None:
        del self.backlog.replies[withdrawn]
        waiting.write_filler(withdrawn.text)

    def generate(self, writer: Writer) -> None:
        """Queue a reply whose text is written only when its turn has come."""
        self.backlog.check_room()
        self._queue(requests.QueueSpeech(Reply(self.config, self._emit)), writer)

    def append(self, text: str, interruptible: bool = True) -> None:
        """Speak text that goes on until `flush`. After an interruption, the rest is dropped."""
        if self._appending:
            reply, timer = self._appending
            check_length(len(reply.text) + len(text))
            timer.cancel()
            reply.write(text)
        else:
            reply = self._queue_text(text, interruptible)
        self._appending = reply, asyncio.get_running_loop().call_later(APPEND_TIMEOUT_S, self.flush)

    def flush(self) -> None:
        if self._appending:
            (reply, timer), self._appending = self._appending, None
            timer.cancel()
            reply.finish_text()

    def request_answer(self, adjust: Adjust) -> None:
        """Answer after what is queued. `adjust` changes the settings for this answer alone."""
        if not self.dialogue.can_answer:
            raise RequestError("no_agent", "This server runs with --agent none: use speech.say.")
        self._requested = adjust
        self._owe_answer(self.dialogue.has_new_words)

    def go_on(self) -> None:
        """Answer though nobody has asked, since a tool has brought news."""
        self._owe_answer(has_new_words=True)

    def apologize(self, apology: Reply | None) -> None:
        if apology and not self.backlog.is_hanging_up:
            can_be_cut = self.apologies.are_interruptible
            self._queue(requests.QueueSpeech(apology, can_be_cut, is_urgent=True))

    def stop_reply(self) -> None:
        """Stop the reply that is playing, and keep the queue."""
        self.notice.restart()
        self._end_reply("client_cancelled")
        self._post(requests.Finished())

    def close(self) -> None:
        self._requested = None
        self.backlog.close()

    def prepare_answer(self, draft: str, participant: str | None) -> None:
        """Begin the answer to a turn that has not closed yet, if the agent allows that."""
        if self.dialogue.speculates_on(draft, participant) and self.speculation.wants(draft):
            writer = partial(self.dialogue.answer, draft=draft, speaker=participant)
            self.speculation.keep(self._begin_answer(writer, self.config), draft)

    def start_answer(self) -> bool:
        """Start the answer that is owed. Return False if no turn was meant for the agent."""
        dialogue = self.dialogue
        must_answer, self._must_answer = self._must_answer, False
        if not must_answer and dialogue.ignores_turns():
            self.speculation.discard()
            return False
        adjust, self._requested = self._requested or (must_answer and self._put_off), None
        config = adjust(self.config) if adjust else self.config
        begun = self.speculation.take(dialogue.is_answer_current(config))
        self.reply = begun or self._begin_answer(dialogue.answer, config)
        self._put_off = adjust if adjust and dialogue.has_put_answer_off else None
        self.reply.announce(dialogue.reply_started(self.reply), self.times)
        return True

    def carry_out(self, decision: decisions.Decision) -> None:
        match decision:
            case decisions.Withdraw():
                self.speculation.discard()
            case decisions.Apologize():
                self.speculation.discard()
                self._drop_request()
                self.apologize(self.apologies.for_lost_turn(self.config))
            case decisions.StartSpeech(reply):
                self.speculation.discard()
                self._begin(reply, self.backlog.replies.pop(reply))
                self.reply = reply
                reply.announce(self.dialogue.reply_started(reply))
            case decisions.Cancel(reason, dropped):
                self._cancel(reason, dropped)
            case decisions.Abandon() if self.reply:
                self.reply.fail("reply_timeout", "The reply stalled and was given up.")
                self._end_reply("failed")

    def next_frame(self, gives_way: bool) -> Samples | None:
        """Return the next frame, or None for silence. A wait notice ends if it `gives_way`."""
        frame, self._fade_out = self._fade_out, None
        if frame is None and gives_way:
            frame = self.notice.restart()
        if frame is None and (frame := self.notice.read()) is not None and self.on_audio:
            self.on_audio(frame)
        return self._read(self.reply) if frame is None and self.reply else frame

    def count_silence(self, owes_answer: bool, may_speak: bool, is_unsettled: bool) -> None:
        """Count a silent frame towards the wait notice.

        The call `owes_answer` to a turn whose words have not come, and `is_unsettled` while any
        sound may yet need one.
        """
        reply = self.reply
        is_waiting = reply.is_written if reply else owes_answer
        if is_waiting or is_unsettled:
            config = reply.config if reply else self.config
            if is_waiting and not reply and self._requested:
                config = self._requested(config)
            self.notice.count_silence(is_waiting and may_speak, config)
        else:
            self.notice.restart()

    def _read(self, reply: Reply) -> Samples | None:
        frame, moved_on = reply.read()
        if frame is not None and self.on_audio:
            self.on_audio(frame)
        if moved_on:
            self._post(requests.Played(reply.ending))
            self.notice.restart()
        elif self.dialogue.tools.is_awaited:
            self._post(requests.Waiting())
        if reply.done:
            self._end_reply("completed")
            self.dialogue.prepare_next_turn(self.config.instructions)
            self._post(requests.Finished())
        return frame

    def _queue_text(self, text: str, interruptible: bool, is_urgent: bool = False) -> Reply:
        check_length(len(text))
        self.backlog.check_room()
        reply = Reply(replace(self.config, spoken=True), self._emit)
        reply.write(text)
        self._queue(requests.QueueSpeech(reply, interruptible, is_urgent))
        return reply

    def _queue(self, request: requests.QueueSpeech, writer: Writer | None = None) -> None:
        self.backlog.replies[request.reply] = writer
        self._post(request)

    def _owe_answer(self, has_new_words: bool) -> None:
        now, self._must_answer = time.monotonic(), True
        if now - self.times.transcribed > JUST_NOW_S:  # Else it is for a push-to-talk turn.
            self.times = TurnTimes(now, now, now)
        self._post(requests.RequestAnswer(has_new_words))

    def _begin_answer(self, writer: Writer, config: ResponseConfig) -> Reply:
        self._begin(reply := Reply(config, self._emit), writer, is_answer=True)
        return reply

    def _begin(self, reply: Reply, writer: Writer | None, is_answer: bool = False) -> None:
        text = writer(reply.config) if writer else None
        self.dialogue.tasks.keep(reply.begin(text, is_answer, self._rate))

    def _cancel(self, reason: decisions.CancelReason, dropped: tuple[Reply, ...]) -> None:
        if is_by_client := reason == "client_cancelled":
            self.notice.restart()
            self.dialogue.client_calls.clear()
        self._end_reply(reason)
        self.speculation.discard()
        for reply in dropped:
            self.backlog.replies.pop(reply)
            reply.end(reason)
        if is_by_client:
            self.flush()
            self._drop_request()

    def _end_reply(self, outcome: events.Outcome) -> None:
        if reply := self.reply:
            self.reply = None
            reply.is_cut_off |= reply.is_written and self.dialogue.was_cut_off
            fade_out = reply.end(outcome, self.dialogue.usage if reply.is_written else None)
            if outcome != "completed" and fade_out is not None:
                self._fade_out = fade_out
            self.dialogue.reply_ended(reply, outcome)
            self.apologize(self.apologies.after(reply, outcome))

    def _drop_request(self) -> None:
        self._must_answer = False
        if dropped := self._requested:
            self._requested = None
            self._emit(events.AnswerDropped(dropped(self.config)))
