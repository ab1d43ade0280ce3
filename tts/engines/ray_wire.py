"""Defines the messages between a media server and a voice on Ray Serve."""

import struct
from typing import Annotated

import aiohttp
import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from ...media.audio import Samples, to_pcm16
from ..options import MAX_SPEED, MAX_STYLE_CHARS, MIN_SPEED
from ..text.tokens import Pronunciation

CONTENT_TYPE = "application/vnd.voxline.speech"
MAX_PHRASE_CHARS = 2000  # The chunker's longest phrase has a few hundred.

_SIZES = struct.Struct("<II")
_MAX_FRAME_BYTES = 32_000_000  # A voice that does not stream sends its phrase in one.


class Description(BaseModel):
    """The attributes of a `Voice`, and the scripts that it reads, if not all."""

    name: str = Field(min_length=1)
    rate: int = Field(ge=8000, le=192_000)
    language: str
    streams: bool
    takes_speed: bool
    takes_style: bool
    scripts: frozenset[str] | None
    reads_pinyin: bool


class SpeakRequest(BaseModel):
    """A request to speak a `Phrase`."""

    words: list[str] = Field(min_length=1, max_length=MAX_PHRASE_CHARS)
    speed: float = Field(1.0, ge=MIN_SPEED, le=MAX_SPEED)
    style: Annotated[str, Field(max_length=MAX_STYLE_CHARS)] | None = None
    pronunciations: dict[int, Pronunciation] = {}


class Header(BaseModel):
    """A frame's header. A stream that stops before the `last` frame has lost its replica."""

    word_times: list[tuple[FiniteFloat, FiniteFloat]] = []
    visemes: list[tuple[str, FiniteFloat, FiniteFloat]] = []
    last: bool = False
    error: str | None = None
    too_long: bool = False


def frame(header: Header, pcm: Samples | None = None) -> bytes:
    """Encode a frame: the sizes of its two parts, the header in JSON, and 16-bit samples."""
    text = header.model_dump_json(exclude_defaults=True).encode()
    audio = b"" if pcm is None else to_pcm16(pcm)
    return _SIZES.pack(len(text), len(audio)) + text + audio


async def read_frame(stream: aiohttp.StreamReader) -> tuple[Header, Samples]:
    """Read one frame. Raises EOFError if it is cut short, and ValueError if it is malformed."""
    text_bytes, audio_bytes = _SIZES.unpack(await stream.readexactly(_SIZES.size))
    if text_bytes + audio_bytes > _MAX_FRAME_BYTES:
        raise ValueError
    header = Header.model_validate_json(await stream.readexactly(text_bytes))
    pcm = np.frombuffer(await stream.readexactly(audio_bytes), "<i2")
    return header, (pcm / 32767).astype(np.float32)
