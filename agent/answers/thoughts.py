"""Takes a model's inline reasoning out of its text, before anybody can read or hear it."""

import re

from ...tts.text.markup.blocks import REASONING_TAGS

_CLOSING_OF = {
    **{f"<{tag}>": f"</{tag}>" for tag in REASONING_TAGS},
    "<seed:think>": "</seed:think>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel|>analysis": "<|end|>",
    "<|channel>thought": "<channel|>",
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
}
# In lower case, "[think]" is a stage direction.
_OPENING = re.compile(
    "(?-i:\\[THINK\\])|" + "|".join(re.escape(mark) for mark in _CLOSING_OF if mark != "[think]"),
    re.I | re.A,
)


class ThoughtFilter:
    """Filters one streamed text. It holds back only what may be the start of a mark."""

    def __init__(self) -> None:
        self._held, self._closing = "", ""
        self._has_text = self._has_thought = False

    def take(self, text: str) -> str:
        """Return as much of the text so far as is known to be no thought."""
        text, shown = self._held + text, ""
        while found := self._next_mark(text):
            shown += "" if self._closing else text[: found.start()]
            self._closing = "" if self._closing else _CLOSING_OF[found[0].lower()]
            text, self._has_thought = text[found.end() :], True
        at = _start_of_mark(text, [self._closing] if self._closing else list(_CLOSING_OF))
        self._held = text[at:]
        shown += "" if self._closing else text[:at]
        # The blank lines that follow a thought are no part of the answer.
        shown = shown.lstrip() if self._has_thought and not self._has_text else shown
        self._has_text |= bool(shown.strip())
        return shown

    def finish(self) -> str:
        """Return what was held back. A thought that was never closed stays hidden."""
        return "" if self._closing else self._held

    def _next_mark(self, text: str) -> re.Match[str] | None:
        if self._closing:
            return re.search(re.escape(self._closing), text, re.I | re.A)
        return _OPENING.search(text)


def _start_of_mark(text: str, marks: list[str]) -> int:
    """Return where the text's end begins one of the marks, or else the text's length."""
    for at in range(max(0, len(text) - max(map(len, marks))), len(text)):
        if text[at] in "<[◁" and any(mark.startswith(text[at:].lower()) for mark in marks):
            return at
    return len(text)
