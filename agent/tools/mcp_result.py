"""Turns the result of an MCP tool into the text that the model reads."""

import json
from collections.abc import Iterator
from typing import Any

from mcp import types

from .tool import MAX_RESULT_CHARS


def result_text(result: types.CallToolResult) -> str:
    text = "\n".join(map(_text_of, result.content))
    text = text[: MAX_RESULT_CHARS + 1]  # One more than fits, so that the model is told of the cut.
    # Most servers give the same data twice, but some give only a summary as text.
    data = result.structured_content
    if data is not None and not (text and all(_holds(text, one) for one in _values_in(data))):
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


def _values_in(data: Any) -> Iterator[Any]:
    if isinstance(data, dict | list):
        for value in data.values() if isinstance(data, dict) else data:
            yield from _values_in(value)
    else:
        yield data


def _holds(text: str, value: Any) -> bool:
    spellings = str(value), json.dumps(value), json.dumps(value, ensure_ascii=False)
    return any(spelling in text for spelling in spellings)
