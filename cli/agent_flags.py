"""The flags that set an agent up, which `serve` and `bridge` share."""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

from ..runtime.plugins import load_object
from ..tts.profiles import PROFILES

if TYPE_CHECKING:
    from ..server.cluster.slot import WorkerSlot
    from ..server.service import Service


class _Listed(click.types.StringParamType):
    envvar_list_splitter = ","


class _Options(click.types.StringParamType):
    def split_envvar_value(self, rv: str) -> list[str]:
        """Split only at a comma that a name follows, since JSON has commas of its own."""
        return re.split(r",\s*(?=\w+=)", rv)


def flag(name: str, **settings: Any) -> Callable[[Any], Any]:
    variable = "VOXLINE_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, envvar=variable, **settings)


def list_flag(name: str, **settings: Any) -> Callable[[Any], Any]:
    return flag(name, multiple=True, type=_Listed(), **settings)


_FLAGS = [
    list_flag(
        "--media-address",
        metavar="IP",
        help="Use only this local address for media. Repeatable.  [default: all]",
    ),
    flag(
        "--agent",
        default="chat",
        metavar="chat|none|FILE:NAME",
        help="The built-in chat; none, to only speak the text it is sent; or your own, "
        "as in bot.py:agent.",
    ),
    flag(
        "--barge-in",
        default="pause",
        type=click.Choice(["pause", "duck", "off"]),
        help="What a reply does when the caller makes a sound: stop, get quieter, or carry on.",
    ),
    flag(
        "--turn-model",
        metavar="FILE|none",
        help="Smart Turn's ONNX file, for any recogniser but Parakeet.  "
        "[default: from the hub, if it downloads]",
    ),
    list_flag(
        "--voice",
        metavar="VOICE",
        help="A Piper voice's name or file, kokoro:NAME, voxcpm:MODEL, chattts:SEED, "
        "elevenlabs:ID, azure:NAME, a speech endpoint's URL, ray:URL, or FILE.py:NAME. "
        "Repeatable; the first is the default.  "
        "[default: en_US-ljspeech-medium, en_US-john-medium]",
    ),
    flag(
        "--fallback-voice",
        metavar="VOICE",
        help="Speaks what another voice fails at or can't read.",
    ),
    flag(
        "--profile",
        default="fast",
        type=click.Choice(list(PROFILES)),
        help="Whether speech starts soon or in long, natural chunks.",
    ),
    flag(
        "--device",
        default="cpu",
        type=click.Choice(["cpu", "cuda"]),
        help="Where Piper, Kokoro and Whisper run.",
    ),
    flag("--speed", default=1.0, help="From 0.25 to 4; 1 is the voice's own pace."),
    flag("--style", help="How to speak, for voices that take instructions."),
    flag("--lexicon", metavar="FILE", help="Words with a respelling, /IPA/ or pinyin for each."),
    flag("--greeting", help="Said when a call connects. Without it the caller speaks first."),
    flag(
        "--apology",
        metavar="TEXT|none",
        help="Said when a turn can't be answered.  [default: a short one in the call's language]",
    ),
    flag(
        "--stt-url",
        help="An OpenAI-compatible transcription endpoint, whose key is read from "
        "VOXLINE_STT_API_KEY; or ray:URL.",
    ),
    flag(
        "--stt-model",
        help="The endpoint's model; without --stt-url, parakeet, a Whisper size, a hub name or "
        "a folder.  [default: parakeet for its languages, or else openai/whisper-base]",
    ),
    list_flag(
        "--vocabulary",
        metavar="WORDS",
        help="A name or term that callers may say, to be recognised and spelled so. Repeatable.",
    ),
    flag(
        "--language",
        help="The callers' language, such as en, or auto. zh also picks a Mandarin voice.  "
        "[default: the first voice's]",
    ),
    flag(
        "--llm-url",
        help="An OpenAI-compatible endpoint, such as http://127.0.0.1:11434/v1. "
        "Its key is read from VOXLINE_LLM_API_KEY.",
    ),
    flag(
        "--llm-model",
        help="The endpoint's model; without --llm-url, a hub name, a folder or none.  "
        "[default: HuggingFaceTB/SmolLM2-360M-Instruct]",
    ),
    flag(
        "--llm-option",
        multiple=True,
        type=_Options(),
        metavar="NAME=VALUE",
        help="A field for every request to --llm-url, such as reasoning_effort=none. "
        "The value may be JSON. Repeatable.",
    ),
    flag(
        "--no-speculate",
        is_flag=True,
        help="Ask the LLM only once a turn has ended: slower, but no request is wasted.",
    ),
    flag(
        "--record",
        metavar="FOLDER",
        help="Keep each call there, as a stereo WAV file and a JSON transcript.  [default: off]",
    ),
]


def agent_flags(command: Any) -> Any:
    for add in reversed(_FLAGS):
        command = add(command)
    return command


def make_service(flags: Mapping[str, Any], slot: "WorkerSlot | None" = None) -> "Service":
    """Turn the flags that click has parsed into typed settings, and those into a service."""
    from ..agent.prepared import AgentFlags
    from ..server.config import ServerConfig
    from ..server.service import Service

    agent, apology = flags["agent"], flags["apology"]
    if agent not in ("chat", "none") and not re.fullmatch(r".+\.py:\w+", agent):
        raise click.UsageError("--agent is chat, none, or a file and a name, as in bot.py:agent.")
    try:
        chosen = None if agent in ("chat", "none") else load_object(agent)
        given = AgentFlags(greeting=flags["greeting"], apology="" if apology == "none" else apology)
        return Service(chosen, ServerConfig.from_flags(flags), agent != "none", slot, given)
    except (TypeError, ValueError) as error:
        raise click.UsageError(str(error)) from None


@contextlib.contextmanager
def reporting_errors() -> Iterator[None]:
    """Report a failure to listen, load a model or join a room as a one-line error."""
    from ..runtime.models.files import ModelError
    from ..server.http.errors import HttpError
    from ..server.http.listening import ListenError

    try:
        yield
    except (HttpError, ListenError, ModelError) as error:
        raise click.ClickException(str(error)) from None
