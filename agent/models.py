"""The models that all calls share, and the threads that they run on."""

import logging
from dataclasses import dataclass, field
from typing import Protocol

from ..llm.protocol import Llm
from ..media.audio import Samples
from ..media.vad import SileroModel
from ..runtime.hardware import DEVICE, STT_LLM_NICENESS
from ..runtime.keys import api_key
from ..runtime.models.files import ModelError
from ..runtime.ray_serve import RAY
from ..runtime.scheduler import Scheduler
from ..stt.protocol import Stt
from ..tts.load import load_voices
from ..tts.profiles import PROFILES
from ..tts.speech import SpeechOptions
from ..tts.text.scripts import base_language
from ..tts.voice_set import Voices
from .api import Agent
from .settings import Settings, as_list

log = logging.getLogger(__name__)


class TurnModel(Protocol):
    def finished(self, pcm: Samples) -> float: ...


@dataclass
class Models:
    voices: Voices
    speech_options: SpeechOptions
    """How a call or a request is spoken, until it asks for something else."""
    vad: SileroModel
    stt: Stt | None = None
    llm: Llm | None = None
    smart_turn: TurnModel | None = None
    # Apart, so that a transcription, a token or a judgement never holds up audio that is due.
    tts_scheduler: Scheduler = field(default_factory=lambda: Scheduler("tts"))
    stt_llm_scheduler: Scheduler = field(
        default_factory=lambda: Scheduler("stt-llm", STT_LLM_NICENESS)
    )
    turn_scheduler: Scheduler = field(
        default_factory=lambda: Scheduler("end-of-turn", STT_LLM_NICENESS)
    )
    """For Smart Turn, which runs beside Whisper."""

    async def close(self) -> None:
        for model in (self.stt, self.llm):
            if model:
                await model.close()
        await self.voices.close()
        self.tts_scheduler.close()
        self.stt_llm_scheduler.close()
        self.turn_scheduler.close()


def load_models(settings: Settings, agent: Agent | None) -> Models:
    """Download what is missing, load and warm up. Blocks. Raises ModelError.

    Modules are imported as needed, so that a server pays no memory for what it doesn't run.
    """
    DEVICE.set(settings.device)
    tts_scheduler = Scheduler("tts")
    voices = load_voices(
        as_list(settings.voice), settings.fallback_voice, settings.language, tts_scheduler
    )
    speech_options = SpeechOptions(
        voices.default, PROFILES[settings.profile], settings.speed, settings.style
    )
    models = Models(voices, speech_options, SileroModel(), tts_scheduler=tts_scheduler)
    if agent:
        language = base_language(settings.language or voices.default.voice.language)
        language = None if language == "auto" else language
        if language == "zh" and not (settings.llm_model or agent.respond):
            log.warning("The built-in LLM knows little Mandarin: give --llm-url and --llm-model.")
        models.stt = _load_stt(settings, language, models.stt_llm_scheduler)
        models.smart_turn = _load_turn_model(settings.turn_model)
        models.llm = _load_llm(settings, agent, models.stt_llm_scheduler)
    return models


def _load_stt(settings: Settings, language: str | None, scheduler: Scheduler) -> Stt:
    if settings.stt_url and settings.stt_url.startswith(RAY):
        from ..stt.engines.ray_stt import RayStt

        return RayStt(settings.stt_url, language)
    if settings.stt_url:
        from ..stt.engines.remote import RemoteStt

        return RemoteStt(settings.stt_url, settings.stt_model or "", api_key("stt"), language)
    from ..stt.engines.whisper import DEFAULT_STT, Whisper

    return Whisper(settings.stt_model or DEFAULT_STT, language, scheduler)


def _load_llm(settings: Settings, agent: Agent, scheduler: Scheduler) -> Llm | None:
    if settings.llm_url:
        from ..llm.engines.remote import RemoteLlm

        return RemoteLlm(settings.llm_url, settings.llm_model or "", api_key("llm"))
    if settings.llm_model == "none":
        return None
    from ..llm.engines.local import DEFAULT_LLM, LocalLlm

    return LocalLlm(settings.llm_model or DEFAULT_LLM, scheduler, agent.instructions)


def _load_turn_model(path: str | None) -> TurnModel | None:
    from .turns.smart_turn import SmartTurn

    try:
        model = None if path == "none" else SmartTurn(path)
    except ModelError as error:
        if path:
            raise
        log.info("Turns end by the transcript alone. Smart Turn is not to be had: %s", error)
        return None
    log.info("Turns end by the transcript %s", "and Smart Turn" if model else "alone")
    return model
