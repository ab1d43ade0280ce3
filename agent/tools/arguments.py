"""Checks that a tool's arguments mean just what the model wrote."""

import json
import re
from datetime import date, time, timedelta
from itertools import zip_longest
from math import isinf, isnan
from typing import Any

from pydantic import BaseModel

ToolArguments = dict[str, Any]

_NUMBER = re.compile(r"-?[\d.e+]+")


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
    """Refuse a conversion that makes a value up, such as true to 1, or 1830 to a time of day."""
    if isinstance(taken, dict):
        given = sent if isinstance(sent, dict) else {}  # An alias hides what was sent.
        for name, value in taken.items():
            check_conversion(given.get(str(name)), value, f"{path}.{name}")
    elif isinstance(taken, list | tuple | set | frozenset):
        for one, other in zip_longest(sent if isinstance(sent, list) else (), taken):
            check_conversion(one, other, f"{path}[]")
    elif isinstance(taken, date | time | timedelta) and _NUMBER.fullmatch(str(sent)):
        raise ArgumentError(f"{path} must be written as in ISO 8601, and not as a number.")
    elif type(taken) in (int, float) and (isinstance(sent, bool) or _is_made_up(sent, taken)):
        raise ArgumentError(f"{path} must be a finite number.")


def extra_names(value: Any) -> set[str]:
    """Return the names that models which take any name have kept, anywhere in the value."""
    names = set(value.model_extra or ()) if isinstance(value, BaseModel) else set[str]()
    value = dict(value) if isinstance(value, BaseModel) else value
    if isinstance(value, dict | list | tuple):
        names.update(*map(extra_names, value.values() if isinstance(value, dict) else value))
    return names


def _is_made_up(sent: Any, number: object) -> bool:
    """An infinity that was not sent is a default."""
    return isinstance(number, float) and (isnan(number) or (isinf(number) and sent is not None))


def _each_once(pairs: list[tuple[str, Any]]) -> ToolArguments:
    if len(arguments := dict(pairs)) < len(pairs):
        raise ArgumentError("a name is given twice.")
    return arguments
