"""A session's settings: what a client has asked for, laid over the server's own."""

from dataclasses import dataclass, replace
from typing import Self

from ...agent.config import ResponseConfig
from ...agent.events import RequestError
from ...agent.models import Models
from ...agent.session import PreparedAgent
from ...agent.settings import BargeIn
from ...media.pcm import RATES, WireFormat
from ..http.messages import Json
from ..http.speech_fields import changed
from .params import ResponseParams, SessionParams


@dataclass(frozen=True)
class Options:
    models: Models
    persona: PreparedAgent
    barge_in: BargeIn
    brief: ResponseConfig
    interruptible: bool
    answers: bool = True
    detection: str | None = "semantic_vad"
    """None is push-to-talk."""
    input_format: WireFormat = "audio/pcm"
    output_format: WireFormat = "audio/pcm"

    @classmethod
    def default(cls, models: Models, persona: PreparedAgent, barge_in: BargeIn) -> Self:
        brief = ResponseConfig(models.speech_options, persona.agent.instructions)
        return cls(models, persona, barge_in, brief, interruptible=barge_in != "off")

    @property
    def calls_tools(self) -> bool:
        return bool(self.models.llm and self.models.llm.calls_tools)

    def updated(self, wish: SessionParams | ResponseParams) -> Self:
        """With all that `wish` names. Raises RequestError."""
        output = wish.audio.output
        new = replace(self, brief=self._briefed(wish))
        if output.format:
            new = replace(new, output_format=_format(output.format.type, output.format.rate))
        if isinstance(wish, ResponseParams):
            return new
        heard = wish.audio.input
        if heard.format:
            new = replace(new, input_format=_format(heard.format.type, heard.format.rate))
        if "turn_detection" in heard.model_fields_set:
            new = replace(new, detection=heard.turn_detection and heard.turn_detection.type)
        if detection := heard.turn_detection:
            if detection.interrupt_response is not None:
                new = replace(new, interruptible=detection.interrupt_response)
            if detection.create_response is not None:
                new = replace(new, answers=detection.create_response)
        return new

    def _briefed(self, wish: SessionParams | ResponseParams) -> ResponseConfig:
        brief, output = self.brief, wish.audio.output
        asked = output.voice, output.speed, output.profile, output.style
        brief = replace(
            brief, speech_options=changed(brief.speech_options, self.models.voices, *asked)
        )
        if wish.instructions is not None:
            brief = replace(brief, instructions=wish.instructions)
        if wish.output_modalities:
            brief = replace(brief, spoken="audio" in wish.output_modalities)
        if wish.tools is not None and self.calls_tools:
            names = [*self.persona.tools, *(tool.name for tool in wish.tools)]
            if twice := next((name for name in names if names.count(name) > 1), None):
                raise RequestError("duplicate_tool", f"There is a tool named {twice} already.")
            functions = [t.model_dump(exclude={"type"}, exclude_none=True) for t in wish.tools]
            brief = replace(brief, tools=[{"type": "function", "function": f} for f in functions])
        if choice := wish.tool_choice:
            if not isinstance(choice, str):
                choice = {"type": "function", "function": {"name": choice.name}}
            brief = replace(brief, tool_choice=choice)
        return brief

    @property
    def modalities(self) -> list[str]:
        return ["audio" if self.brief.spoken else "text"]

    @property
    def output(self) -> Json:
        voice = self.brief.speech_options.runner.voice.name
        return {"format": _described(self.output_format), "voice": voice}

    def describe(self, session_id: str) -> Json:
        speech_options, choice = self.brief.speech_options, self.brief.tool_choice
        manner = {
            "speed": speech_options.speed,
            "profile": speech_options.profile.name,
            "style": speech_options.style,
        }
        detection = self.detection and {
            "type": self.detection,
            "create_response": self.answers,
            "interrupt_response": self.interruptible,
        }
        return {
            "id": session_id,
            "object": "realtime.session",
            "type": "realtime",
            "model": self.persona.model_name(self.models.llm),
            "output_modalities": self.modalities,
            "instructions": self.brief.instructions,
            "tools": [_flat(tool) for tool in self.brief.tools],
            "tool_choice": choice if isinstance(choice, str) else _flat(choice),
            "audio": {
                "input": {"format": _described(self.input_format), "turn_detection": detection},
                "output": self.output | manner,
            },
        }


def _format(form: WireFormat, rate: int | None) -> WireFormat:
    if rate not in (None, RATES[form]):
        raise RequestError("invalid_event", f"The rate of {form} is {RATES[form]}.")
    return form


def _described(form: WireFormat) -> Json:
    return {"type": form, "rate": RATES[form]} if form == "audio/pcm" else {"type": form}


def _flat(function: Json) -> Json:
    """From the chat API's shape to Realtime's."""
    return {"type": "function", **function["function"]}
