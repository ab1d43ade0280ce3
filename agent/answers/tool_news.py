"""What a call's tools report to the conversation, whenever they get that far."""

from dataclasses import dataclass, replace

from ..config import ResponseConfig
from ..models.shared import Models
from ..prepared import PreparedAgent


@dataclass(frozen=True)
class LateResult:
    """There is a result that no reply is waiting for, so a new answer should tell it."""


@dataclass(frozen=True)
class HandOff:
    """A tool has given the call to another agent."""

    agent: PreparedAgent
    models: Models
    tool: str

    def response_config(self, before: ResponseConfig) -> ResponseConfig:
        """Return the new agent's settings. One with no voice of its own keeps the call's."""
        agent, own = self.agent.spec, self.models.speech_options
        runner = own.runner if agent.voice else before.speech.runner
        speech = replace(before.speech, runner=runner, lexicon=own.lexicon)
        return replace(before, speech=speech, instructions=agent.instructions, tool_choice="auto")


ToolNews = LateResult | HandOff
