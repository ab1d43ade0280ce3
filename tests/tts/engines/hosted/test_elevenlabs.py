import json

import pytest

from voxline.runtime.models.files import ModelError
from voxline.tts.engines.hosted.elevenlabs import DEFAULT_URL


@pytest.mark.parametrize("suffix", ["", "/", "/v1"])
async def test_the_request_is_the_sdks(service, suffix):
    """The expected values are what `text_to_speech.stream` of elevenlabs 2.85.0 sends."""
    service.url += suffix
    await service.speak(service.load("elevenlabs:abc123#name=ann"), ["Hello", "there."])
    [request] = service.requests
    assert request.path == "/v1/text-to-speech/abc123/stream?output_format=pcm_24000"
    assert request.headers["xi-api-key"] == service.key and "Authorization" not in request.headers
    assert request.headers["Content-Type"] == "application/json"
    assert json.loads(request.body) == {"text": "Hello there.", "model_id": "eleven_flash_v2_5"}
    assert DEFAULT_URL == "https://api.elevenlabs.io"


@pytest.mark.parametrize(
    ("options", "language", "code"),
    [
        ("", "zh", "zh"),
        ("#language=zh-CN", "en", "zh"),
        ("#language=zh&model=eleven_multilingual_v2", None, None),
    ],
)
async def test_a_language_is_sent_to_the_models_that_take_one(service, options, language, code):
    await service.speak(service.load(f"elevenlabs:abc123{options}", language), ["你好。"])
    assert json.loads(service.requests[0].body).get("language_code") == code


@pytest.mark.parametrize("voice", ["elevenlabs", "elevenlabs:Rachel Green", "elevenlabs:a/b"])
async def test_a_voice_needs_its_id(service, voice):
    with pytest.raises(ModelError, match="VOICE_ID"):
        service.load(voice)
