"""A conversation on any transport: frames and requests in, frames and events out.

The turn machine decides; this carries its decisions out.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from ..llm.protocol import Message, Role, ToolCall
from ..media.audio import HEAR_RATE, Samples
from ..runtime.tasks import Tasks
from . import events
from .config import ResponseConfig
from .events import RequestError
from .models import Models
from .recognition import Recognition
from .reply import MAX_TEXT_CHARS, Reply
from .session import AgentSession, PreparedAgent
from .settings import BargeIn
from .turns import decisions, thresholds
from .turns.machine import TurnMachine
from .turns.meaning import Reading

MAX_QUEUED_REPLIES = 64
APPEND_TIMEOUT_S = 5.0  # Appended text that stops coming is flushed.
JUST_NOW_S = 0.3
LAST_WORD_FRAMES = 20  # Before hanging up: the caller's jitter buffer still holds the goodbye.


class Conversation:
    def __init__(
        self, models: Models, persona: PreparedAgent, barge_in: BargeIn, emit: events.Emit
    ) -> None:
        self._on_audio: Callable[[Samples], None] | None = None
        self._emit, self._duck = emit, barge_in == "duck"
        self._tasks = Tasks()
        self._machine = TurnMachine(transcribes=models.stt is not None)
        self._machine.interruptible = barge_in != "off"
        self._ears = Recognition(models, emit, self._transcribed)
        brief = ResponseConfig(models.speech_options, persona.agent.instructions)
        self.mind = AgentSession(persona, models.llm, brief, self, self._tasks)
        self._next_brief: ResponseConfig | None = None
        self._closed_turns: dict[int, Message] = {}
        self._reply: Reply | None = None
        self._ahead: Reply | None = None
        self._queue: deque[tuple[Reply, bool]] = deque()
        self._appending: tuple[Reply, asyncio.TimerHandle] | None = None
        self._fade_out: Samples | None = None
        self._marks = [0.0] * 3  # Of the next answer: see Reply.announce.
        self._hang_up_in: int | None = None

    def hear(self, frame: Samples) -> None:
        """The caller's next 20 ms. Silence must come too: these frames are the clock."""
        self._catch_up()
        # A client's events must not overtake the audio that it sent on the same socket.
        if not self._ears.take(frame) or self._on_audio:
            self._catch_up()

    def _catch_up(self) -> None:
        """A frame waits at most until the next is played, so the reply yields no later."""
        if (frame := self._ears.unscored) is not None:
            probability = self._ears.score(frame, self._machine.needed_from)
            self._apply(self._machine.hear(probability if self._hang_up_in is None else 0))

    def next_frame(self) -> Samples | None:
        """The agent's next 20 ms, or None for silence."""
        self._catch_up()
        frame, self._fade_out = self._fade_out, None
        if frame is None and (reply := self._reply):
            frame, moved_on = reply.read()
            if frame is not None and self._on_audio:
                self._on_audio(frame)
            if moved_on:
                self._machine.reply_played(reply.ending)
            if reply.done:
                self._end_reply("completed")
                self.mind.rest()
                self._apply(self._machine.reply_finished())
        if self._hang_up_in and not self._machine.busy:
            self._hang_up_in -= 1
            if not self._hang_up_in:
                self._emit(events.HungUp())
        self._ears.echo.played(frame)
        return frame

    def leave_playout_to_client(self, on_audio: Callable[[Samples], None]) -> None:
        """`on_audio` gets each frame of a reply, before the reply's end is told."""
        self._on_audio, self._machine.after_cut = on_audio, thresholds.CLIENTS_CUT

    @property
    def awaits_transcript(self) -> bool:
        return bool(self._closed_turns)

    @property
    def has_spare_frame(self) -> bool:
        """Whether `next_frame` may be called ahead of its time, for a client that buffers."""
        return bool(self._reply and self._reply.has_spare_frame)

    def say(self, text: str, interruptible: bool = True) -> None:
        """Speak `text` as it stands, after what is queued."""
        self._queue_reply(text, interruptible).finish_text()

    def append(self, text: str, interruptible: bool = True) -> None:
        """Like `say`, for text that goes on until `flush`.

        If the caller interrupts it, the rest of that text is dropped as it comes.
        """
        if self._appending:
            reply, timer = self._appending
            _check_length(len(reply.text) + len(text))
            timer.cancel()
            reply.write(text)
        else:
            reply = self._queue_reply(text, interruptible)
        self._appending = reply, asyncio.get_running_loop().call_later(APPEND_TIMEOUT_S, self.flush)

    def flush(self) -> None:
        if self._appending:
            (reply, timer), self._appending = self._appending, None
            timer.cancel()
            reply.finish_text()

    def add_message(self, role: Role, text: str) -> Message:
        _check_length(len(text))
        return self.mind.hear(role, text)

    def answer(self, brief: ResponseConfig | None = None) -> None:
        """Answer the conversation so far, after what is queued. `brief` is for this once."""
        if time.monotonic() - self._marks[2] > JUST_NOW_S:  # Else it is for a push-to-talk turn.
            self._marks = [time.monotonic()] * 3
        self._next_brief = brief
        self._apply(self._machine.request_answer())

    def cancel(self) -> bool:
        """Stop speaking and drop what is queued. False if there was nothing to stop."""
        was_busy, self._next_brief = self._machine.busy, None
        self._apply(self._machine.cancel())
        self.flush()
        return was_busy

    def stop_reply(self) -> None:
        """Only the one that is being said."""
        self._end_reply("client_cancelled")
        self._apply(self._machine.reply_finished())

    def hand_over(self, call: ToolCall) -> None:
        self._emit(events.ToolCalled(call))

    def hang_up(self) -> None:
        """After what is being said. From now on the caller is not heard."""
        if self._hang_up_in is None:
            self._hang_up_in = LAST_WORD_FRAMES

    def set_turn_taking(self, push_to_talk: bool, interruptible: bool, answers: bool) -> None:
        self._machine.interruptible, self._machine.answers = interruptible, answers
        self._apply(self._machine.set_push_to_talk(push_to_talk))

    @property
    def has_input(self) -> bool:
        return self._machine.has_input

    def clear_input(self) -> None:
        """Forget what the caller is saying. Under push-to-talk on a track, this is the press."""
        self._apply(self._machine.press(holds_floor=self._on_audio is None))

    def commit_input(self, is_complete: bool) -> None:
        """End the caller's turn. Unless its audio `is_complete`, some is still on its way."""
        self._apply(self._machine.release(is_complete))

    async def close(self) -> None:
        self.mind.close()
        self.cancel()
        await self._tasks.close()

    def _transcribed(self, turn: int, reading: Reading) -> None:
        self._apply(self._machine.transcribed(turn, reading))

    def _apply(self, decided: list[decisions.Decision]) -> None:
        for decision in decided:
            match decision:
                case decisions.Hold(yielding) if self._reply:
                    self._reply.hold(yielding, self._duck, self._ears.sound_began_at())
                case decisions.Transcribe():
                    just_played = self._reply.played_text if self._reply else ""
                    self._tasks.keep(self._ears.transcribe(decision, just_played))
                case decisions.Discard(turn):
                    self._ears.discard(turn)
                    self._drop_work_ahead()
                case decisions.Prepare(text) if self.mind.works_ahead:
                    self._drop_work_ahead()
                    self._ahead = self._begin_answer(self.mind.brief, text)
                case decisions.OpenTurn(turn, start):
                    is_cut = decisions.Cancel("turn_detected") in decided
                    under_reply = self._reply is not None and not is_cut
                    self._emit(events.TurnStarted(turn, start * 1000 // HEAR_RATE, under_reply))
                case decisions.CloseTurn(turn, voice_end):
                    now = time.monotonic()
                    self._marks = [self._ears.fell_silent_at(voice_end), now, now]
                    message = self._closed_turns[turn] = self.mind.hear("user", "")
                    self._emit(events.TurnEnded(turn, voice_end * 1000 // HEAR_RATE, message))
                case decisions.Accept(turn, text):
                    self._marks[2] = time.monotonic()
                    self.mind.transcribed(self._closed_turns.pop(turn), text)
                    self._ears.accept(turn, text)
                case decisions.Start(answer):
                    self._start_reply(answer)
                case decisions.Cancel(reason):
                    self._end_reply(reason)
                    self._drop_work_ahead()
                    self._drop_queue(reason)
                case decisions.Abandon() if self._reply:
                    self._reply.fail("reply_timeout", "The reply stalled and was given up.")
                    self._end_reply("failed")

    def _queue_reply(self, text: str, interruptible: bool) -> Reply:
        _check_length(len(text))
        if len(self._queue) >= MAX_QUEUED_REPLIES:
            raise RequestError("queue_full", f"{MAX_QUEUED_REPLIES} texts are already waiting.")
        self._queue.append(
            (reply := Reply(self.mind.brief.speech_options, self._emit), interruptible)
        )
        reply.write(text)
        self._apply(self._machine.queue_speech(interruptible))
        return reply

    def _begin_answer(self, brief: ResponseConfig, draft: str = "") -> Reply:
        reply = Reply(brief.speech_options, self._emit, brief.spoken)
        self._tasks.keep(reply.begin(self.mind.answer(brief, draft)))
        return reply

    def _drop_queue(self, reason: decisions.CancelReason) -> None:
        """The caller can't talk an uninterruptible text away, though the client can."""
        for _ in range(len(self._queue)):
            reply, interruptible = entry = self._queue.popleft()
            if interruptible or reason == "client_cancelled":
                reply.end(reason)
            else:
                self._queue.append(entry)

    def _drop_work_ahead(self) -> None:
        if self._ahead:
            self._ahead.end("turn_detected")
            self._ahead = None

    def _start_reply(self, answer: bool) -> None:
        brief = self._next_brief or self.mind.brief
        if answer and self._ahead and self.mind.guessed_right(brief):
            reply, self._ahead = self._ahead, None
        else:
            self._drop_work_ahead()
            reply = self._begin_answer(brief) if answer else self._queue.popleft()[0]
            if not answer:
                self._tasks.keep(reply.begin())
        self._reply, self._next_brief = reply, None if answer else self._next_brief
        reply.announce(self.mind.reply_started(answer), self._marks.copy() if answer else None)

    def _end_reply(self, outcome: events.Outcome) -> None:
        if reply := self._reply:
            self._reply = None
            fade_out = reply.end(outcome)
            if outcome != "completed" and fade_out is not None:
                self._fade_out = fade_out
            self.mind.reply_ended(reply.played_text, cut_off=outcome == "turn_detected")


def _check_length(chars: int) -> None:
    if chars > MAX_TEXT_CHARS:
        raise RequestError("text_too_long", f"A text may have {MAX_TEXT_CHARS} characters at most.")
