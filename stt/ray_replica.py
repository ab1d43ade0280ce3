"""A local recogniser as a Ray Serve replica. It needs the extra `ray`."""

import dataclasses
import re

import numpy as np
from pydantic import BaseModel, Field, Json
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ..media.audio import HEAR_RATE
from ..runtime.hardware import DEVICE, Device
from ..runtime.ray_replica import Replica, ReplicaError, read_body, validated
from ..runtime.scheduler import Scheduler
from .load import load_local
from .protocol import MAX_UTTERANCE_S, SttContext

MAX_AUDIO_BYTES = 4 * MAX_UTTERANCE_S * HEAR_RATE  # This is twice the longest 16-bit utterance.


class _Query(BaseModel):
    language: str = Field(max_length=8)
    context: Json[SttContext] = SttContext()


class SttReplica(Replica):
    def __init__(self, model: str, language: str, device: Device) -> None:
        DEVICE.set(device)
        self._language = language
        self._stt = load_local(model, None if language == "auto" else language, Scheduler("stt"))

    async def answer(self, route: str, request: Request) -> Response:
        if route != "transcribe":
            raise ReplicaError("This application transcribes.", 404)
        query = validated(_Query, dict(request.query_params))
        if query.language != self._language:  # The wrong language would transcribe as nonsense.
            problem = f"Its language is {self._language}, and the server's is {query.language}."
            raise ReplicaError(f"{problem} Give both the same.", 400)
        if not re.fullmatch("([a-z]{2,3})?", query.context.language or ""):
            raise ReplicaError("The context's language is a code such as 'en'.", 400)
        if len(body := await read_body(request, MAX_AUDIO_BYTES)) % 2 or not body:
            raise ReplicaError("Send 16-bit samples at 16 kHz.", 400)
        pcm = (np.frombuffer(body, "<i2") / 32767).astype(np.float32)
        return JSONResponse(dataclasses.asdict(await self._stt.transcribe(pcm, query.context)))
