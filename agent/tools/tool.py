"""Makes typed Python functions into tools that a language model can call."""

import asyncio
import inspect
import logging
import re
from collections.abc import Callable
from functools import partial
from typing import Any, get_type_hints

from pydantic import Field, ValidationError, create_model
from pydantic_core import to_json

from ...runtime.scheduler import in_thread
from ...runtime.tasks import is_being_cancelled
from ..api import Call

log = logging.getLogger(__name__)

TIMEOUT_S = 10.0  # With the LLM's own, this must stay under answer.AGENT_TIMEOUT_S.
MAX_RESULT_CHARS = 4000


class Tool:
    def __init__(self, function: Callable[..., Any]) -> None:
        """Raises TypeError if no schema can be made from the function's signature."""
        self._function = function
        self.name: str = getattr(function, "__name__", "")
        try:
            if not re.fullmatch(r"\w{1,64}", self.name, re.ASCII):
                raise TypeError("it needs a plain name")
            hints = get_type_hints(function, include_extras=True)
            self._call_names = [name for name, hint in hints.items() if hint is Call]
            fields: dict[str, Any] = {}
            for name, parameter in inspect.signature(function).parameters.items():
                by_name = (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
                if name not in hints or parameter.kind not in by_name:
                    raise TypeError(f"give {name!r} a type, and let it be passed by name")
                if name not in self._call_names:
                    required = parameter.default is parameter.empty
                    # By alias, since pydantic keeps names such as `json` and `schema` for itself.
                    field = Field(... if required else parameter.default, alias=name)
                    fields[f"of_{name}"] = hints[name], field
            self._arguments = create_model(self.name, **fields)
            parameters = self._arguments.model_json_schema()
        except Exception as error:  # pydantic and typing raise many kinds for an odd annotation.
            raise TypeError(f"The tool {self.name or function!r} can't be used: {error}") from error
        description = inspect.getdoc(function) or ""
        declared = {"name": self.name, "description": description, "parameters": parameters}
        self.schema = {"type": "function", "function": declared}

    async def run(self, arguments: str, call: Call) -> str:
        """Return the result for the model, or a note of the failure, which it can pass on."""
        try:
            given = self._arguments.model_validate_json(arguments or "{}")
        except ValidationError as error:
            log.warning("The LLM called the tool %s with wrong arguments", self.name)
            problems = error.errors(include_url=False, include_input=False, include_context=False)
            return f"Error: wrong arguments: {to_json(problems).decode():.{MAX_RESULT_CHARS}}"
        values = {name.removeprefix("of_"): value for name, value in given}
        work = partial(self._function, **values, **dict.fromkeys(self._call_names, call))
        try:
            async with asyncio.timeout(TIMEOUT_S):
                is_async = inspect.iscoroutinefunction(self._function)
                result = work() if is_async else await in_thread(work, self.name)
                result = await result if inspect.isawaitable(result) else result
            text = result if isinstance(result, str) else to_json(result, fallback=str).decode()
        except (Exception, asyncio.CancelledError, SystemExit) as error:
            if is_being_cancelled():
                raise
            log.exception("The tool %s failed", self.name)
            # Not the message, which could hold anything and would be read out.
            return f"Error: the tool failed ({type(error).__name__})."
        return text[:MAX_RESULT_CHARS]
