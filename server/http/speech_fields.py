"""What a request for speech may ask for, on any transport, and the voice that it then gets."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from ...agent.events import RequestError
from ...tts.profiles import PROFILES, ProfileName
from ...tts.speech import MAX_SPEED, MAX_STYLE_CHARS, MIN_SPEED, SpeechOptions
from ...tts.voice_set import Voices

MAX_INPUT_CHARS = 20_000  # Over twenty minutes of English.
OPENAI_VOICES = frozenset(
    [
        "alloy",
        "ash",
        "ballad",
        "cedar",
        "coral",
        "echo",
        "fable",
        "marin",
        "nova",
        "onyx",
        "sage",
        "shimmer",
        "verse",
    ]
)


def _by_id(voice: Any) -> Any:
    return voice["id"] if isinstance(voice, dict) and "id" in voice else voice


VoiceName = Annotated[str, Field(max_length=512), BeforeValidator(_by_id)]
Speed = Annotated[float, Field(ge=MIN_SPEED, le=MAX_SPEED)]
Style = Annotated[str, Field(max_length=MAX_STYLE_CHARS), AfterValidator(str.strip)]


class SpeechParams(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True)

    model: str | None = None
    """Of no effect: each voice belongs to one model."""
    voice: VoiceName | None = None
    speed: Speed | None = None
    instructions: Style | None = None
    profile: ProfileName | None = None
    sample_rate: Literal[24_000] | None = None

    def speech_options(self, base: SpeechOptions, voices: Voices) -> SpeechOptions:
        # Left out in silence, these would give speech in a voice that was not asked for.
        for name in ("ref_audio", "speaker_embedding", "speaker"):
            if (self.model_extra or {}).get(name) is not None:
                raise RequestError("unsupported_parameter", f"{name}: choose a `voice` instead.")
        return changed(base, voices, self.voice, self.speed, self.profile, self.instructions)


def changed(
    base: SpeechOptions,
    voices: Voices,
    voice: str | None,
    speed: float | None,
    profile: ProfileName | None,
    style: str | None,
) -> SpeechOptions:
    """`base`, with what is not None. A name is only ever looked up among the loaded voices."""
    runner = base.runner if voice is None else voices.get(voice)
    if not runner and voice not in OPENAI_VOICES:
        known = ", ".join(one.voice.name for one in voices.all)
        raise RequestError("unknown_voice", f"Unknown voice {voice!r}. Loaded: {known}.")
    return replace(
        base,
        runner=runner or voices.default,
        speed=speed or base.speed,
        profile=PROFILES[profile] if profile else base.profile,
        style=base.style if style is None else style or None,
    )
