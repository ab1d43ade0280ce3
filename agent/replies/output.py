"""The agent's voice in one call: the reply that plays, those that wait, and the hang-up."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from functools import partial

from ...media.audio import Samples
from ...runtime.token_bucket import TokenBucket
from .. import events
from ..config import MAX_QUEUED_REPLIES, ResponseConfig
from ..events import RequestError, check_length
from ..session import AgentSession
from ..turns import decisions
from ..turns.machine import TurnMachine
from .apology import Apologies
from .reply import Reply, TurnTimes
from .speculation import Speculation
from .wait_notice import WaitNotice

APPEND_TIMEOUT_S = 5.0  # Appended text that stops coming is flushed.
JUST_NOW_S = 0.3
LAST_WORD_FRAMES = 20  # Before hanging up: the caller's jitter buffer still holds the goodbye.
SLOW_TOOL_S = 0.2  # Text that has waited this long for a tool is spoken before the tool's answer.

Adjust = Callable[[ResponseConfig], ResponseConfig]
Writer = Callable[[ResponseConfig], AsyncGenerator[str, None]]


class SpeechOutput:
    """Asks the turn machine for the floor, and carries out its decisions about replies."""

    def __init__(
        self,
        machine: TurnMachine,
        session: AgentSession,
        config: Callable[[], ResponseConfig],
        apply: Callable[[list[decisions.Decision]], None],
        emit: events.Emit,
        rate: TokenBucket | None,
    ) -> None:
        self._machine, self._session, self._rate = machine, session, rate
        self._config, self._apply, self._emit = config, apply, emit
        self.apologies = Apologies(session.agent.agent.apology, session.models.voices, emit)
        self.notice = WaitNotice(session.tasks, emit)
        self.speculation = Speculation(self._begin_ahead)
        self.reply: Reply | None = None
        self.times = TurnTimes(0, 0, 0)
        self.on_audio: Callable[[Samples], None] | None = None
        self._requested: Adjust | None = None  # Set while a requested answer waits to start.
        self._put_off: Adjust | None = None  # That of a request that waits for a client's tools.
        self._must_answer = False  # The next answer is owed whoever has spoken.
        self._writers: dict[Reply, Writer] = {}  # Of the queued replies that have no text yet.
        self._appending: tuple[Reply, asyncio.TimerHandle] | None = None
        self._fade_out: Samples | None = None
        self._hang_up_in: int | None = None

    @property
    def is_hanging_up(self) -> bool:
        return self._hang_up_in is not None

    @property
    def has_spare_frame(self) -> bool:
        """Whether `next_frame` may be called ahead of its time, for a client that buffers."""
        source = self.notice if self.notice.is_playing else self.reply
        return bool(source and source.has_spare_frame)

    def next_frame(self, awaits_words: bool = False) -> Samples | None:
        """Return the next frame. If the call `awaits_words`, the caller waits for a transcript."""
        frame, self._fade_out = self._fade_out, None
        if frame is None and self._machine.is_voiced:
            frame = self.notice.restart()
        if frame is None and (frame := self.notice.read()) is not None and self.on_audio:
            self.on_audio(frame)
        if frame is None and self.reply:
            frame = self._read(self.reply)
        if frame is None:
            self._count_silence(awaits_words)
        if self._hang_up_in and not self._machine.busy:
            self._hang_up_in -= 1
            if not self._hang_up_in:
                self._emit(events.HungUp())
        return frame

    def say(self, text: str, interruptible: bool = True, is_urgent: bool = False) -> Reply:
        """Speak `text` as it stands, after what is queued."""
        (reply := self._queue_text(text, interruptible, is_urgent)).finish_text()
        return reply

    def say_during_tool(self, text: str) -> None:
        """Do the same, but if the tool that is awaited proves slow, speak while it runs."""

        def speak_now(queued: Reply, waiting: Reply | None) -> None:
            is_waiting = self.reply is waiting and self._session.tools.is_awaited
            if is_waiting and self._machine.withdraw_speech(queued):
                self.fill(text)

        asyncio.get_running_loop().call_later(SLOW_TOOL_S, speak_now, self.say(text), self.reply)

    def fill(self, text: str) -> None:
        if self.reply:
            self.reply.write_filler(text)

    def generate(self, writer: Writer) -> None:
        """Queue a reply whose text is written only when its turn has come."""
        self._check_room()
        self._writers[reply := Reply(self._config(), self._emit)] = writer
        self._apply(self._machine.queue_speech(reply))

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

    def answer(self, adjust: Adjust = lambda config: config) -> None:
        """Answer after what is queued. `adjust` changes the settings for this answer alone."""
        if not self._session.can_answer:
            raise RequestError("no_agent", "This server runs with --agent none: use speech.say.")
        self._requested = adjust
        self._request_answer(self._session.has_new_words)

    def go_on(self) -> None:
        """Answer though nobody has asked, since a tool has brought news."""
        self._request_answer(has_new_words=True)

    def cancel(self) -> bool:
        """Stop speaking and drop what is queued. Return False if there was nothing to stop."""
        was_busy = self._machine.busy or self.notice.is_playing
        self.notice.restart()
        self._session.client_calls.clear()
        self._apply(self._machine.cancel())
        self.flush()
        self._drop_request()
        return was_busy

    def stop_reply(self) -> None:
        """Stop the reply that is playing, and keep the queue."""
        self.notice.restart()
        self._end_reply("client_cancelled")
        self._apply(self._machine.reply_finished())

    def hang_up(self) -> None:
        """End the call after what is being said. From now on the caller is not heard."""
        if self._hang_up_in is None:
            self._hang_up_in = LAST_WORD_FRAMES

    def close(self) -> None:
        self._requested, self._hang_up_in = None, 0
        self.cancel()

    def apologize(self, apology: Reply | None) -> None:
        if apology and not self.is_hanging_up:
            can_be_cut = self.apologies.are_interruptible
            self._apply(self._machine.queue_speech(apology, can_be_cut, is_urgent=True))

    def carry_out(self, decision: decisions.Decision) -> None:
        match decision:
            case decisions.Apologize():
                self.speculation.discard()
                self._drop_request()
                self.apologize(self.apologies.for_lost_turn(self._config()))
            case decisions.StartAnswer():
                self._start_answer()
            case decisions.StartSpeech(reply):
                self.speculation.discard()
                writer = self._writers.pop(reply, None)
                self._begin(reply, writer)
                self.reply = reply
                reply.announce(self._session.reply_started(reply))
            case decisions.Cancel(reason, dropped):
                self._end_reply(reason)
                self.speculation.discard()
                for reply in dropped:
                    self._writers.pop(reply, None)
                    reply.end(reason)
            case decisions.Abandon() if self.reply:
                self.reply.fail("reply_timeout", "The reply stalled and was given up.")
                self._end_reply("failed")

    def _read(self, reply: Reply) -> Samples | None:
        frame, moved_on = reply.read()
        if frame is not None and self.on_audio:
            self.on_audio(frame)
        if moved_on:
            self._machine.reply_played(reply.ending)
            self.notice.restart()
        elif self._session.tools.is_awaited:
            self._machine.reply_waits()
        if reply.done:
            self._end_reply("completed")
            self._session.prepare_next_turn(self._config().instructions)
            self._apply(self._machine.reply_finished())
        return frame

    def _count_silence(self, awaits_words: bool) -> None:
        reply, machine = self.reply, self._machine
        is_waiting = reply.is_written if reply else awaits_words
        if is_waiting or machine.has_unknown_words:
            config = reply.config if reply else self._config()
            if is_waiting and not reply and self._requested:
                config = self._requested(config)
            is_in_turn = machine.has_floor and machine.is_speaking
            self.notice.count_silence(is_waiting and not is_in_turn, config)
        else:
            self.notice.restart()

    def _check_room(self) -> None:
        if self._machine.queue_length >= MAX_QUEUED_REPLIES:
            raise RequestError("queue_full", f"{MAX_QUEUED_REPLIES} texts are already waiting.")

    def _queue_text(self, text: str, interruptible: bool, is_urgent: bool = False) -> Reply:
        check_length(len(text))
        self._check_room()
        reply = Reply(replace(self._config(), spoken=True), self._emit)
        reply.write(text)
        self._apply(self._machine.queue_speech(reply, interruptible, is_urgent))
        return reply

    def _request_answer(self, has_new_words: bool) -> None:
        now, self._must_answer = time.monotonic(), True
        if now - self.times.transcribed > JUST_NOW_S:  # Else it is for a push-to-talk turn.
            self.times = TurnTimes(now, now, now)
        self._apply(self._machine.request_answer(has_new_words))

    def _begin_ahead(self, draft: str, speaker: str | None) -> Reply:
        return self._begin_answer(partial(self._session.answer, draft=draft, speaker=speaker))

    def _begin_answer(self, writer: Writer, config: ResponseConfig | None = None) -> Reply:
        reply = Reply(config or self._config(), self._emit)
        self._begin(reply, writer, is_answer=True)
        return reply

    def _begin(self, reply: Reply, writer: Writer | None, is_answer: bool = False) -> None:
        text = writer(reply.config) if writer else None
        self._session.tasks.keep(reply.begin(text, is_answer, self._rate))

    def _start_answer(self) -> None:
        session, config = self._session, self._config()
        must_answer, self._must_answer = self._must_answer, False
        if not must_answer and session.ignores_turns():
            self.speculation.discard()
            return self._apply(self._machine.reply_finished())
        adjust, self._requested = self._requested or (must_answer and self._put_off), None
        config = adjust(config) if adjust else config
        begun = self.speculation.take(session.is_answer_current(config))
        self.reply = begun or self._begin_answer(session.answer, config)
        self._put_off = adjust if adjust and session.has_put_answer_off else None
        self.reply.announce(session.reply_started(self.reply), self.times)

    def _end_reply(self, outcome: events.Outcome) -> None:
        if reply := self.reply:
            self.reply = None
            reply.is_cut_off |= reply.is_written and self._session.was_cut_off
            fade_out = reply.end(outcome, self._session.usage if reply.is_written else None)
            if outcome != "completed" and fade_out is not None:
                self._fade_out = fade_out
            self._session.reply_ended(reply, outcome)
            self.apologize(self.apologies.after(reply, outcome, self._machine.now))

    def _drop_request(self) -> None:
        self._must_answer = False
        if dropped := self._requested:
            self._requested = None
            self._emit(events.AnswerDropped(dropped(self._config())))
