"""Loads the voices that `--voice` names."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from ..languages.english import ENGLISH
from ..languages.known import known_languages, language_for
from ..languages.scripts import base_language, scripts_of_language
from ..runtime.models.files import ModelError
from ..runtime.plugins import load_object
from ..runtime.scheduler import Scheduler
from .running.runner import VoiceRunner
from .spec import OPTIONS, VoiceSpec
from .voice import Voice
from .voice_set import Voices

log = logging.getLogger(__name__)

_EXTRAS = "voxcpm", "chattts"


def load_voices(
    voices: Sequence[str | Voice],
    fallback: str | Voice | None,
    language: str | None,
    scheduler: Scheduler,
    max_defaults: int | None = None,
) -> Voices:
    """Load the voices, downloading what is missing. It blocks. Raises ModelError.

    If no voice is named, the language's defaults are loaded, or the first `max_defaults` of them.
    """
    asked = base_language(language or "auto")
    names = voices or _default_voices(asked)[:max_defaults]
    loaded = {voice: _load(voice, language, scheduler) for voice in names}
    if asked not in ("auto", *(base_language(one.voice.language) for one in loaded.values())):
        log.warning("The language is %r, but no voice is of that language.", language)
    backup = (loaded.get(fallback) or _load(fallback, language, scheduler)) if fallback else None
    return Voices(list(loaded.values()), backup)


def in_voice_folder(file: str) -> Path | None:
    """Return that file in VOXLINE_VOICE_DIR, if it exists. The folder is tried before the hub."""
    folder = os.environ.get("VOXLINE_VOICE_DIR")
    path = Path(folder, file).expanduser() if folder else None
    return path if path and path.is_file() else None


def _default_voices(code: str) -> Sequence[str]:
    if voices := (ENGLISH if code == "auto" else language_for(code)).voices:
        return voices
    *others, last = (language.code for language in known_languages() if language.voices)
    raise ModelError(
        f"There is no default voice for the language {code!r}, only for {', '.join(others)} and "
        f"{last}. Give --voice one that speaks it, such as Piper's de_DE-thorsten-medium for de."
    )


def _load(voice: str | Voice, language: str | None, scheduler: Scheduler) -> VoiceRunner:
    if not isinstance(voice, str):
        return VoiceRunner(_validated(voice))
    spec = VoiceSpec.parse(voice)
    name = spec.options.pop("name", None)
    language = spec.language or language
    if "language" in OPTIONS[spec.engine] and language not in (None, "auto"):
        spec.options["language"] = language
    try:
        runner = _load_engine(spec, scheduler)
    except ImportError as error:
        if spec.engine not in _EXTRAS or (error.name or "").startswith("voxline"):
            raise
        extra = f"the extra voxline[{spec.engine}]: pip install '.[{spec.engine}]' in a checkout"
        raise ModelError(f"{error.name or error} is missing. Install {extra}.") from error
    runner.voice.name = name or runner.voice.name
    return runner


def _load_engine(spec: VoiceSpec, scheduler: Scheduler) -> VoiceRunner:
    """Import and construct an engine. The imports are local so that unused engines cost nothing."""
    argument, options = spec.argument, spec.options
    bilingual = scripts_of_language("zh")
    match spec.engine:
        case "piper":
            from .engines.piper import PiperVoice

            voice = PiperVoice(str(in_voice_folder(f"{argument}.onnx") or argument), **options)
            return VoiceRunner(voice, voice.scripts, scheduler)
        case "kokoro":
            from .engines.kokoro.voice import DEFAULT_VOICE, KokoroVoice

            argument = argument or DEFAULT_VOICE
            voice = KokoroVoice(str(in_voice_folder(f"{argument}.bin") or argument), **options)
            stepper = scheduler if voice.streams else None
            return VoiceRunner(voice, scripts_of_language(voice.language), stepper)
        case "voxcpm":
            from .engines.voxcpm import VoxCpmVoice

            voice = VoxCpmVoice(argument, **options)
            return VoiceRunner(voice, None if voice.is_version_2 else bilingual)
        case "chattts":
            from .engines.chattts import ChatTtsVoice

            return VoiceRunner(ChatTtsVoice(argument, **options), bilingual)
        case "remote":
            from .engines.remote import RemoteVoice

            return VoiceRunner(RemoteVoice(argument, **options))
        case "elevenlabs":
            from .engines.hosted.elevenlabs import ElevenLabsVoice

            return VoiceRunner(ElevenLabsVoice(argument, **options))
        case "azure":
            from .engines.hosted.azure import AzureVoice

            voice = AzureVoice(argument, **options)
            return VoiceRunner(voice, voice.scripts)
        case "ray":
            from .engines.ray_voice import RayVoice

            voice = RayVoice(argument)
            return VoiceRunner(voice, voice.scripts)
    try:
        found = load_object(argument)
        return VoiceRunner(_validated(found() if isinstance(found, type) else found))
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"Could not load the voice {argument}: {error}") from error


def _validated(voice: object) -> Voice:
    if not isinstance(voice, Voice):
        raise ModelError(f"{voice!r:.80} is not a voxline.tts.Voice.")
    name, rate = getattr(voice, "name", None), getattr(voice, "rate", None)
    if not (name and isinstance(name, str) and isinstance(rate, int) and 8000 <= rate <= 192_000):
        raise ModelError(f"{type(voice).__name__} needs a `name`, and a `rate` such as 24000.")
    return voice
