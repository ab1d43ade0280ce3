"""Checks an agent and builds its tools, once for all its calls."""

from dataclasses import replace

from ..llm.protocol import Llm
from ..tts.text.scripts import base_language
from .api import DEFAULT_INSTRUCTIONS, Agent, Respond, as_agent
from .tools.tool import Tool

MANDARIN_INSTRUCTIONS = (
    "你是一个友好的语音助手。你的回答会被朗读出来，所以请用普通话、用一两句简短的话回答。"
)


class PreparedAgent:
    def __init__(self, agent: Agent | Respond | None = None, language: str | None = None) -> None:
        """Raises TypeError if the agent or one of its tools can't be used."""
        agent = as_agent(agent)
        if agent.instructions == DEFAULT_INSTRUCTIONS and base_language(language or "") == "zh":
            agent = replace(agent, instructions=MANDARIN_INSTRUCTIONS)
        self.agent = agent
        # An agent's own code may have side effects, so it has to opt in.
        self.speculates = agent.respond is None if agent.speculate is None else agent.speculate
        self.tools = {tool.name: tool for tool in map(Tool, agent.tools)}
        if len(self.tools) < len(agent.tools):
            raise TypeError("Two tools have the same name.")

    def model_name(self, llm: Llm | None) -> str:
        return llm.name if llm else "custom" if self.agent.respond else "none"
