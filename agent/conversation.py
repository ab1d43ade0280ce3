"""The owner of a call's listener, turn machine and speaker, on any transport.

    frames > listener > evidence > turn machine > decisions > speaker > frames

Frames come from a transport. Requests come from a client or the agent's code, through `Controls`.
The parts post to a `DecisionQueue`: `_take` gives each report to the machine, and `_carry_out`
gives each of its decisions to a part.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from ..languages.known import language_for
from ..media.audio import Samples
from ..media.mixer import mix
from ..runtime.token_bucket import TokenBucket
from . import events
from .answers.tool_news import HandOff, LateResult, ToolNews
from .answers.tool_runner import AFTER_CALL_S
from .api import EndReason
from .call.agent_call import AgentCall
from .call.audience import Audience
from .call.hooks import Hooks
from .config import CallConfig
from .controls import Controls
from .decision_queue import DecisionQueue
from .idle import IdleTimer
from .listener.evidence import BackchannelBegun, Caption, DraftReady, Evidence, StablePartial
from .listener.listener import Listener
from .listener.stages.stage import HeardFrame
from .models.resources import Resource, Resources
from .models.shared import Models
from .prepared import PreparedAgent
from .speaker import requests
from .speaker.reply import TurnTimes
from .speaker.speaker import Speaker
from .turns import decisions
from .turns.machine import TurnMachine
from .turns.thresholds import CLIENT_TRUNCATE_WAIT, MS, PRE_ROLL
from .turns.turn_end import TurnEnd

LAST_TRANSCRIPT_S = 2.0  # A caller who hangs up as they finish speaking is still transcribed.


@dataclass(frozen=True)
class _FrameBegun:
    """The listener has a frame that waits for those of other calls, to be scored with them."""


_Report = _FrameBegun | Evidence | requests.FloorRequest | ToolNews


class Conversation:
    def __init__(
        self,
        models: Models,
        agent: PreparedAgent,
        config: CallConfig,
        call: AgentCall,
        resources: Resources,
        reply_rate: TokenBucket | None = None,
    ) -> None:
        """`models` are the agent's own, and the server's where it has none. Each reply waits for
        a token of `reply_rate`."""
        self.config, self.call, self.hooks = config, call, Hooks(call, agent.spec)
        audience = Audience(call.record, self.hooks)
        self.emit, self.observers = audience.emit, audience.observers
        on_fault = partial(self.emit, events.Faulted())
        self._queue = DecisionQueue(self._take, self._carry_out, self._note_state, on_fault)
        post = self._queue.post
        self.listener = Listener(models, post, self.emit)
        self.machine = TurnMachine(transcribes=models.stt is not None)
        self.speaker = Speaker(agent, models, call, config.response, post, self.emit, reply_rate)
        parts = self.listener, self.machine, self.speaker
        self.controls = Controls(self._queue, *parts, self.hooks, self.emit)
        self.dialogue, self.history = self.speaker.dialogue, self.speaker.dialogue.history
        self.machine.awaits_greeting = bool(agent.spec.greeting)
        self._resources, self._held = resources, dict[int, Resource]()
        self._closed_turns: dict[int, events.TurnEnded] = {}
        self._all_transcribed = asyncio.Event()
        self._caption, self._idle = Caption(0, ""), IdleTimer()
        self.observers.append(self._idle.follow)
        self._use_agent(agent, models)
        self.configure(config)

    @property
    def agent(self) -> PreparedAgent:
        return self.dialogue.agent

    @property
    def awaits_transcript(self) -> bool:
        return bool(self._closed_turns)

    def start(self) -> None:
        """Start the agent, once the caller can hear it."""
        with self._queue:
            self.call.connect(self.controls)
            self.machine.awaits_greeting = False
            self._start_agent()
        self.dialogue.prepare_next_turn(self.config.response.instructions)

    def hear(self, frame: Samples) -> None:
        """Take the caller's next 20 ms. Silence must come too, since these frames are the clock."""
        self._queue.run()
        if self.listener.begin(frame):
            return self._queue.post(_FrameBegun())
        with self._queue:
            self._hear(self.listener.finish())

    def hear_room(self, frames: Mapping[str, Samples]) -> None:
        """Take the next 20 ms of each participant. Those who overlap are heard in turn."""
        self._queue.run()
        machine, listener = self.machine, self.listener
        if self.config.push_to_talk:
            machine.has_waiting_speech = False
            listener.turn_to(None)
            return self.hear(mix(list(frames.values())))
        for frame in listener.hear_room(frames, may_switch=not machine.has_input):
            with self._queue:
                machine.has_waiting_speech = listener.room.has_waiting_speech
                self._hear(frame)
            if self.awaits_transcript:  # That wait is counted in audio, which must not hurry it.
                break

    def next_frame(self) -> Samples | None:
        """Return the agent's next 20 ms, or None for silence."""
        self.listener.played.tick(frame := self._read_frame())
        self._count_idle()
        return frame

    def frame_ahead(self) -> Samples | None:
        """Return a frame before its time, for a client that buffers, or None if none is ready."""
        frame = self._read_frame() if self.speaker.has_spare_frame else None
        if frame is not None:
            self.listener.played.send_ahead(frame)
        return frame

    def leave_playout_to_client(self, on_audio: Callable[[Samples], None]) -> None:
        """Pass each frame of a reply to `on_audio`, before the reply's end is reported."""
        self.speaker.on_audio = on_audio
        self.machine.after_cut, self.machine.takes_buffers = CLIENT_TRUNCATE_WAIT, True

    def forget_unheard(self, since: float) -> None:
        """Take out of the history what was sent after this monotonic time, on a dead connection."""
        with self._queue:
            if (reply := self.speaker.reply) and reply.spoken.marks:
                self.speaker.stop_reply()
            self.dialogue.forget_unheard(since)

    def configure(self, config: CallConfig) -> None:
        """Change the settings, for the replies that begin from now on."""
        with self._queue:
            before, self.config, self.speaker.config = self.config, config, config.response
            if config.response.instructions != before.response.instructions:
                self.dialogue.prepare_next_turn(config.response.instructions)
            machine, listener, prompt = self.machine, self.listener, config.transcription_prompt
            machine.interruptible, machine.auto_answer = config.interruptible, config.auto_answer
            machine.endpointer.patience = config.patience
            self._queue.add(machine.set_push_to_talk(config.push_to_talk))
            listener.vocabulary = [*self.agent.vocabulary, *([prompt] if prompt else [])]
            listener.language = language_for(config.response.speech.runner.voice.language)
        listener.ignore_background(not config.push_to_talk)

    async def close(self, reason: EndReason = "failed", is_recorded: bool = False) -> None:
        """Stop all that the call was doing, except for the tools that have begun."""
        with self._queue:
            self.call.end(reason)
            self.speaker.close()
            self.controls.cancel()
        if (is_recorded or self.hooks.wants_end) and reason != "failed":
            if self.machine.has_floor:
                self.controls.commit_input(is_complete=True)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._all_transcribed.wait(), LAST_TRANSCRIPT_S)
        await asyncio.gather(self.dialogue.tasks.close(), self.hooks.stop(), self.listener.close())

    async def finish(self) -> None:
        """After `close`, give the running tools some time, and then run the agent's `on_end`."""
        await self.dialogue.tools.wait(AFTER_CALL_S)
        await self.hooks.end()

    async def release(self) -> None:
        """After `finish`, wait for the last tool, and close what only this call has used."""
        await self.dialogue.tools.wait(None)
        await self._resources.release(self._held.values())

    def _take(self, report: _Report) -> None:
        machine, decide = self.machine, self._queue.add
        match report:
            case requests.Played(is_ending):
                machine.reply_played(is_ending)
            case _FrameBegun():
                self._hear(self.listener.finish())
            case Caption(turn) if machine.has_floor and turn == machine.voiced_turn:
                if report != self._caption:
                    self.emit(events.PartlyTranscribed(turn, report.text))
                self._caption = report
            case StablePartial(turn, result):
                decide(machine.partly_transcribed(turn, result))
            case DraftReady(turn, result):
                decide(machine.transcribed(turn, result))
            case BackchannelBegun(turn):
                decide(machine.glimpsed_backchannel(turn))
            case requests.QueueSpeech(reply, interruptible, is_urgent):
                decide(machine.queue_speech(reply, interruptible, is_urgent))
            case requests.SpeakWithin(waiting, queued) if waiting is self.speaker.reply:
                if machine.withdraw_speech(queued):
                    self.speaker.speak_within(waiting, queued)
            case requests.RequestAnswer(has_new_words):
                decide(machine.request_answer(has_new_words))
            case requests.Waiting():
                machine.reply_waits()
            case requests.Finished():
                decide(machine.reply_finished())
            case LateResult() if not self.speaker.backlog.is_hanging_up:
                self.speaker.go_on()
            case HandOff():
                self._hand_off(report)

    def _carry_out(self, decision: decisions.Decision) -> None:
        listener, speaker = self.listener, self.speaker
        match decision:
            case decisions.Follow():
                if listener.follow(decision):
                    listener.request_partial(speaker.last_words())
                if decision.glimpses:
                    listener.glimpse(decision, speaker.last_words())
            case decisions.Hold(yielding) if speaker.reply:
                ducks = self.config.ducks and not self.machine.answer_is_new
                speaker.reply.hold(yielding, ducks, listener.recent.sound_began_at())
            case decisions.Transcribe():
                listener.transcribe(decision, speaker.last_words())
            case decisions.Discard(turn):
                listener.discard(turn)
                speaker.speculation.discard()
            case decisions.Prepare(text):
                speaker.prepare_answer(text, listener.participant)
            case decisions.OpenTurn(turn, start, cuts_reply):
                self._open_turn(turn, start, cuts_reply)
            case decisions.CloseTurn(turn, voice_end, end):
                self._close_turn(turn, voice_end, end)
            case decisions.Accept(turn, text):
                self._accept(turn, text)
            case decisions.StartAnswer():
                if not speaker.start_answer():
                    self._queue.add(self.machine.reply_finished())
            case _:
                speaker.carry_out(decision)

    def _note_state(self) -> None:
        """Wake the tools that wait to hear the caller out, and a `close` that waits for words."""
        _set(self.dialogue.unanswered.all_heard, not self.machine.has_unknown_words)
        _set(self._all_transcribed, not self._closed_turns)

    def _hear(self, frame: HeardFrame) -> None:
        machine, listener = self.machine, self.listener
        if not machine.has_input:
            machine.answer_is_new = self._may_take_answer_back()
        voice = listener.score(frame, machine.needed_from)
        machine.endpointer.note_background(listener.has_background)
        self._queue.add(machine.hear(0 if self.speaker.backlog.is_hanging_up else voice))
        self._queue.add([machine.follow()])
        self.speaker.apologies.now = machine.now
        if frame.is_voiced and machine.has_floor:
            self.dialogue.expect_turn()

    def _read_frame(self) -> Samples | None:
        machine, speaker = self.machine, self.speaker
        with self._queue:
            frame = speaker.next_frame(gives_way=machine.is_voiced)
        if frame is None:
            is_heard = bool(self._closed_turns) and self.dialogue.answers(self.listener.participant)
            speaker.count_silence(
                owes_answer=is_heard and (self.config.auto_answer or machine.busy),
                may_speak=not (machine.has_floor and machine.is_speaking),
                is_unsettled=machine.has_unknown_words,
            )
        if speaker.backlog.is_hanging_up and not machine.busy and speaker.backlog.count_down():
            self.emit(events.HungUp())
        return frame

    def _count_idle(self) -> None:
        machine, idle, agent = self.machine, self._idle, self.agent.spec
        if not ((timeout_ms := self.config.idle_timeout_ms) or agent.on_idle):
            return
        is_working = self.dialogue.tools.is_running or self.speaker.backlog.is_hanging_up
        idle.tick(is_working or machine.busy or machine.has_floor or self.awaits_transcript)
        now_ms = machine.now // MS
        if agent.on_idle and idle.is_due(agent.idle_seconds * 1000):
            self.emit(events.WentIdle(max(0, now_ms - idle.idle_ms), now_ms, is_clients=False))
            self.hooks.report_idle()
        if timeout_ms and idle.is_due(timeout_ms):
            self.emit(events.WentIdle(max(0, now_ms - timeout_ms), now_ms, is_clients=True))
            if self.config.auto_answer and self.dialogue.can_answer:
                self.speaker.generate(self.dialogue.speak_after_silence)

    def _may_take_answer_back(self) -> bool:
        if self.config.push_to_talk:  # A press is meant as a new turn.
            return False
        return self.dialogue.may_take_back(self.speaker.reply, self.listener.participant)

    def _open_turn(self, turn: int, start: int, cuts_reply: bool) -> None:
        speaker, listener, voice_start = self.speaker, self.listener, start + PRE_ROLL
        speaker.speculation.start_turn()
        speaker.apologies.turn_opened(voice_start, speaker.reply)
        under_reply = speaker.reply is not None and not cuts_reply
        ago_ms = max(0, self.machine.now - voice_start) // MS + listener.room.behind_ms
        details = start // MS, under_reply, listener.participant, ago_ms
        self.dialogue.tools.caller_spoke()
        if cuts_reply and self._may_take_answer_back():
            self.dialogue.suspect_false_start()
        self.emit(events.TurnStarted(turn, *details))

    def _close_turn(self, turn: int, voice_end: int, end: TurnEnd) -> None:
        now, ended_at = time.monotonic(), self.listener.recent.speech_ended_at(voice_end)
        self.speaker.times = TurnTimes(ended_at, now, now, end)
        message = self.dialogue.add_message("user", "", self.listener.participant)
        ago_ms = round((now - ended_at) * 1000) + self.listener.room.behind_ms
        self._closed_turns[turn] = events.TurnEnded(turn, voice_end // MS, message, end, ago_ms)
        self.emit(self._closed_turns[turn])

    def _accept(self, turn: int, text: str | None) -> None:
        speaker = self.speaker
        speaker.times = replace(speaker.times, transcribed=time.monotonic())
        self.dialogue.transcribed(self._closed_turns.pop(turn), text)
        self.listener.accept(turn, text)
        speaker.apologize(speaker.apologies.for_transcript(text, self.config.response))

    def _use_agent(self, agent: PreparedAgent, models: Models) -> None:
        self.speaker.use_agent(agent, models)
        self.hooks.follow(agent.spec)
        for resource in agent.resources:
            if id(resource) not in self._held:
                self._resources.hold(self._held.setdefault(id(resource), resource))

    def _start_agent(self) -> None:
        for server in self.agent.servers:
            server.connect()
        if greeting := self.agent.spec.greeting:
            self.speaker.say(greeting, is_urgent=True)
        self.hooks.start()

    def _hand_off(self, to: HandOff) -> None:
        config = to.config(self.config, self.agent)
        self._use_agent(to.agent, to.models)
        self.configure(config)
        self.emit(events.HandedOff(to.tool))
        self._start_agent()
        if not to.agent.spec.greeting:
            self.speaker.go_on()


def _set(event: asyncio.Event, is_set: bool) -> None:
    (event.set if is_set else event.clear)()
