"""Turns the result of an MCP tool into the text that the model reads."""

import json
from contextlib import suppress
from typing import Any

from mcp import types

from .tool import MAX_RESULT_CHARS


def result_text(result: types.CallToolResult) -> str:
    parts, data = list(map(_text_of, result.content)), result.structured_content
    text = "\n".join(parts)
    # Most servers give the same data twice, but some give only a summary as text.
    if data is not None and len(text) <= MAX_RESULT_CHARS and not _repeats(data, parts):
        text = f"{text}\n{json.dumps(data, ensure_ascii=False)}".lstrip()
    return f"Error: {text}" if result.is_error else text


def _text_of(part: types.ContentBlock) -> str:
    match part:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.EmbeddedResource(resource=resource):
            return f"[A file that you can't read: {resource.uri}]"
        case types.ResourceLink():
            return " ".join(filter(None, [f"[{part.name}]({part.uri})", part.description]))
        case _:
            return f"[Content that you can't read: {part.mime_type}]"


def _repeats(data: Any, parts: list[str]) -> bool:
    """Tell whether the parts are the data itself. The Python SDK wraps all but an object."""
    if isinstance(data, dict) and data.keys() == {"result"} and _repeats(data["result"], parts):
        return True
    if isinstance(data, list) and 0 < len(data) == len(parts) and all(map(_spells, parts, data)):
        return True
    return any(_spells(part, data) for part in parts)


def _spells(text: str, value: Any) -> bool:
    with suppress(ValueError, RecursionError):
        return text == value or json.loads(text) == value
    return False
