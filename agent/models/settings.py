"""The server-wide settings that choose the models and how callers may interrupt."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Literal, TypeVar, cast, get_args
from urllib.parse import urlsplit

from ...llm.engines.chat_request import parse_options
from ...runtime.endpoint import is_http_url
from ...runtime.hardware import Device
from ...runtime.keys import api_key
from ...runtime.ray_serve import RAY
from ...stt.protocol import MAX_VOCABULARY_CHARS
from ...tts.options import MAX_SPEED, MAX_STYLE_CHARS, MIN_SPEED
from ...tts.profiles import PROFILES, ProfileName
from ...tts.spec import VoiceSpec
from ...tts.text.lexicon import Lexicon
from ...tts.voice import Voice

T = TypeVar("T")
BargeIn = Literal["pause", "duck", "off"]


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """The fields are flags of `voxline serve`, with None for the default. Raises ValueError."""

    voice: str | Voice | Sequence[str | Voice] = ()
    fallback_voice: str | Voice | None = None
    profile: ProfileName = "fast"
    speed: float = 1.0
    style: str | None = None
    lexicon: str | PathLike[str] | None = None
    stt_url: str | None = None
    stt_model: str | None = None
    vocabulary: str | Sequence[str] = ()
    language: str | None = None
    llm_url: str | None = None
    llm_model: str | None = None
    llm_option: str | Sequence[str] = ()
    no_speculate: bool = False
    turn_model: str | None = None
    barge_in: BargeIn = "pause"
    device: Device = "cpu"

    def __post_init__(self) -> None:
        if self.barge_in not in get_args(BargeIn):
            raise ValueError(f"--barge-in is one of {', '.join(get_args(BargeIn))}.")
        if self.device not in get_args(Device):
            raise ValueError(f"--device is one of {', '.join(get_args(Device))}.")
        if self.profile not in PROFILES:
            raise ValueError(f"--profile is one of {', '.join(PROFILES)}.")
        if not MIN_SPEED <= self.speed <= MAX_SPEED:
            raise ValueError(f"--speed is from {MIN_SPEED} to {MAX_SPEED:g}.")
        if len(self.style or "") > MAX_STYLE_CHARS:
            raise ValueError(f"--style may have {MAX_STYLE_CHARS} characters at most.")
        self.read_lexicon()
        words = as_list(self.vocabulary)
        if not all(isinstance(word, str) and word.isprintable() for word in words):
            raise ValueError("--vocabulary takes words or short phrases, as plain text.")
        if len(", ".join(words)) > MAX_VOCABULARY_CHARS:
            raise ValueError(f"--vocabulary may have {MAX_VOCABULARY_CHARS} characters in all.")
        for voice in [*as_list(self.voice), self.fallback_voice]:
            if isinstance(voice, str):
                VoiceSpec.parse(voice)
        if parse_options(as_list(self.llm_option)) and not self.llm_url:
            raise ValueError("--llm-option needs --llm-url: the local LLM takes no options.")
        endpoints = ("llm", self.llm_url, self.llm_model), ("stt", self.stt_url, self.stt_model)
        for role, url, model in endpoints:
            if role == "stt" and url and url.startswith(RAY):
                if model or not is_http_url(url.removeprefix(RAY)):
                    example = f"{RAY}http://127.0.0.1:8000/stt"
                    raise ValueError(
                        f"--stt-url: Give a URL such as {example}, and no --stt-model."
                    )
                continue
            if url and not is_http_url(url):
                raise ValueError(f"--{role}-url: Give a URL such as http://127.0.0.1:11434/v1.")
            if url and not model:
                raise ValueError(f"--{role}-url needs --{role}-model, the model's name there.")
            if url and "@" in urlsplit(url).netloc and api_key(role):
                raise ValueError(f"Give a password in --{role}-url or a key, not both.")

    def read_lexicon(self) -> Lexicon:
        return Lexicon.read(self.lexicon) if self.lexicon else Lexicon()


def as_list(value: T | Sequence[T]) -> list[T]:
    """Return a setting that may be given once or several times as a list without repeats."""
    is_several = isinstance(value, Sequence) and not isinstance(value, str)
    several = cast(Sequence[T], value if is_several else [value])
    return [one for at, one in enumerate(several) if one not in several[:at]]
