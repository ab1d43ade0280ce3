"""Gives each call its agent: the server's only one, or the one that a setup function returns."""

import asyncio
import inspect
from functools import partial
from typing import cast

from .api import Agent, AnyAgent, CallRefusedError, Respond, Setup, is_setup
from .call.agent_call import AgentCall
from .models.resources import Resources
from .models.shared import Models
from .prepared import AgentFlags, PreparedAgent
from .user_code import run_user_code

SETUP_TIMEOUT_S = 10.0


class AgentSource:
    def __init__(self, agent: AnyAgent = None, flags: AgentFlags | None = None) -> None:
        """Raises TypeError or ValueError if the agent can't be used."""
        self._flags = flags
        self.setup = cast(Setup, agent) if is_setup(agent) else None
        fixed = Agent() if self.setup else cast(Agent | Respond | None, agent)
        self.default = PreparedAgent(fixed, flags)
        """The server's only agent. With a setup function, it stands in until there is a call."""
        self.resources = Resources()

    async def agent_for(self, call: AgentCall, models: Models) -> PreparedAgent:
        """Raises CallRefusedError, or UserCodeError once the fault has been logged."""
        if not self.setup:
            return self.default
        job = partial(self._set_up, self.setup, call, models)
        agent = await run_user_code("The setup function", job, call.metadata, SETUP_TIMEOUT_S)
        if isinstance(agent, CallRefusedError):
            raise agent
        return agent

    async def _set_up(
        self, setup: Setup, call: AgentCall, models: Models
    ) -> PreparedAgent | CallRefusedError:
        try:
            agent = await setup(call)
        except CallRefusedError as refusal:
            return refusal
        if not (isinstance(agent, Agent) or inspect.isasyncgenfunction(agent)):
            raise TypeError(
                f"It returned {type(agent).__name__}. A setup function returns an Agent or raises "
                "CallRefusedError, and a `respond` function has to `yield` its text."
            )
        prepared = await asyncio.to_thread(PreparedAgent, agent, self._flags, call.metadata)
        if not (prepared.own_models(models).llm or prepared.spec.respond):
            raise ValueError("With --llm-model none, the agent needs a `respond` or an `llm`.")
        return prepared
