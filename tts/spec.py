"""Parses the value of `--voice`."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl

# The options of each engine, beside `name`.
OPTIONS = {
    "piper": ["speaker"],
    "kokoro": ["model", "exact"],
    "voxcpm": ["reference", "text", "language"],
    "chattts": ["model", "language"],
    "remote": ["voice", "model", "language"],
    "elevenlabs": ["model", "language", "url"],
    "azure": ["language", "url"],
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
        if self.engine == "azure":
            return self.options.get("language") or azure_locale(self.argument)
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
        elif engine not in ("kokoro", "voxcpm", "chattts", "elevenlabs", "azure", "ray"):
            engine, argument = "piper", head
        options, known = dict(parse_qsl(fragment)), ["name", *OPTIONS[engine]]
        if unknown := [name for name in options if name not in known]:
            listed = ", ".join(known)
            raise ValueError(f"The {engine} engine has no option {unknown[0]!r}, only {listed}.")
        return cls(engine, argument, options)


def azure_locale(voice: str) -> str | None:
    """Return the locale that begins a name such as `en-US-JennyNeural`. A custom voice has none."""
    locale = re.match("([a-z]{2,3}(?:-[A-Z][a-z]{3})?-[A-Za-z]{2})-", voice)
    return locale[1] if locale else None
