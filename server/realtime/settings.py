"""Translates between Realtime's session object and a call's settings."""

from dataclasses import dataclass, replace
from typing import Self

from ...agent.config import CallConfig, ResponseConfig
from ...agent.events import RequestError
from ...agent.models.shared import Models
from ...agent.prepared import PreparedAgent
from ...agent.turns.endpointing import MAX_SILENCE_MS, Patience
from ...media.pcm import RATES, WireFormat
from ...stt.protocol import MAX_VOCABULARY_CHARS
from ...tts.options import SpeechOptions
from ..http.messages import Json
from ..http.speech_fields import changed_speech
from .params import FormatParams, ResponseParams, SessionParams, TurnDetection

MIN_IDLE_MS = 1000
PATIENCE_FIELDS = {"eagerness", "silence_duration_ms"}


@dataclass(frozen=True)
class SessionSettings:
    """The settings that only Realtime has. All others are in the conversation's `CallConfig`."""

    models: Models
    agent: PreparedAgent
    detection_type: str = "semantic_vad"
    input_format: WireFormat = "audio/pcm"
    output_format: WireFormat = "audio/pcm"

    @property
    def calls_tools(self) -> bool:
        return bool(self.models.llm and self.models.llm.calls_tools)

    def with_usual(self, speech: SpeechOptions) -> Self:
        """Return these settings, with `speech` as the voice and speed that the call began with."""
        return replace(self, models=replace(self.models, speech_options=speech))

    def updated(self, config: CallConfig, update: SessionParams) -> tuple[Self, CallConfig]:
        """Return these settings and `config` with all that `update` names. Raises RequestError."""
        config = replace(config, response=self.response_config(config.response, update))
        heard, detection = update.audio.input, update.audio.input.turn_detection
        new = replace(
            self,
            output_format=_format(update.audio.output.format, self.output_format),
            input_format=_format(heard.format, self.input_format),
            detection_type=detection.type if detection else self.detection_type,
        )
        if "turn_detection" in heard.model_fields_set:
            config = replace(config, push_to_talk=detection is None)
        if detection and detection.interrupt_response is not None:
            config = replace(config, interruptible=detection.interrupt_response)
        if detection and detection.create_response is not None:
            config = replace(config, auto_answer=detection.create_response)
        if detection and PATIENCE_FIELDS & detection.model_fields_set:
            config = replace(config, patience=patience_of(detection, self.agent.patience))
        if detection and "idle_timeout_ms" in detection.model_fields_set:
            asked_ms = detection.idle_timeout_ms
            config = replace(
                config, idle_timeout_ms=max(asked_ms, MIN_IDLE_MS) if asked_ms else None
            )
        if "transcription" in heard.model_fields_set:
            prompt = (heard.transcription and heard.transcription.prompt) or ""
            config = replace(config, transcription_prompt=prompt[:MAX_VOCABULARY_CHARS].strip())
        return new, config

    def response_format(self, params: ResponseParams) -> WireFormat:
        return _format(params.audio.output.format, self.output_format)

    def response_config(
        self, config: ResponseConfig, params: SessionParams | ResponseParams
    ) -> ResponseConfig:
        """Return `config` with all that `params` names. Raises RequestError."""
        output = params.audio.output
        voices, usual = self.models.voices, self.models.speech_options
        # Stock clients send a speed of 1 and one of OpenAI's voices unasked, and mean no change.
        speed = usual.speed if output.speed == 1 else output.speed
        asked = output.voice, speed, output.profile, output.style
        speech = changed_speech(config.speech, voices, *asked, default=usual.runner)
        config = replace(config, speech=speech)
        if output.visemes is not None:
            config = replace(config, speech=replace(config.speech, visemes=output.visemes))
        if params.instructions is not None:
            config = replace(config, instructions=params.instructions)
        if params.output_modalities:
            config = replace(config, spoken="audio" in params.output_modalities)
        if params.tools is not None and self.calls_tools:
            names = [*self.agent.tools, *(tool.name for tool in params.tools)]
            if twice := next((name for name in names if names.count(name) > 1), None):
                raise RequestError("duplicate_tool", f"There is a tool named {twice} already.")
            fields = {"name", "description", "parameters"}
            functions = [t.model_dump(include=fields, exclude_none=True) for t in params.tools]
            config = replace(config, tools=[{"type": "function", "function": f} for f in functions])
        if choice := params.tool_choice:
            if not isinstance(choice, str):
                choice = {"type": "function", "function": {"name": choice.name}}
            config = replace(config, tool_choice=choice)
        return config

    def describe(self, config: CallConfig, session_id: str) -> Json:
        """Return Realtime's session object."""
        response = config.response
        speech, choice = response.speech, response.tool_choice
        manner = {"speed": speech.speed, "profile": speech.profile.name, "style": speech.style}
        if speech.visemes:
            manner["visemes"] = True
        detection: Json = {
            "type": self.detection_type,
            "create_response": config.auto_answer,
            "interrupt_response": config.interruptible,
        }
        if self.detection_type == "semantic_vad":
            detection["eagerness"] = config.patience.eagerness
        if config.patience.silence_ms is not None:
            detection["silence_duration_ms"] = config.patience.silence_ms
        if config.idle_timeout_ms:
            detection["idle_timeout_ms"] = config.idle_timeout_ms
        heard: Json = {
            "format": _describe_format(self.input_format),
            "turn_detection": None if config.push_to_talk else detection,
        }
        if config.transcription_prompt:
            heard["transcription"] = {"prompt": config.transcription_prompt}
        output = describe_output(response, self.output_format) | manner
        return {
            "id": session_id,
            "object": "realtime.session",
            "type": "realtime",
            "model": self.agent.model_name(self.models.llm),
            "output_modalities": ["audio" if response.spoken else "text"],
            "instructions": response.instructions,
            "tools": [_flat(tool) for tool in response.tools],
            "tool_choice": choice if isinstance(choice, str) else _flat(choice),
            "audio": {"input": heard, "output": output},
        }


def patience_of(detection: TurnDetection, agents: Patience) -> Patience:
    """Return what a client asks for. What it leaves out, or leaves at "auto", is the agent's."""
    eagerness, silence_ms = detection.eagerness or "auto", detection.silence_duration_ms
    return Patience(
        agents.eagerness if eagerness == "auto" else eagerness,
        agents.silence_ms if silence_ms is None else round(min(silence_ms, MAX_SILENCE_MS)),
    )


def describe_output(config: ResponseConfig, form: WireFormat) -> Json:
    return {"format": _describe_format(form), "voice": config.speech.runner.voice.name}


def _format(asked: FormatParams | None, current: WireFormat) -> WireFormat:
    if asked and asked.rate not in (None, RATES[asked.type]):
        raise RequestError("invalid_event", f"The rate of {asked.type} is {RATES[asked.type]}.")
    return asked.type if asked else current


def _describe_format(form: WireFormat) -> Json:
    return {"type": form, "rate": RATES[form]} if form == "audio/pcm" else {"type": form}


def _flat(function: Json) -> Json:
    """Convert a function from the chat API's shape to Realtime's."""
    return {"type": "function", **function["function"]}
