"""Parses the value of `--voice`."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl

# The options of each engine, beside `name`.
OPTIONS = {
    "piper": ["speaker"],
    "kokoro": ["model"],
    "voxcpm": ["reference", "text", "language"],
    "chattts": ["model", "language"],
    "remote": ["voice", "model", "language"],
    "ray": [],
    "python": [],
}


@dataclass(frozen=True)
class VoiceSpec:
    """The parts of `engine:argument#option=value&...`."""

    engine: str
    argument: str
    options: dict[str, str]

    @property
    def language(self) -> str | None:
        """The voice's language, if it can be known without loading the voice."""
        locale = re.search(r"\b([a-z]{2,3}_[A-Z]{2})-[^/]*$", self.argument)
        return locale[1] if locale and self.engine == "piper" else self.options.get("language")

    @classmethod
    def parse(cls, voice: str) -> "VoiceSpec":
        """Parse a `--voice` value. Raises ValueError for an unknown option."""
        head, hash_sign, fragment = voice.rpartition("#")
        if not (hash_sign and "=" in fragment):
            head, fragment = voice, ""
        engine, _, argument = head.partition(":")
        if engine in ("http", "https"):
            engine, argument = "remote", head
        elif head.rpartition(":")[0].endswith(".py"):
            engine, argument = "python", head
        elif engine not in ("kokoro", "voxcpm", "chattts", "ray"):
            engine, argument = "piper", head
        options, known = dict(parse_qsl(fragment)), ["name", *OPTIONS[engine]]
        if unknown := [name for name in options if name not in known]:
            listed = ", ".join(known)
            raise ValueError(f"A {engine} voice has no option {unknown[0]!r}, only {listed}.")
        return cls(engine, argument, options)
