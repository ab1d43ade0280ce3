"""Carries out what an agent's code and its tools ask of their call."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from .. import events
from ..api import Agent
from ..turns.endpointing import Expectation

if TYPE_CHECKING:
    from ..conversation import Conversation

MAX_HAND_OFFS = 4  # With no word from the caller between them.


class AgentControls:
    def __init__(self, conversation: "Conversation") -> None:
        self._conversation = conversation
        self.hand_offs = 0

    @property
    def has_more_to_do(self) -> bool:
        return self._conversation.has_queued_speech or self._conversation.output.is_hanging_up

    def start_agent(self) -> None:
        conversation = self._conversation
        for server in conversation.agent.servers:
            server.connect()
        if greeting := conversation.agent.agent.greeting:
            conversation.output.say(greeting, is_urgent=True)
        conversation.hooks.start()

    def say(self, text: str, interruptible: bool) -> None:
        output = self._conversation.output
        if interruptible and self._conversation.session.tools.is_awaited:
            output.say_during_tool(text)
        else:
            output.say(text, interruptible)

    def generate_reply(self, instructions: str) -> None:
        session = self._conversation.session
        if not session.llm:
            raise ValueError("There is no LLM: the server runs with --llm-model none.")
        self._conversation.output.generate(partial(session.speak_unprompted, note=instructions))

    def send(self, data: Any) -> None:
        self._conversation.emit(events.MessageSent(data))

    def expect(self, expectation: Expectation) -> None:
        self._conversation.recognition.expected = expectation

    def hang_up(self) -> None:
        self._conversation.output.hang_up()

    def fill(self, text: str) -> None:
        self._conversation.output.fill(text)

    async def hear_caller_out(self) -> bool:
        conversation = self._conversation
        while not conversation.caller_is_heard.is_set():  # They may go on before this wakes.
            await conversation.caller_is_heard.wait()
        return conversation.session.has_caller_spoken

    def on_tools_ended(self) -> None:
        if reply := self._conversation.output.reply:
            reply.note_tool_use()

    def on_late_result(self) -> None:
        if not self._conversation.output.is_hanging_up:
            self._conversation.output.go_on()

    def hand_off(self, agent: Agent, tool: str) -> None:
        conversation = self._conversation
        if self.hand_offs == MAX_HAND_OFFS:
            raise ValueError(f"The call has been handed on {MAX_HAND_OFFS} times in a row.")
        prepared = conversation.agent.successor(agent)
        models = prepared.own_models(conversation.session.models)
        self.hand_offs += 1
        conversation.use_agent(prepared, models)
        response = conversation.config.response
        runner = models.speech_options.runner if agent.voice else response.speech.runner
        speech = replace(response.speech, runner=runner, lexicon=models.speech_options.lexicon)
        instructions = prepared.agent.instructions
        response = replace(response, speech=speech, instructions=instructions, tool_choice="auto")
        conversation.configure(replace(conversation.config, response=response))
        conversation.emit(events.HandedOff(tool))
        self.start_agent()
        if not agent.greeting:
            conversation.output.go_on()
