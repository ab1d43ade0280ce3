"""The objects inside a client's events: the parameters of a session, a response and an item."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from ...agent.turns.endpointing import Eagerness
from ...llm.protocol import Role
from ...media.pcm import WireFormat
from ...tts.profiles import ProfileName
from ..http.speech_fields import Speed, Style, VoiceName

MAX_INSTRUCTION_CHARS = 32_000
MAX_TOOLS = 128
_ECHOED = "id", "object", "call_id", "locked"  # A client may send back the session that it got.

Id = Annotated[str, Field(max_length=512)]
ToolName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]


class Params(BaseModel):
    # Other fields are kept, so that the client can be told that they had no effect.
    model_config = ConfigDict(extra="allow", strict=True)

    no_effect: ClassVar[tuple[str, ...]] = ()
    """Fields that are ignored silently: clients send them unasked, or they tune OpenAI's models."""

    def unsupported(self) -> Iterator[str]:
        for name, value in (self.model_extra or {}).items():
            # A null asks for nothing, except that a null `turn_detection` asks for push-to-talk.
            if (value is not None or name == "turn_detection") and name not in self.no_effect:
                yield name
        for name in type(self).model_fields:
            value = getattr(self, name)
            parts = value if isinstance(value, list) else [value]
            inner = (path for one in parts if isinstance(one, Params) for path in one.unsupported())
            yield from (f"{name}.{path}" for path in dict.fromkeys(inner))


class FormatParams(Params):
    type: WireFormat = "audio/pcm"
    rate: Literal[24_000, 8000] | None = None


class _Output(Params):
    format: FormatParams | None = None
    voice: VoiceName | None = None
    speed: Speed | None = None
    profile: ProfileName | None = None
    style: Style | None = None
    visemes: bool | None = None


class TurnDetection(Params):
    no_effect = ("threshold", "prefix_padding_ms")

    type: Literal["semantic_vad", "server_vad"] = "semantic_vad"
    eagerness: Eagerness | None = None
    silence_duration_ms: Annotated[float, Field(ge=0)] | None = None
    idle_timeout_ms: Annotated[int, Field(ge=0)] | None = None
    create_response: bool | None = None
    interrupt_response: bool | None = None


class _Transcription(Params):
    no_effect = ("model", "language", "languages", "keywords", "delay")

    prompt: str | None = None


class _Input(Params):
    no_effect = ("noise_reduction",)

    transcription: _Transcription | None = None
    format: FormatParams | None = None
    turn_detection: TurnDetection | None = None


class _ResponseAudio(Params):
    output: _Output = _Output()


class _SessionAudio(_ResponseAudio):
    input: _Input = _Input()


class _Tool(Params):
    no_effect = ("strict",)

    type: Literal["function"] = "function"
    name: ToolName
    description: str | None = None
    parameters: dict[str, Any] | None = None


class _Function(BaseModel):
    type: Literal["function"]
    name: ToolName


class _SharedParams(Params):
    """The fields that a session sets for all its answers, and a response for its own."""

    no_effect = ("max_output_tokens", "parallel_tool_calls", "reasoning")

    instructions: Annotated[str, Field(max_length=MAX_INSTRUCTION_CHARS)] | None = None
    output_modalities: Annotated[list[Literal["audio", "text"]], Field(min_length=1)] | None = None
    tools: Annotated[list[_Tool], Field(max_length=MAX_TOOLS)] | None = None
    tool_choice: Literal["auto", "none", "required"] | _Function | None = None


class SessionParams(_SharedParams):
    no_effect = (*_SharedParams.no_effect, "model", "tracing", "truncation", *_ECHOED)

    type: Literal["realtime"] = "realtime"
    audio: _SessionAudio = _SessionAudio()


class ResponseParams(_SharedParams):
    audio: _ResponseAudio = _ResponseAudio()
    metadata: Annotated[dict[Id, Id], Field(max_length=16)] | None = None
    conversation: str | None = None
    input: list[Any] | None = None


class _Part(BaseModel):
    type: Literal["input_text", "output_text", "input_audio", "output_audio"]
    text: str | None = None
    transcript: str | None = None
    audio: str | None = None


class MessageItem(BaseModel):
    id: Id | None = None
    type: Literal["message"]
    role: Role
    content: Annotated[list[_Part], Field(min_length=1, max_length=64)]


class CallItem(BaseModel):
    id: Id | None = None
    type: Literal["function_call"]
    call_id: Id | None = None
    name: ToolName
    arguments: str


class OutputItem(BaseModel):
    id: Id | None = None
    type: Literal["function_call_output"]
    call_id: Id
    output: str


NewItem = Annotated[MessageItem | CallItem | OutputItem, Field(discriminator="type")]
