"""These parts of the surface show only with the default models, which have to be downloaded."""

import pytest
from huggingface_hub import hf_hub_download

from .clients import check_refusal, client_of
from .documented import DOCUMENTED, check_fields
from .process import run, serving

pytestmark = pytest.mark.models

RUSSIAN = "Доброе утро."


async def test_a_server_with_no_flags_speaks_hears_and_answers():
    with serving(downloads=True) as server:
        async with client_of(server) as client:
            voices = (await client.json("GET", "/v1/audio/voices"))["data"]
            assert [one["id"] for one in voices[:2]] == [
                "en_US-ljspeech-medium",
                "en_US-john-medium",
            ]
            await check_speech_is_answered(client)
            await check_a_script_is_refused(client)


async def check_speech_is_answered(client):
    asked = {"input": "What is the capital of France?", "response_format": "pcm"}
    question = (await client.request("POST", "/v1/audio/speech", json=asked)).body
    call = await client.call()
    await call.update(output_modalities=["text"])
    await call.send_audio(question)
    heard = await call.expect("conversation.item.input_audio_transcription.completed")
    assert "capital" in heard["transcript"].lower()
    assert (await call.expect("response.output_text.done"))["text"].strip()


async def check_a_script_is_refused(client):
    response = await client.request("POST", "/v1/audio/speech", json={"input": RUSSIAN})
    await check_refusal(response, "unsupported_script")
    await (call := await client.call()).send("speech.say", text=RUSSIAN)
    fields = ["error.code: 'unsupported_script'", "error.type: 'server_error'"]
    check_fields(await call.expect("error"), fields)
    socket = await client.socket("/v1/audio/speech/stream")
    await socket.send("input.text", text=RUSSIAN)
    await socket.send("input.done")
    assert (await socket.expect("error"))["code"] == "unsupported_script"


def test_a_voice_is_found_in_its_folder_and_converted_into_the_cache(tmp_path):
    for suffix in (".onnx", ".onnx.json"):
        name = f"en/en_US/ljspeech/medium/en_US-ljspeech-medium{suffix}"
        (tmp_path / f"en_US-own-medium{suffix}").symlink_to(
            hf_hub_download("rhasspy/piper-voices", name)
        )
    env = {"VOXLINE_VOICE_DIR": tmp_path, "VOXLINE_CACHE": tmp_path / "cache"}
    result = run("say", "Good morning.", "--voice", "en_US-own-medium", env=env, cwd=tmp_path)
    assert result.returncode == DOCUMENTED["exit_statuses"]["success"], result.stderr
    assert any((tmp_path / "cache").iterdir())
