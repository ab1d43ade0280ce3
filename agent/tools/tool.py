"""Describes a tool, and makes typed Python functions into tools that a language model can call."""

import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, TypeVar, cast, get_type_hints

from pydantic import BaseModel, Field, ValidationError, create_model
from pydantic_core import to_json

from ...runtime.endpoint import well_formed
from ...runtime.scheduler import in_thread
from ..api import Agent, Call
from .arguments import ArgumentError, ToolArguments, check_conversion, extra_names

F = TypeVar("F", bound=Callable[..., Any])

TIMEOUT_S, MAX_TIMEOUT_S = 10.0, 300.0
MAX_RESULT_CHARS, MAX_FILLER_CHARS = 4000, 500
GIVEN_UP = "No result came. It is not known whether the tool had any effect."
_OPTIONS = "voxline_tool_options"


@dataclass(frozen=True)
class ToolOptions:
    filler: str | None = None
    timeout_s: float = TIMEOUT_S

    def __post_init__(self) -> None:
        if not isinstance(self.filler, str | None) or len(self.filler or "") > MAX_FILLER_CHARS:
            raise ValueError(f"A filler is a text of up to {MAX_FILLER_CHARS} characters.")
        if not 0 < self.timeout_s <= MAX_TIMEOUT_S:
            raise ValueError(f"timeout_seconds is more than 0, and {MAX_TIMEOUT_S:g} at most.")


def tool(*, filler: str | None = None, timeout_seconds: float = TIMEOUT_S) -> Callable[[F], F]:
    """Give a tool words to be spoken while it runs, or a time that its answer waits for it."""
    options = ToolOptions(filler, timeout_seconds)

    def decorate(function: F) -> F:
        # A wrapper holds the options, so that two agents can give one function different ones.
        def plain(*args: Any, **kwargs: Any) -> Any:
            return function(*args, **kwargs)

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            return await function(*args, **kwargs)

        wrapper = wraps(function)(awaited if inspect.iscoroutinefunction(function) else plain)
        setattr(wrapper, _OPTIONS, options)
        return cast(F, wrapper)

    return decorate


class Tool(ABC):
    def __init__(
        self, name: str, description: str, parameters: dict[str, Any], options: ToolOptions
    ) -> None:
        self.name, self.options = name, options
        declared = {"name": name, "description": description, "parameters": parameters}
        self.schema = {"type": "function", "function": declared}

    @abstractmethod
    async def invoke(self, arguments: ToolArguments, call: Call) -> str | Agent:
        """Return the result, or the agent that is to take the call over. Raises ArgumentError."""


class FunctionTool(Tool):
    def __init__(self, function: Callable[..., Any]) -> None:
        """Raises TypeError if no schema can be made from the function's signature."""
        self._function = function
        self.name = getattr(function, "__name__", "")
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
        options = getattr(function, _OPTIONS, ToolOptions())
        super().__init__(self.name, inspect.getdoc(function) or "", parameters, options)

    async def invoke(self, arguments: ToolArguments, call: Call) -> str | Agent:
        given = self._validated(arguments)
        values = {name.removeprefix("of_"): value for name, value in given}
        if unknown := arguments.keys() - values.keys():
            raise ArgumentError(f"there is no parameter {min(unknown)!r}.")
        check_conversion(arguments, given.model_dump(by_alias=True, warnings=False))
        work = partial(self._function, **values, **dict.fromkeys(self._call_names, call))
        is_async = inspect.iscoroutinefunction(self._function)
        result = work() if is_async else await in_thread(work, self.name)
        result = await result if inspect.isawaitable(result) else result
        if isinstance(result, Agent):
            return result
        return (
            well_formed(result)
            if isinstance(result, str)
            else to_json(result, fallback=str).decode()
        )

    def _validated(self, arguments: ToolArguments) -> BaseModel:
        """Refuse a misnamed argument, however deep, since a default would take its place."""
        validate = partial(self._arguments.model_validate_json, to_json(arguments))
        try:
            return validate(extra="forbid")
        except ValidationError as error:
            problems = error.errors(include_url=False, include_input=False, include_context=False)
        with suppress(ValidationError):  # A model of the user's may allow other names.
            kept = extra_names(given := validate())
            if not (
                problems := [one for one in problems if not kept.intersection(one["loc"][-1:])]
            ):
                return given
        raise ArgumentError(to_json(problems).decode())
