"""A conversation on any transport: frames and requests come in, frames and events go out.

The turn machine decides. This module carries out its decisions about the caller's speech, and
`SpeechOutput` those about replies.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..llm.protocol import Message, Role
from ..media.audio import FRAME_MS, HEAR_RATE, Samples
from ..media.mixer import mix
from ..runtime.token_bucket import TokenBucket
from ..stt.protocol import SttContext
from . import events
from .api import EndReason
from .call.controls import AgentControls
from .call.handle import CallHandle
from .call.hooks import Hooks
from .config import CallConfig
from .events import RequestError, check_length
from .models.resources import Resource, Resources
from .models.shared import Models
from .prepared import PreparedAgent
from .recognition import Recognition
from .replies.output import SpeechOutput
from .replies.reply import TurnTimes
from .session import AgentSession
from .tools.runner import AFTER_CALL_S
from .turns import decisions, thresholds
from .turns.machine import TurnMachine
from .turns.meaning import Interpretation
from .turns.speakers import SpeakerQueue

LAST_TRANSCRIPT_S = 2.0  # A caller who hangs up as they finish speaking is still transcribed.
MAX_TYPED_CHARS, MIN_TYPED_CHARS = 200_000, 100  # In a call, and what a short message counts as.


class Conversation:
    def __init__(
        self,
        models: Models,
        agent: PreparedAgent,
        config: CallConfig,
        call: CallHandle,
        resources: Resources,
        emit: events.Emit,
        reply_rate: TokenBucket | None = None,
    ) -> None:
        """`models` are the agent's own, and the server's where it has none. Each reply waits for
        a token of `reply_rate`."""
        self.config, self.call, self._observe = config, call, emit
        self._machine = TurnMachine(transcribes=models.stt is not None)
        self._machine.awaits_greeting = bool(agent.agent.greeting)
        self.recognition = Recognition(models, self.emit, self)
        self._speakers, self._controls = SpeakerQueue(models.vad), AgentControls(self)
        self.session = AgentSession(agent, models, call, self._controls, self.emit)
        self.history, self.hooks = self.session.history, Hooks(call, agent.agent)
        self.output = SpeechOutput(
            self._machine,
            self.session,
            lambda: self.config.response,
            self._apply,
            self.emit,
            reply_rate,
        )
        self._resources, self._held = resources, dict[int, Resource]()
        self._closed_turns: dict[int, Message] = {}
        self._all_transcribed = asyncio.Event()
        self.caller_is_heard = asyncio.Event()
        """This is set while the meaning of each of the caller's sounds is known."""
        self._idle_ms = self._typed_chars = 0
        self.use_agent(agent, models)
        self.configure(config)

    @property
    def agent(self) -> PreparedAgent:
        return self.session.agent

    @property
    def awaits_transcript(self) -> bool:
        return bool(self._closed_turns)

    @property
    def has_input(self) -> bool:
        return self._machine.has_input

    @property
    def is_button_down(self) -> bool:
        return self._machine.is_button_down

    @property
    def has_queued_speech(self) -> bool:
        return bool(self._machine.queue_length)

    @property
    def is_busy(self) -> bool:
        """Whether a reply is under way or waiting."""
        return self._machine.busy

    def start(self) -> None:
        """Start the agent, once the caller can hear it."""
        self.call.connect(self._controls)
        self._machine.awaits_greeting = False
        self._controls.start_agent()
        self.session.prepare_next_turn(self.config.response.instructions)

    def use_agent(self, agent: PreparedAgent, models: Models) -> None:
        self.session.switch_to(agent, models)
        self.hooks.follow(agent.agent)
        self.output.apologies.wording = agent.agent.apology
        self.output.notice.wording = agent.agent.wait_notice
        for resource in agent.resources:
            if id(resource) not in self._held:
                self._resources.hold(self._held.setdefault(id(resource), resource))

    def configure(self, config: CallConfig) -> None:
        """Change the settings, for the replies that begin from now on."""
        before, self.config = self.config, config
        if config.response.instructions != before.response.instructions:
            self.session.prepare_next_turn(config.response.instructions)
        self._machine.interruptible = config.interruptible
        self._machine.auto_answer = config.auto_answer
        self._machine.endpointer.patience = config.patience
        self._apply(self._machine.set_push_to_talk(config.push_to_talk))
        self.recognition.ignore_other_voices(not config.push_to_talk)

    def emit(self, event: events.Event) -> None:
        """Report an event to the transcript, to the agent and to the call's observers."""
        if public := self.call.record.follow(event):
            self.hooks.report(public)
        if isinstance(event, events.TurnStarted | events.TextReceived):
            self._controls.hand_offs = self._idle_ms = 0
        self._observe(event)

    def hear(self, frame: Samples) -> None:
        """Take the caller's next 20 ms. Silence must come too, since these frames are the clock."""
        self._score_pending()
        # A client's events must not overtake the audio that it sent on the same socket.
        if not self.recognition.add_frame(frame) or self.output.on_audio:
            self._score_pending()

    def hear_room(self, frames: Mapping[str, Samples]) -> None:
        """Take the next 20 ms of each speaker. Those who overlap are heard one after another."""
        self._score_pending()
        if self.config.push_to_talk:
            self._machine.has_waiting_speech = False
            self.recognition.set_speaker(None)
            return self.hear(mix(list(frames.values())))
        speakers = self._speakers
        speakers.add(frames, may_switch=not self._machine.has_input)
        self.recognition.set_speaker(speakers.current)
        # The wait for a transcript is counted in audio, which must not hurry it.
        for frame in speakers.take(may_hurry=lambda: not self._closed_turns):
            self._machine.has_waiting_speech = speakers.has_waiting_speech
            self.hear(frame)

    def next_frame(self) -> Samples | None:
        """Return the agent's next 20 ms, or None for silence."""
        self._score_pending()  # First, so that batching the VAD never delays a barge-in.
        frame = self.output.next_frame(self._awaits_words)
        (self._speakers if self._speakers.is_in_use else self.recognition.echo).played(frame)
        if self.config.idle_timeout_ms or self.agent.agent.on_idle:
            self._count_silence()
        return frame

    def leave_playout_to_client(self, on_audio: Callable[[Samples], None]) -> None:
        """Pass each frame of a reply to `on_audio`, before the reply's end is reported."""
        self.output.on_audio, self._machine.after_cut = on_audio, thresholds.CLIENT_TRUNCATE_WAIT
        self._machine.takes_buffers = True

    def add_message(self, role: Role, text: str) -> Message:
        check_length(len(text))
        if role == "user":
            self._count_typed(text)
        if role == "user" and text:
            self.output.apologies.typed(text)
            self.emit(events.TextReceived(text))
        return self.session.add_message(role, text)

    def add_typed_turn(self, text: str) -> None:
        """Add a message that the caller typed, and report it to all who follow the call."""
        self.emit(events.TurnTyped(self.add_message("user", text)))

    def receive_message(self, data: Any) -> None:
        """Pass a front end's own message to the agent. Raises RequestError."""
        self.hooks.check_room_for_message()
        self.emit(events.MessageReceived(data))

    def clear_input(self) -> None:
        """Forget what the caller is saying. Under push-to-talk on a track, this is the press."""
        self._apply(self._machine.press(holds_floor=self.output.on_audio is None))

    def commit_input(self, is_complete: bool) -> None:
        """End the caller's turn. Unless its audio `is_complete`, some is still on its way."""
        self._apply(self._machine.release(is_complete))

    def stt_context(self) -> SttContext:
        reply, prompt = self.output.reply, self.config.transcription_prompt
        said = self.session.last_words(reply.played_text if reply else None)
        vocabulary = [*self.agent.vocabulary, *([prompt] if prompt else [])]
        return SttContext(vocabulary=vocabulary, agent_text=said)

    def on_draft(self, turn: int, result: Interpretation) -> None:
        self._apply(self._machine.transcribed(turn, result))

    def on_stable_partial(self, turn: int, result: Interpretation) -> None:
        self._apply(self._machine.partly_transcribed(turn, result))

    async def close(self, reason: EndReason = "failed", is_recorded: bool = False) -> None:
        """Stop all that the call was doing, except for the tools that have begun."""
        self.call.end(reason)
        self.output.close()
        if (is_recorded or self.hooks.wants_end) and reason != "failed":
            await self._transcribe_last_turn()
        closing = self.session.tasks.close(), self.hooks.stop()
        await asyncio.gather(*closing, self.recognition.close())

    async def finish(self) -> None:
        """After `close`, give the running tools some time, and then run the agent's `on_end`."""
        await self.session.tools.wait(AFTER_CALL_S)
        await self.hooks.end()

    async def release(self) -> None:
        """After `finish`, wait for the last tool, and close what only this call has used."""
        await self.session.tools.wait(None)
        await self._resources.release(self._held.values())

    @property
    def _awaits_words(self) -> bool:
        """Whether somebody waits for a transcript, and then for its answer."""
        if not (self._closed_turns and self.session.answers(self.recognition.speaker)):
            return False
        return self.config.auto_answer or self._machine.busy

    def _count_typed(self, text: str) -> None:
        """Keep a locked agent's client from pushing the past out of the history and transcript."""
        chars = self._typed_chars + max(len(text), MIN_TYPED_CHARS)
        if chars > MAX_TYPED_CHARS and self.agent.is_locked:
            raise RequestError("text_too_long", "This call takes no more typed text.")
        self._typed_chars = chars

    async def _transcribe_last_turn(self) -> None:
        if self._machine.has_floor:
            self.commit_input(is_complete=True)
        if self._closed_turns:
            self._all_transcribed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._all_transcribed.wait(), LAST_TRANSCRIPT_S)

    def _count_silence(self) -> None:
        machine, agent = self._machine, self.agent.agent
        is_working = self.session.tools.is_running or self.output.is_hanging_up
        if machine.busy or machine.has_floor or self._closed_turns or is_working:
            self._idle_ms = 0
            return
        self._idle_ms += FRAME_MS
        now_ms = machine.now * 1000 // HEAR_RATE
        if agent.on_idle and self._idle_ms % (agent.idle_seconds * 1000) < FRAME_MS:
            self.emit(events.WentIdle(max(0, now_ms - self._idle_ms), now_ms, is_clients=False))
            self.hooks.report_idle()
        if (timeout_ms := self.config.idle_timeout_ms) and self._idle_ms % timeout_ms < FRAME_MS:
            self.emit(events.WentIdle(max(0, now_ms - timeout_ms), now_ms, is_clients=True))
            if self.config.auto_answer and self.session.can_answer:
                self.output.generate(self.session.speak_after_silence)

    def _score_pending(self) -> None:
        machine, recognition = self._machine, self.recognition
        if (frame := recognition.unscored) is not None:
            if not machine.has_input:
                recognition.level.expect_new_sound(is_callers_turn=not machine.busy)
            probability = recognition.score(frame, machine.needed_from)
            self._apply(machine.hear(0 if self.output.is_hanging_up else probability))
            recognition.stream(machine.voiced_turn, machine.needed_from)
            recognition.follow_speech(machine.has_floor, probability)
            if machine.has_floor and probability >= thresholds.VOICED:
                self.session.expect_turn()

    def _apply(self, decided: list[decisions.Decision]) -> None:
        recognition, output, speaker = self.recognition, self.output, self.recognition.speaker
        if not self._machine.has_floor:
            recognition.hide_partials()
        for decision in decided:
            match decision:
                case decisions.Hold(yielding) if output.reply:
                    output.reply.hold(yielding, self.config.ducks, recognition.sound_began_at())
                case decisions.Transcribe():
                    echo = self._speakers.echo or recognition.echo
                    self.session.tasks.keep(recognition.transcribe(decision, echo.may_echo))
                case decisions.Discard(turn):
                    recognition.discard(turn)
                    output.speculation.discard()
                case decisions.Prepare(text) if self.session.speculates_on(text, speaker):
                    output.speculation.answer(text, speaker)
                case decisions.Withdraw():
                    output.speculation.discard()
                case decisions.OpenTurn(turn, start):
                    is_cut = any(isinstance(other, decisions.Cancel) for other in decided)
                    self._open_turn(turn, start, is_cut)
                case decisions.CloseTurn(turn, voice_end):
                    self._close_turn(turn, voice_end)
                case decisions.Accept(turn, text):
                    self._accept(turn, text)
                case _:
                    output.carry_out(decision)
        heard = self.caller_is_heard
        (heard.clear if self._machine.has_unknown_words else heard.set)()

    def _open_turn(self, turn: int, start: int, is_cut: bool) -> None:
        output, voice_start = self.output, start + thresholds.PRE_ROLL
        output.speculation.start_turn()
        output.apologies.turn_opened(voice_start, output.reply)
        under_reply = output.reply is not None and not is_cut
        ago_ms = max(0, self._machine.now - voice_start) * 1000 // HEAR_RATE
        details = under_reply, self.recognition.speaker, ago_ms + self._speakers.behind_ms
        self.emit(events.TurnStarted(turn, start * 1000 // HEAR_RATE, *details))

    def _close_turn(self, turn: int, voice_end: int) -> None:
        now, ended_at = time.monotonic(), self.recognition.speech_ended_at(voice_end)
        self.output.times = TurnTimes(ended_at, now, now)
        message = self.session.add_message("user", "", self.recognition.speaker)
        self._closed_turns[turn] = message
        ago_ms = round((now - ended_at) * 1000) + self._speakers.behind_ms
        self.emit(events.TurnEnded(turn, voice_end * 1000 // HEAR_RATE, message, ago_ms))

    def _accept(self, turn: int, text: str | None) -> None:
        output = self.output
        output.times = replace(output.times, transcribed=time.monotonic())
        self.session.transcribed(self._closed_turns.pop(turn), text)
        self.recognition.accept(turn, text)
        output.apologize(output.apologies.for_transcript(text, self.config.response))
        if not self._closed_turns:
            self._all_transcribed.set()
