"""A conversation on any transport: frames and requests come in, frames and events go out.

The turn machine decides, and this module carries its decisions out.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from ..llm.protocol import Message, Role
from ..media.audio import HEAR_RATE, Samples
from ..stt.protocol import SttContext
from . import events
from .config import CallConfig, ResponseConfig
from .events import RequestError
from .models.shared import Models
from .prepared import PreparedAgent
from .recognition import Recognition
from .replies.apology import Apologies
from .replies.reply import MAX_TEXT_CHARS, Reply, TurnTimes
from .replies.speculation import Speculation
from .session import AgentSession
from .turns import decisions, thresholds
from .turns.machine import TurnMachine
from .turns.meaning import Interpretation

MAX_QUEUED_REPLIES = 64
APPEND_TIMEOUT_S = 5.0  # Appended text that stops coming is flushed.
JUST_NOW_S = 0.3
LAST_WORD_FRAMES = 20  # Before hanging up: the caller's jitter buffer still holds the goodbye.

Adjust = Callable[[ResponseConfig], ResponseConfig]


class Conversation:
    def __init__(
        self, models: Models, agent: PreparedAgent, config: CallConfig, emit: events.Emit
    ) -> None:
        self.config, self._emit = config, emit
        self._machine = TurnMachine(transcribes=models.stt is not None)
        self._recognition = Recognition(models, emit, self)
        self._agent = AgentSession(agent, models.llm, self, emit)
        self._apologies = Apologies(agent.agent.apology, models.voices, emit)
        self.history, self._tasks = self._agent.history, self._agent.tasks
        self._on_audio: Callable[[Samples], None] | None = None
        self._requested: Adjust | None = None  # Set while a requested answer waits to start.
        self._closed_turns: dict[int, Message] = {}
        self._reply: Reply | None = None
        self._speculation = Speculation(lambda text: self._begin_answer(self.config.response, text))
        self._appending: tuple[Reply, asyncio.TimerHandle] | None = None
        self._fade_out: Samples | None = None
        self._times = TurnTimes(0, 0, 0)
        self._hang_up_in: int | None = None
        self.configure(config)

    def start(self) -> None:
        """Start the agent, once the caller can hear it."""
        self._agent.start()
        self._agent.prepare_next_turn(self.config.response.instructions)

    def configure(self, config: CallConfig) -> None:
        """Change the settings, for the replies that begin from now on."""
        before, self.config = self.config, config
        if config.response.instructions != before.response.instructions:
            self._agent.prepare_next_turn(config.response.instructions)
        self._machine.interruptible = config.interruptible
        self._machine.auto_answer = config.auto_answer
        self._machine.endpointer.patience = config.patience
        self._apply(self._machine.set_push_to_talk(config.push_to_talk))
        self._recognition.ignore_other_voices(not config.push_to_talk)

    def hear(self, frame: Samples) -> None:
        """Take the caller's next 20 ms. Silence must come too, since these frames are the clock."""
        self._score_pending()
        # A client's events must not overtake the audio that it sent on the same socket.
        if not self._recognition.add_frame(frame) or self._on_audio:
            self._score_pending()

    def next_frame(self) -> Samples | None:
        """Return the agent's next 20 ms, or None for silence."""
        self._score_pending()  # First, so that batching the VAD never delays a barge-in.
        frame, self._fade_out = self._fade_out, None
        if frame is None and (reply := self._reply):
            frame, moved_on = reply.read()
            if frame is not None and self._on_audio:
                self._on_audio(frame)
            if moved_on:
                self._machine.reply_played(reply.ending)
            if reply.done:
                self._end_reply("completed")
                self._agent.prepare_next_turn(self.config.response.instructions)
                self._apply(self._machine.reply_finished())
        if self._hang_up_in and not self._machine.busy:
            self._hang_up_in -= 1
            if not self._hang_up_in:
                self._emit(events.HungUp())
        self._recognition.echo.played(frame)
        return frame

    def leave_playout_to_client(self, on_audio: Callable[[Samples], None]) -> None:
        """Pass each frame of a reply to `on_audio`, before the reply's end is reported."""
        self._on_audio, self._machine.after_cut = on_audio, thresholds.CLIENT_TRUNCATE_WAIT

    @property
    def awaits_transcript(self) -> bool:
        return bool(self._closed_turns)

    @property
    def has_spare_frame(self) -> bool:
        """Whether `next_frame` may be called ahead of its time, for a client that buffers."""
        return bool(self._reply and self._reply.has_spare_frame)

    @property
    def has_input(self) -> bool:
        return self._machine.has_input

    @property
    def has_more_to_do(self) -> bool:
        """Whether speech or a hang-up waits for the present reply to end."""
        return bool(self._machine.queue_length) or self._hang_up_in is not None

    def say(self, text: str, interruptible: bool = True) -> None:
        """Speak `text` as it stands, after what is queued."""
        self._queue_reply(text, interruptible).finish_text()

    def append(self, text: str, interruptible: bool = True) -> None:
        """Speak text that goes on until `flush`. After an interruption, the rest is dropped."""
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
        if role == "user":
            self._apologies.typed(text)
        return self._agent.add_message(role, text)

    def add_typed_turn(self, text: str) -> None:
        """Add a message that the caller typed, and report it to all who follow the call."""
        self._emit(events.TurnTyped(self.add_message("user", text)))

    def answer(self, adjust: Adjust = lambda config: config) -> None:
        """Answer after what is queued. `adjust` changes the settings for this answer alone."""
        if not self._agent.can_answer:
            raise RequestError("no_agent", "This server runs with --agent none: use speech.say.")
        now = time.monotonic()
        if now - self._times.transcribed > JUST_NOW_S:  # Else it is for a push-to-talk turn.
            self._times = TurnTimes(now, now, now)
        self._requested = adjust
        self._apply(self._machine.request_answer(self._agent.has_new_words))

    def cancel(self) -> bool:
        """Stop speaking and drop what is queued. Return False if there was nothing to stop."""
        was_busy = self._machine.busy
        self._apply(self._machine.cancel())
        self.flush()
        self._drop_request()
        return was_busy

    def stop_reply(self) -> None:
        """Stop the reply that is playing, and keep the queue."""
        self._end_reply("client_cancelled")
        self._apply(self._machine.reply_finished())

    def hang_up(self) -> None:
        """End the call after what is being said. From now on the caller is not heard."""
        if self._hang_up_in is None:
            self._hang_up_in = LAST_WORD_FRAMES

    def clear_input(self) -> None:
        """Forget what the caller is saying. Under push-to-talk on a track, this is the press."""
        self._apply(self._machine.press(holds_floor=self._on_audio is None))

    def commit_input(self, is_complete: bool) -> None:
        """End the caller's turn. Unless its audio `is_complete`, some is still on its way."""
        self._apply(self._machine.release(is_complete))

    def stt_context(self) -> SttContext:
        said = self._agent.last_words(self._reply.played_text if self._reply else None)
        prompt = self.config.transcription_prompt
        return SttContext(vocabulary=[prompt] if prompt else [], agent_text=said)

    def on_draft(self, turn: int, result: Interpretation) -> None:
        self._apply(self._machine.transcribed(turn, result))

    def on_stable_partial(self, turn: int, result: Interpretation) -> None:
        self._apply(self._machine.partly_transcribed(turn, result))

    async def close(self) -> None:
        self._agent.handle.end()
        self._requested = None
        self.cancel()
        await asyncio.gather(self._tasks.close(), self._recognition.close())

    def _score_pending(self) -> None:
        if (frame := self._recognition.unscored) is not None:
            if not self._machine.has_input:
                self._recognition.level.expect_new_sound(is_callers_turn=not self._machine.busy)
            probability = self._recognition.score(frame, self._machine.needed_from)
            self._apply(self._machine.hear(probability if self._hang_up_in is None else 0))
            self._recognition.stream(self._machine.voiced_turn, self._machine.needed_from)
            self._recognition.follow_speech(self._machine.has_floor, probability)
            if self._machine.has_floor and probability >= thresholds.VOICED:
                self._agent.expect_turn()

    def _apply(self, decided: list[decisions.Decision]) -> None:
        recognition = self._recognition
        if not self._machine.has_floor:
            recognition.hide_partials()
        for decision in decided:
            match decision:
                case decisions.Hold(yielding) if self._reply:
                    self._reply.hold(yielding, self.config.ducks, recognition.sound_began_at())
                case decisions.Transcribe():
                    self._tasks.keep(recognition.transcribe(decision))
                case decisions.Discard(turn):
                    recognition.discard(turn)
                    self._speculation.discard()
                case decisions.Prepare(text) if self._agent.speculates:
                    self._speculation.answer(text)
                case decisions.Withdraw():
                    self._speculation.discard()
                case decisions.OpenTurn(turn, start):
                    self._speculation.start_turn()
                    self._apologies.turn_opened(start + thresholds.PRE_ROLL, self._reply)
                    is_cut = any(isinstance(other, decisions.Cancel) for other in decided)
                    under_reply = self._reply is not None and not is_cut
                    self._emit(events.TurnStarted(turn, start * 1000 // HEAR_RATE, under_reply))
                case decisions.CloseTurn(turn, voice_end):
                    now = time.monotonic()
                    self._times = TurnTimes(recognition.speech_ended_at(voice_end), now, now)
                    message = self._closed_turns[turn] = self._agent.add_message("user", "")
                    self._emit(events.TurnEnded(turn, voice_end * 1000 // HEAR_RATE, message))
                case decisions.Accept(turn, text):
                    self._times = replace(self._times, transcribed=time.monotonic())
                    self._agent.transcribed(self._closed_turns.pop(turn), text)
                    recognition.accept(turn, text)
                    self._apologize(self._apologies.for_transcript(text, self.config.response))
                case decisions.Apologize():
                    self._speculation.discard()
                    self._drop_request()
                    self._apologize(self._apologies.for_lost_turn(self.config.response))
                case decisions.StartAnswer():
                    self._start_answer()
                case decisions.StartSpeech(reply):
                    self._speculation.discard()
                    self._tasks.keep(reply.begin())
                    self._reply = reply
                    reply.announce(self._agent.reply_started(reply))
                case decisions.Cancel(reason, dropped):
                    self._end_reply(reason)
                    self._speculation.discard()
                    for reply in dropped:
                        reply.end(reason)
                case decisions.Abandon() if self._reply:
                    self._reply.fail("reply_timeout", "The reply stalled and was given up.")
                    self._end_reply("failed")

    def _queue_reply(self, text: str, interruptible: bool) -> Reply:
        _check_length(len(text))
        if self._machine.queue_length >= MAX_QUEUED_REPLIES:
            raise RequestError("queue_full", f"{MAX_QUEUED_REPLIES} texts are already waiting.")
        reply = Reply(replace(self.config.response, spoken=True), self._emit)
        reply.write(text)
        self._apply(self._machine.queue_speech(reply, interruptible))
        return reply

    def _begin_answer(self, config: ResponseConfig, draft: str = "") -> Reply:
        reply = Reply(config, self._emit)
        self._tasks.keep(reply.begin(self._agent.answer(config, draft)))
        return reply

    def _start_answer(self) -> None:
        config = self.config.response
        if self._requested:
            config, self._requested = self._requested(config), None
        begun = self._speculation.take(self._agent.is_answer_current(config))
        self._reply = begun or self._begin_answer(config)
        self._reply.announce(self._agent.reply_started(self._reply), self._times)

    def _end_reply(self, outcome: events.Outcome) -> None:
        if reply := self._reply:
            self._reply = None
            fade_out = reply.end(outcome, self._agent.usage if reply.is_answer else None)
            if outcome != "completed" and fade_out is not None:
                self._fade_out = fade_out
            self._agent.reply_ended(reply, cut_off=outcome == "turn_detected")
            self._apologize(self._apologies.after(reply, outcome, self._machine.now))

    def _apologize(self, apology: Reply | None) -> None:
        if apology and self._hang_up_in is None:
            self._apply(self._machine.queue_speech(apology, self._apologies.are_interruptible))

    def _drop_request(self) -> None:
        if dropped := self._requested:
            self._requested = None
            self._emit(events.AnswerDropped(dropped(self.config.response)))


def _check_length(chars: int) -> None:
    if chars > MAX_TEXT_CHARS:
        raise RequestError("text_too_long", f"A text may have {MAX_TEXT_CHARS} characters at most.")
