"""Checks that a tool's arguments mean just what the model wrote."""

import json
import math
from typing import Any

ToolArguments = dict[str, Any]


class ArgumentError(ValueError):
    """The tool must not run. The message tells the model why."""


def parse_arguments(text: str) -> ToolArguments:
    """Read a JSON object in which each name stands once and each number is finite."""
    try:
        arguments = json.loads(text.strip() or "{}", object_pairs_hook=_each_once)
        json.dumps(arguments, allow_nan=False, ensure_ascii=False).encode()
    except ArgumentError:
        raise
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise ArgumentError("they are not a valid JSON object with finite numbers.")
    return arguments


def are_well_formed(text: str) -> bool:
    try:
        parse_arguments(text)
    except ArgumentError:
        return False
    return True


def check_conversion(sent: Any, taken: Any, path: str = "$") -> None:
    """Refuse the conversions that make a number up: "NaN" or "inf" as a float, and true as 1."""
    if isinstance(sent, dict) and isinstance(taken, dict):
        names = sent if sent.keys() <= taken.keys() else taken  # Keys may be converted too.
        for name, value in zip(names, sent.values(), strict=False):
            check_conversion(value, taken[name], f"{path}.{name}")
    elif isinstance(sent, list) and isinstance(taken, list | tuple | set | frozenset):
        for one, other in zip(sent, taken, strict=False):
            check_conversion(one, other, f"{path}[]")
    elif type(taken) in (int, float) and (isinstance(sent, bool) or not abs(taken) < math.inf):
        raise ArgumentError(f"{path} must be a finite number.")


def _each_once(pairs: list[tuple[str, Any]]) -> ToolArguments:
    if len(arguments := dict(pairs)) < len(pairs):
        raise ArgumentError("a name is given twice.")
    return arguments
