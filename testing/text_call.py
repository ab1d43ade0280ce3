"""A call in which the caller's words are given as text, and the agent's come back as text."""

import asyncio
import time
from dataclasses import replace
from typing import Any, Self

from ..agent import events
from ..agent.api import Agent, AnyAgent, Call, EndReason
from ..agent.call.agent_call import AgentCall
from ..agent.conversation import Conversation
from ..agent.listener.microphone import Microphone
from ..agent.prepared import AgentFlags
from ..agent.setup import AgentSource
from ..agent.user_code import UserCodeError
from ..languages.scripts import length
from ..llm.protocol import Llm
from ..media.audio import FRAME_S, Samples
from ..media.inbound import SILENT_FRAME
from .stand_ins import SPEECH, AnySound, GivenText, stand_in_models

TIMEOUT_S, SETTLING_ROUNDS = 60.0, 10
MIN_FRAMES, MAX_FRAMES, FRAMES_PER_SYLLABLE = 15, 55, 10  # The longest interrupts whatever it says.


class TextCall:
    """Runs the server's own conversation, on a clock that skips all that is only waiting."""

    def __init__(
        self,
        agent: AnyAgent,
        *,
        llm: Llm | None = None,
        metadata: dict[str, Any] | None = None,
        client_data: dict[str, Any] | None = None,
    ) -> None:
        """`llm` takes the place of the server's language model, and of the agent's own."""
        # An answer that is begun ahead and thrown away would take a script's step.
        flags = AgentFlags(no_speculate=True, no_wait_notice=True, llm=llm)
        self._agents = AgentSource(agent, flags)
        self._given = metadata, client_data
        self._stt, self._frames, self._words = GivenText(), 0, 0
        self._failures: list[str] = []
        self._returned: list[str] = []
        self._is_finished = self._has_hung_up = False
        self.greeting = ""
        """All that the agent said before the caller spoke."""
        self.messages: list[Any] = []
        """What the agent has sent to its front end."""

    @property
    def call(self) -> Call:
        return self._call

    @property
    def voice(self) -> str:
        return self._conversation.config.response.speech.runner.voice.name

    @property
    def agent(self) -> Agent:
        return self._conversation.agent.spec

    async def __aenter__(self) -> Self:
        """Connect, and hear the greeting. Raises CallRefusedError if the setup function does."""
        self._call = AgentCall("rtc_test", *self._given, clock=lambda: self._frames * FRAME_S)
        self._models = stand_in_models(self._stt)
        try:
            agent = await self._agents.agent_for(self._call, self._models)
            models = replace(agent.own_models(self._models), stt=self._stt)
        except BaseException as error:
            await self._models.close()
            assert not isinstance(error, UserCodeError), f"{error} The log says more."
            raise
        config = agent.call_config(models)
        self._conversation = Conversation(models, agent, config, self._call, self._agents.resources)
        self._conversation.observers.append(self._on_event)
        self._conversation.listener.microphone = Microphone([AnySound()])
        self._conversation.hooks.on_failure = self._failures.append
        self._conversation.start()
        try:
            self.greeting = await self._hear_reply()
        except BaseException:
            await self.hang_up()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.hang_up()

    async def say(self, text: str, *, speaker: str | None = None, words: int | None = None) -> str:
        """Speak, and return what the agent says until it is quiet, or has said so many `words`.

        Speaking while the agent still does interrupts it. Raises AssertionError if a reply fails.
        """
        assert not self._is_finished, f"The call has ended: {self._call.end_reason}."
        conversation, self._stt.text = self._conversation, text
        conversation.listener.turn_to(speaker)
        frames = min(max(round(length(text) * FRAMES_PER_SYLLABLE), MIN_FRAMES), MAX_FRAMES)
        for _ in range(frames):
            await self._step(SPEECH)
        while conversation.machine.has_input:
            await self._step(SILENT_FRAME)
        return await self._hear_reply(words)

    async def listen(self, *, words: int | None = None) -> str:
        """Return what the agent says from now on, once its running tools have ended."""
        return await self._hear_reply(words, awaits_tools=True)

    async def wait(self, seconds: float) -> str:
        """Stay silent for this long on the call's clock, and return what the agent says."""
        until, said = self._frames + round(seconds / FRAME_S), list[str]()
        while self._frames < until and not self._is_finished:
            await self._step(SILENT_FRAME)
            if self._is_working:
                said.append(await self._hear_reply())
        return " ".join(filter(None, said))

    async def send(self, data: Any) -> str:
        """Send a message as a front end does, and return what the agent says to it."""
        self._conversation.controls.receive_message(data)
        return await self._hear_reply()

    async def hang_up(self) -> None:
        """End the call, and wait for the agent's `on_end`."""
        await self._finish("caller_hung_up")
        self._raise_failure()

    @property
    def _is_working(self) -> bool:
        conversation = self._conversation
        is_ending = conversation.speaker.backlog.is_hanging_up and not self._has_hung_up
        is_waiting = conversation.awaits_transcript or conversation.hooks.is_busy
        return conversation.machine.busy or is_waiting or is_ending

    def _on_event(self, event: events.Event) -> None:
        match event:
            case events.WordPlayed():
                self._words += 1
            case events.ReplyFailed(code, message, True):
                self._failures.append(f"A reply failed. {code}: {message}")
            case events.MessageSent(data):
                self.messages.append(data)
            case events.HungUp():
                self._has_hung_up = True

    async def _step(self, frame: Samples) -> None:
        self._frames += 1
        self._conversation.hear(frame)
        self._conversation.next_frame()
        await asyncio.sleep(0)

    async def _hear_reply(self, words: int | None = None, awaits_tools: bool = False) -> str:
        conversation, deadline = self._conversation, time.monotonic() + TIMEOUT_S
        self._words, settled = 0, 0
        # What an agent's code has just asked for takes a few rounds of the loop to show.
        while settled < SETTLING_ROUNDS and not (words and self._words >= words):
            assert time.monotonic() < deadline, f"The agent was still busy after {TIMEOUT_S:g} s."
            is_pending = awaits_tools and conversation.dialogue.tools.is_running
            is_working = not self._is_finished and (self._is_working or is_pending)
            settled = 0 if is_working else settled + 1
            is_playing = conversation.machine.busy or conversation.speaker.backlog.is_hanging_up
            if is_working and is_playing and conversation.next_frame() is not None:
                self._frames += 1
                conversation.hear(SILENT_FRAME)
                await asyncio.sleep(0)
            else:  # The call's clock stands still while a model or a tool takes its time.
                await asyncio.sleep(0.0002 if is_working else 0)
        if self._has_hung_up:
            await self._finish("agent_hung_up")
        self._raise_failure()
        return self._newly_said()

    def _raise_failure(self) -> None:
        failures, self._failures[:] = self._failures[:], []
        assert not failures, f"{failures[0]} The log says more."

    def _newly_said(self) -> str:
        replies = [one["text"] for one in self._call.record.entries if one["type"] == "reply"]
        before, self._returned = [*self._returned, *[""] * len(replies)], replies
        new = (text.removeprefix(old) for text, old in zip(replies, before, strict=False))
        return " ".join(" ".join(new).split())

    async def _finish(self, reason: EndReason) -> None:
        if not self._is_finished:
            self._is_finished = True
            await self._conversation.close(reason)
            await self._conversation.finish()
            await self._agents.resources.close_connections()
            await self._models.close()
