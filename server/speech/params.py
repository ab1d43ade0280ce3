"""The fields that the speech route and the speech WebSocket share."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from ...agent.events import RequestError
from ...tts.options import SpeechOptions
from ...tts.profiles import ProfileName
from ...tts.voice_set import Voices
from ..http.speech_fields import Speed, Style, VoiceName, changed_speech

MAX_INPUT_CHARS = 20_000  # Over twenty minutes of English.


class SpeechParams(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True)

    model: str | None = None
    """This has no effect, since each voice belongs to one model."""
    voice: VoiceName | None = None
    speed: Speed | None = None
    instructions: Style | None = None
    profile: ProfileName | None = None
    sample_rate: Literal[24_000] | None = None

    def apply(self, base: SpeechOptions, voices: Voices) -> SpeechOptions:
        # If they were ignored, these would give speech in a voice that was not asked for.
        for name in ("ref_audio", "speaker_embedding", "speaker"):
            if (self.model_extra or {}).get(name) is not None:
                raise RequestError("unsupported_parameter", f"{name}: choose a `voice` instead.")
        return changed_speech(base, voices, self.voice, self.speed, self.profile, self.instructions)
