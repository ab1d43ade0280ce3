"""What a call's tools report to the conversation, whenever they get that far."""

from dataclasses import dataclass, replace

from ..config import CallConfig, ResponseConfig
from ..models.shared import Models
from ..prepared import PreparedAgent
from ..turns.endpointing import Patience


@dataclass(frozen=True)
class LateResult:
    """There is a result that no reply is waiting for, so a new answer should tell it."""


@dataclass(frozen=True)
class HandOff:
    """A tool has given the call to another agent."""

    agent: PreparedAgent
    models: Models
    tool: str

    def config(self, before: CallConfig, last_agent: PreparedAgent) -> CallConfig:
        """Return the call's settings under the new agent."""
        patience = self._patience(before.patience, last_agent.patience)
        return replace(before, response=self._response(before.response), patience=patience)

    def _patience(self, before: Patience, last_agents: Patience) -> Patience:
        """An agent with none of its own keeps what a client chose, but not the last agent's."""
        if self.agent.sets_patience:
            return self.agent.patience
        return Patience(
            "auto" if before.eagerness == last_agents.eagerness else before.eagerness,
            None if before.silence_ms == last_agents.silence_ms else before.silence_ms,
        )

    def _response(self, before: ResponseConfig) -> ResponseConfig:
        """An agent with no voice of its own keeps the call's."""
        agent, own = self.agent.spec, self.models.speech_options
        runner = own.runner if agent.voice else before.speech.runner
        speech = replace(before.speech, runner=runner, lexicon=own.lexicon)
        return replace(before, speech=speech, instructions=agent.instructions, tool_choice="auto")


ToolNews = LateResult | HandOff
