"""Checks an agent and builds its tools, before a call uses it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..languages.known import language_for
from ..llm.engines.remote import RemoteLlm
from ..llm.guard import GuardedLlm
from ..llm.protocol import Llm
from ..stt.guard import GuardedStt
from ..stt.protocol import MAX_VOCABULARY_CHARS
from ..tts.text.lexicon import Lexicon
from .api import DEFAULT_INSTRUCTIONS, Agent, Respond, as_agent
from .config import MAX_NOTICE_CHARS, MAX_TEXT_CHARS, CallConfig, ResponseConfig
from .history import checked_history
from .models.resources import Resource
from .models.shared import Models
from .tools.mcp import McpServer
from .tools.tool import FunctionTool, Tool
from .turns.endpointing import Patience
from .user_code import log_failure


@dataclass(frozen=True, kw_only=True)
class AgentFlags:
    """The server's flags that apply to every agent."""

    language: str | None = None
    greeting: str | None = None
    apology: str | None = None
    no_speculate: bool = False
    no_wait_notice: bool = False
    llm: Llm | None = None
    """A test's model, which takes the place of any agent's own."""


class PreparedAgent:
    def __init__(
        self,
        agent: Agent | Respond | None = None,
        flags: AgentFlags | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> None:
        """Raises TypeError or ValueError. It blocks while it reads a large lexicon or history.

        `metadata` is that of the call that the agent was made for, and is kept out of the log.
        """
        self._flags, self._metadata = flags or AgentFlags(), metadata
        self.spec = agent = _with_flags(as_agent(agent), self._flags)
        """The agent as its author defined it, with the server's flags applied."""
        self.is_locked = agent.locked
        # An agent's own code may have side effects, so it has to opt in.
        self.speculates = agent.respond is None if agent.speculate is None else agent.speculate
        self.patience = Patience(agent.eagerness, agent.silence_ms)
        self.history = checked_history(agent.history)
        given = agent.pronunciations or {}
        self._lexicon = Lexicon(given) if isinstance(given, Mapping) else Lexicon.read(given)
        self.vocabulary = [*agent.answers_to, *agent.vocabulary]
        self.servers = [one for one in agent.tools if isinstance(one, McpServer)]
        functions: list[Any] = [one for one in agent.tools if not isinstance(one, McpServer)]
        own = [FunctionTool(one) for one in functions]
        self.resources: list[Resource] = [*filter(None, [agent.llm, agent.stt]), *self.servers]
        self._own_tools: dict[str, Tool] = {tool.name: tool for tool in own}
        if len(self._own_tools) < len(own):
            raise TypeError("Two tools have the same name.")
        for what, text in {"A greeting": agent.greeting, "An apology": agent.apology}.items():
            if len(text or "") > MAX_TEXT_CHARS:
                raise ValueError(f"{what} may have {MAX_TEXT_CHARS} characters at most.")
        if len(agent.wait_notice or "") > MAX_NOTICE_CHARS:
            raise ValueError(f"A wait_notice may have {MAX_NOTICE_CHARS} characters at most.")
        if len(", ".join(self.vocabulary)) > MAX_VOCABULARY_CHARS:
            raise ValueError(f"A vocabulary may have {MAX_VOCABULARY_CHARS} characters in all.")

    @property
    def tools(self) -> dict[str, Tool]:
        """Its tools by name. Where two have one name, a function's or the first server's holds."""
        tools = dict(self._own_tools)
        for tool in (tool for server in self.servers for tool in server.tools):
            tools.setdefault(tool.name, tool)
        return tools

    @property
    def sets_patience(self) -> bool:
        """Whether it gives an `eagerness` or a `silence_ms` of its own."""
        return self.patience != Patience()

    def successor(self, agent: Agent) -> "PreparedAgent":
        """Prepare the agent that this one hands a call to. A call that was locked stays so."""
        agent = replace(agent, locked=self.is_locked or agent.locked, history=(), stt=None)
        return PreparedAgent(agent, replace(self._flags, greeting=None), metadata=self._metadata)

    def own_models(self, models: Models) -> Models:
        """Return `models` with this agent's own in their place. Raises ValueError."""
        agent, speech = self.spec, models.speech_options
        if agent.voice is not None:
            if not (runner := models.voices.get(agent.voice)):
                known = ", ".join(one.voice.name for one in models.voices.all)
                raise ValueError(f"Load the voice {agent.voice!r} with --voice. Loaded: {known}.")
            speech = replace(speech, runner=runner)
        if self._lexicon:
            speech = replace(speech, lexicon=speech.lexicon | self._lexicon)
        is_own = agent.llm and not isinstance(agent.llm, RemoteLlm)
        log = partial(log_failure, metadata=self._metadata)
        llm = GuardedLlm(agent.llm, log) if agent.llm and is_own else agent.llm or models.llm
        stt = GuardedStt(agent.stt, log) if agent.stt else models.stt
        if agent.tools and not (llm and llm.calls_tools):
            raise ValueError("The agent's LLM can't call tools: give --llm-url and --llm-model.")
        if not (agent.voice or self._lexicon or agent.llm or agent.stt):
            return models
        return replace(models, speech_options=speech, llm=llm, stt=stt)

    def call_config(self, models: Models) -> CallConfig:
        """Return the settings that a call of this agent begins with."""
        response = ResponseConfig(models.speech_options, self.spec.instructions)
        return CallConfig(response, patience=self.patience)

    def model_name(self, llm: Llm | None) -> str:
        return llm.name if llm else "custom" if self.spec.respond else "none"


def _with_flags(agent: Agent, flags: AgentFlags) -> Agent:
    if agent.instructions == DEFAULT_INSTRUCTIONS:
        agent = replace(agent, instructions=language_for(flags.language).instructions)
    return replace(
        agent,
        greeting=agent.greeting if flags.greeting is None else flags.greeting,
        apology=agent.apology if flags.apology is None else flags.apology,
        wait_notice="" if flags.no_wait_notice else agent.wait_notice,
        llm=flags.llm or agent.llm,
        speculate=False if flags.no_speculate else agent.speculate,
    )
