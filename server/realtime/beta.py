"""Recognises a client of Realtime's beta, which would wait for events that never come."""

from collections.abc import Iterable

from aiohttp import web

from ...agent.events import RequestError
from ..auth.access import subprotocols_of

ONLY_GA = "Realtime's beta, and Voxline speaks only the GA version"
_FIELDS = {
    "input_audio_format",
    "input_audio_noise_reduction",
    "input_audio_transcription",
    "max_response_output_tokens",
    "modalities",
    "output_audio_format",
    "speed",
    "temperature",
    "turn_detection",
    "voice",
}


def has_beta_field(paths: Iterable[str]) -> bool:
    """Tell whether any of these fields is one that the beta puts in a session or a response."""
    return any(path.removeprefix("session.").removeprefix("response.") in _FIELDS for path in paths)


def beta_warning(request: web.Request) -> RequestError | None:
    """Return the error for a request that asks for the beta."""
    in_header = any("realtime=v1" in value for value in request.headers.getall("OpenAI-Beta", ()))
    if not in_header and "openai-beta.realtime-v1" not in subprotocols_of(request):
        return None
    return RequestError(
        "unsupported_parameter",
        f"This client asks for {ONLY_GA}, in which audio comes as response.output_audio.delta. "
        "Use a GA client, which sends neither OpenAI-Beta nor the subprotocol "
        "openai-beta.realtime-v1.",
    )
