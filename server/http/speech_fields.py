"""The request fields that choose a voice and its manner, in Realtime and in the speech API."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from ...agent.events import RequestError
from ...tts.options import MAX_SPEED, MAX_STYLE_CHARS, MIN_SPEED, SpeechOptions
from ...tts.profiles import PROFILES, ProfileName
from ...tts.running.runner import VoiceRunner
from ...tts.voice_set import Voices

_OPENAI_VOICES = "alloy ash ballad cedar coral echo fable marin nova onyx sage shimmer verse"


def _by_id(voice: Any) -> Any:
    return voice["id"] if isinstance(voice, dict) and "id" in voice else voice


VoiceName = Annotated[str, Field(max_length=512), BeforeValidator(_by_id)]
Speed = Annotated[float, Field(ge=MIN_SPEED, le=MAX_SPEED)]
Style = Annotated[str, Field(max_length=MAX_STYLE_CHARS), AfterValidator(str.strip)]


def changed_speech(
    base: SpeechOptions,
    voices: Voices,
    voice: str | None,
    speed: float | None,
    profile: ProfileName | None,
    style: str | None,
    default: VoiceRunner | None = None,
) -> SpeechOptions:
    """Return `base` with each value that is not None. Only a loaded voice can be named."""
    runner = base.runner if voice is None else voices.get(voice)
    if not runner and voice not in _OPENAI_VOICES.split():  # Those mean the default voice.
        known = ", ".join(one.voice.name for one in voices.all)
        raise RequestError("unknown_voice", f"Unknown voice {voice!r}. Loaded: {known}.")
    return replace(
        base,
        runner=runner or default or voices.default,
        speed=speed or base.speed,
        profile=PROFILES[profile] if profile else base.profile,
        style=base.style if style is None else style or None,
    )
