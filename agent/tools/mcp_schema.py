"""Reads an MCP tool's input schema: what the model is shown, and which arguments may be sent."""

import copy
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import regex
from jsonschema import Draft7Validator, Draft202012Validator, FormatChecker, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.validators import extend
from referencing import Registry
from referencing.jsonschema import DRAFT202012

Schema = dict[str, Any]

MAX_PROBLEMS, MAX_PROBLEM_CHARS = 8, 400
PATTERN_TIMEOUT_S = 0.25
_COMBINERS = "allOf", "anyOf", "oneOf"
_FOR_OTHER_NAMES = "additionalProperties", "unevaluatedProperties"


class InputSchema:
    def __init__(self, listed: Schema) -> None:
        """Raises ValueError if it is not a JSON Schema."""
        self._schema = copy.deepcopy(listed)
        try:
            _modernise(self._schema)
            # No formats are checked, since Python's `re` refuses some of JavaScript's patterns.
            Draft202012Validator.check_schema(self._schema, format_checker=FormatChecker(()))
            # Without a registry of its own, jsonschema would fetch any URL in a `$ref`.
            self._validator = _Validator(self._schema, registry=Registry())
            self._resolver = Registry().resolver_with_root(
                DRAFT202012.create_resource(self._schema)
            )
            self.parameters = self._for_chat_apis()
            """The schema in a form that OpenAI takes. It refuses a whole request for one tool."""
        except Exception as error:  # A wrong type in any place raises its own kind of error.
            raise ValueError(type(error).__name__) from None

    def problems_with(self, arguments: dict[str, Any]) -> list[str]:
        """Say, for the model, why the tool must not run on these arguments. It may take a while."""
        misnamed = self._misnamed(arguments, [self._schema], "$")
        errors = (best_match([error]) for error in self._validator.iter_errors(arguments))
        invalid = (f"{error.json_path}: {error.message}" for error in errors)
        try:
            problems = list(islice(chain(misnamed, invalid), MAX_PROBLEMS))
        except Exception as error:  # Such as a `$ref` that leads nowhere, or a pattern's timeout.
            return [f"They could not be checked against the schema ({type(error).__name__})."]
        return [problem[:MAX_PROBLEM_CHARS] for problem in problems]

    def _for_chat_apis(self) -> Schema:
        """Flatten the top level, where OpenAI takes only an object with `properties`."""
        variants: dict[str, list[Any]] = {}
        for part in self._parts(self._schema, lambda branch: True):
            for name, variant in part.get("properties", {}).items():
                if variant not in variants.setdefault(name, []):
                    variants[name].append(variant)
        left_out = *_COMBINERS, "$ref", "enum", "const", "not"
        flat = {key: value for key, value in self._schema.items() if key not in left_out}
        flat["properties"] = {
            name: {"anyOf": each} if each[1:] else each[0] for name, each in variants.items()
        }
        always = self._parts(self._schema, lambda branch: False)
        if required := [name for part in always for name in part.get("required", [])]:
            flat["required"] = list(dict.fromkeys(required))
        return flat

    def _misnamed(self, value: Any, schemas: list[Any], path: str) -> Iterator[str]:
        """Find names that the schema doesn't know, at any depth.

        JSON Schema allows them unless it says otherwise, and servers drop them. So a tool that is
        given `order_id` for its `order` would run on the default.
        """

        def fits(branch: Any) -> bool:
            return self._validator.evolve(schema=branch).is_valid(value)

        parts = [part for schema in schemas for part in self._parts(schema, fits)]
        if isinstance(value, list):
            for at, item in enumerate(value):
                inner = [_schema_of_item(part, at) for part in parts]
                yield from self._misnamed(item, inner, f"{path}[{at}]")
        elif isinstance(value, dict):
            names = dict.fromkeys(name for part in parts for name in _names_in(part))
            others = [part[key] for part in parts for key in _FOR_OTHER_NAMES if key in part]
            # An object is free if it is a map, or if it names nothing and is not the top level.
            is_free = any(isinstance(one, dict) and one for one in others)
            is_free |= not names and path != "$"
            # One that takes anything besides is free only when no name can have been meant.
            is_free |= any(one is not False for one in others) and names.keys() <= value.keys()
            for name, item in value.items():
                inner = [one for part in parts for one in _schemas_of_name(part, name)]
                if inner or is_free or name in names:
                    yield from self._misnamed(item, inner or others, f"{path}.{name}")
                else:
                    known = ", ".join(names) or "none"
                    yield f"{path}: {name!r} is not a known name. The names are: {known}."

    def _parts(self, schema: Any, applies: Callable[[Any], bool]) -> Iterator[Schema]:
        """Yield the schema, and those that it includes. `applies` picks among alternatives."""
        if not isinstance(schema, dict):
            return
        yield schema
        included = [*schema.get("allOf", [])]
        if "$ref" in schema:
            included.append(self._resolver.lookup(schema["$ref"]).contents)
        alternatives = [*schema.get("anyOf", []), *schema.get("oneOf", [])]
        alternatives += [schema[key] for key in ("then", "else") if key in schema]
        for key in ("dependentSchemas", "dependencies"):
            alternatives += [one for one in schema.get(key, {}).values() if isinstance(one, dict)]
        for one in chain(included, filter(applies, alternatives)):
            yield from self._parts(one, applies)


def input_schema(listed: Schema) -> InputSchema:
    """Read a schema only once, though a setup function may make its server anew for each call."""
    return _read(json.dumps(listed, allow_nan=False))


@lru_cache(maxsize=1024)
def _read(text: str) -> InputSchema:
    return InputSchema(json.loads(text))


def _modernise(schema: Any) -> None:
    """Rewrite older drafts as the one of 2020, in place. The TypeScript SDK writes draft 7."""
    if not isinstance(schema, dict):
        return
    _tidy(schema)
    if isinstance(schema.get("items"), list):
        schema["prefixItems"], schema["items"] = schema["items"], schema.pop("additionalItems", {})
    for flag, bound in ("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum"):
        if isinstance(schema.get(flag), bool) and schema.pop(flag) and bound in schema:
            schema[flag] = schema.pop(bound)
    for name, inner in schema.get("properties", {}).items():
        has_flag = isinstance(inner, dict) and isinstance(inner.get("required"), bool)
        if has_flag and inner.pop("required") and name not in schema.setdefault("required", []):
            schema["required"].append(name)
    if "array" in schema.get("type", ""):
        schema.setdefault("items", {})  # It means the same, and OpenAI demands it.
    for inner in DRAFT202012.subresources_of(schema):
        _modernise(inner)


def _tidy(schema: Schema) -> None:
    """Mend what generators write against the draft of 2020, though its meaning is plain."""
    for key, value in list(schema.items()):
        is_unset = value is None and key not in ("const", "default")  # Go writes an empty list so.
        is_place = key == "$id" and str(value).startswith("#")
        is_one_example = key == "examples" and not isinstance(value, list)
        if key == "$schema" or is_unset or is_place or is_one_example:
            del schema[key]
    if schema.get("nullable") is True and isinstance(schema.get("type"), str):  # OpenAPI's form.
        schema["type"] = list(dict.fromkeys([schema["type"], "null"]))


def _names_in(schema: Schema) -> list[str]:
    return [*schema.get("properties", {}), *schema.get("required", [])]


def _schemas_of_name(schema: Schema, name: str) -> Iterator[Any]:
    if name in schema.get("properties", {}):
        yield schema["properties"][name]
    for pattern, inner in schema.get("patternProperties", {}).items():
        if _matches(pattern, name):
            yield inner


def _schema_of_item(schema: Schema, at: int) -> Any:
    first = schema.get("prefixItems", [])
    return first[at] if at < len(first) else schema.get("items")


def _matches(pattern: str, text: str) -> bool:
    """Match with `regex`, which reads `\\p{L}`, has a time limit and lets other threads run.

    With `re`, a caller could spell out a text on which a careless pattern stalls every call.
    """
    with suppress(regex.error):  # What only JavaScript can read is left to the server.
        return bool(regex.search(pattern, text, timeout=PATTERN_TIMEOUT_S, concurrent=True))
    return True


def _pattern(validator: Any, pattern: str, value: Any, _: Schema) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _by_pattern(validator: Any, inner: Schema, value: Any, _: Schema) -> Iterator[ValidationError]:
    """Check `patternProperties`, which jsonschema would match with `re`."""
    for name, item in value.items() if isinstance(value, dict) else ():
        for one in _schemas_of_name({"patternProperties": inner}, name):
            yield from validator.descend(item, one, path=name)


def _others(validator: Any, inner: Any, value: Any, schema: Schema) -> Iterator[ValidationError]:
    """Check `additionalProperties`, for which jsonschema would match the patterns again."""
    if isinstance(value, dict):
        rest = {name: value[name] for name in value if not list(_schemas_of_name(schema, name))}
        yield from Draft7Validator.VALIDATORS["additionalProperties"](validator, inner, rest, {})


def _multiple_of(validator: Any, step: float, value: Any, _: Schema) -> Iterator[ValidationError]:
    """Divide exactly. In floating point, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


_Validator = extend(
    Draft202012Validator,
    {
        "pattern": _pattern,
        "patternProperties": _by_pattern,
        "additionalProperties": _others,
        "multipleOf": _multiple_of,
        "dependencies": Draft7Validator.VALIDATORS["dependencies"],
    },
)
