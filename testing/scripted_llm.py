"""A language model that gives the answers that a test has written for it."""

import json
import re
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from typing import Any

from ..llm.protocol import Llm, LlmError, Message, Part, ToolCall, ToolChoice, new_call_id

Step = str | Mapping[str, Mapping[str, Any]]


class ScriptedLlm(Llm):
    """Each request takes the next step: a text to say, `{tool's name: arguments}` to call tools,
    or a function that makes either from the request's messages."""

    name = "scripted"

    def __init__(self, *steps: Step | Callable[[list[Message]], Step]) -> None:
        self._steps = list(steps)
        self.requests: list[list[Message]] = []
        """The messages of each request so far."""

    async def answer(
        self,
        messages: list[Message],
        tools: Sequence[dict[str, Any]] = (),
        tool_choice: ToolChoice = "auto",
    ) -> AsyncGenerator[Part, None]:
        self.requests.append(messages)
        if not self._steps:
            raise LlmError(f"The script has no step left for request {len(self.requests)}.")
        step = self._steps.pop(0)
        step = step(messages) if callable(step) else step
        if isinstance(step, str):
            for word in re.findall(r"\s*\S+", step):
                yield word
            return
        offered = [tool["function"]["name"] for tool in tools]
        for name, arguments in step.items():
            if name not in offered:
                raise LlmError(f"The script calls {name}, but the agent's tools are {offered}.")
            yield ToolCall(new_call_id(), name, json.dumps(arguments, ensure_ascii=False))
