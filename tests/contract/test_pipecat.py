"""One call by Pipecat's route sends and brings every documented RTVI message."""

from . import sound
from .clients import LONG_TEXT, Microphone
from .documented import DOCUMENTED, check_received, check_sent
from .endpoint import ANSWER, QUESTION


async def test_every_message_is_taken_or_sent(chat):
    call = await chat.rtc_call("/api/offer", microphone := Microphone())
    sideband = await chat.call(f"?call_id={call.id}")

    async def send(kind, **fields):
        await call.send(kind, label="rtvi-ai", id=kind, **fields)

    await send("client-ready", data={"version": "2.0.0"})
    assert (await call.expect("bot-ready"))["id"] == "client-ready"
    microphone.pcm = sound.speech(1.2)
    assert (await call.expect("user-transcription"))["data"]["text"] == QUESTION
    await call.expect("bot-stopped-speaking")
    assert call.of_type("bot-transcription")[0]["data"]["text"] == ANSWER
    assert call.of_type("bot-output")[-1]["data"]["spoken_status"] == "completed"

    await sideband.send("speech.say", text=LONG_TEXT)
    await call.expect("bot-started-speaking")
    options = {"run_immediately": True, "audio_response": False}
    await send("send-text", data={"content": "Stop.", "options": options})
    await call.expect("bot-interrupted")
    assert (await call.expect("bot-output"))["data"]["will_be_spoken"] is False

    await send("send-text", data={"content": "a" * 10_001})
    await call.expect("error")
    await send("no-such-message")
    assert (await call.expect("error-response"))["id"] == "no-such-message"
    await send("disconnect-bot")
    assert (await sideband.expect("call.ended"))["reason"] == "hung_up"

    check_received(call.received, DOCUMENTED["rtvi"]["server_messages"], ["id", "label: 'rtvi-ai'"])
    check_sent(call.sent, DOCUMENTED["rtvi"]["client_messages"])


async def test_a_client_of_protocol_1_gets_output_by_the_word(chat):
    call = await chat.rtc_call("/api/offer")
    await call.send("client-ready", label="rtvi-ai", id="1", data={"version": "1.0.0"})
    await call.send("send-text", label="rtvi-ai", id="2", data={"content": QUESTION})
    await call.expect("bot-stopped-speaking")
    outputs = [message["data"] for message in call.of_type("bot-output")]
    assert [one["text"] for one in outputs if one["aggregated_by"] == "word"] == ANSWER.split()
