"""The models that all calls share, and the threads that they run on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from ...languages.scripts import base_language
from ...llm.engines.chat_request import parse_options
from ...llm.load import load_llm, warn_if_weak_in
from ...llm.prompt import prompt_prefix
from ...llm.protocol import Llm, LlmError
from ...media.vad import Batcher, SileroModel
from ...runtime.hardware import DEVICE, RECOGNITION_NICENESS
from ...runtime.scheduler import Scheduler
from ...stt.load import load_stt
from ...stt.protocol import Stt
from ...tts.load import load_voices
from ...tts.options import SpeechOptions
from ...tts.profiles import PROFILES
from ...tts.text.chunker import warm_up_reading
from ...tts.voice_set import Voices
from ..api import Agent
from ..turn_models.learned import LearnedTurnModel
from ..turn_models.load import load_turn_model
from ..turn_models.protocol import TurnModel
from .settings import ModelSettings, as_list

_recognition = partial(Scheduler, niceness=RECOGNITION_NICENESS)


@dataclass
class Models:
    voices: Voices
    speech_options: SpeechOptions
    """How a call or a request is spoken, unless it asks for something else."""
    vad: Batcher
    stt: Stt | None = None
    llm: Llm | None = None
    turn_model: TurnModel = field(default_factory=LearnedTurnModel)
    vocabulary: Sequence[str] = ()
    # Each is a thread of its own, so that a transcription or a token never holds up due audio.
    tts_scheduler: Scheduler = field(default_factory=partial(Scheduler, "tts"))
    stt_scheduler: Scheduler = field(default_factory=partial(_recognition, "stt"))
    llm_scheduler: Scheduler = field(default_factory=partial(Scheduler, "llm"))
    turn_scheduler: Scheduler = field(default_factory=partial(_recognition, "end-of-turn"))

    @property
    def schedulers(self) -> list[Scheduler]:
        return [self.tts_scheduler, self.stt_scheduler, self.llm_scheduler, self.turn_scheduler]

    async def warm_up(self, instructions: str) -> None:
        """Wait until the voices and the LLM can answer at once. Raises ModelError."""
        await self.voices.warm_up()
        if self.llm:
            with suppress(LlmError):  # A call will meet it too, and report it.
                await self.llm.prepare(prompt_prefix(instructions, []))

    async def close(self) -> None:
        for model in (self.stt, self.llm):
            if model:
                await model.close()
        await self.voices.close()
        for scheduler in self.schedulers:
            scheduler.close()


def load_models(settings: ModelSettings, agent: Agent | None) -> Models:
    """Download, load and warm up the models. Blocks. Raises ModelError.

    Without an `agent`, the server only speaks the text it is sent, so it loads voices and the VAD.
    """
    DEVICE.set(settings.device)
    scheduler, named = Scheduler("tts"), as_list(settings.voice)
    voices = load_voices(named, settings.fallback_voice, settings.language, scheduler)
    warm_up_reading()
    manner = PROFILES[settings.profile], settings.speed, settings.style
    speech = SpeechOptions(voices.default, *manner, settings.read_lexicon())
    models = Models(voices, speech, SileroModel(), tts_scheduler=scheduler)
    if agent:
        language = base_language(settings.language or voices.default.voice.language)
        language = None if language == "auto" else language
        if not (settings.llm_model or agent.respond or agent.llm):
            warn_if_weak_in(language)
        if not agent.stt:
            url, model = settings.stt_url, settings.stt_model
            models.stt = load_stt(url, model, language, models.stt_scheduler)
        models.vocabulary = as_list(settings.vocabulary)
        models.turn_model = load_turn_model(settings.turn_model, models.stt, models.turn_scheduler)
    if agent and not agent.llm:
        models.llm = load_llm(
            settings.llm_url,
            settings.llm_model,
            agent.instructions,
            models.llm_scheduler,
            parse_options(as_list(settings.llm_option)),
        )
    return models
