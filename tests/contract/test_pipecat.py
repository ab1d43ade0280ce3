"""One call by Pipecat's route sends and brings every released RTVI message."""

import asyncio
import fractions
import time

import av
from aiortc import MediaStreamTrack

from . import sound
from .clients import LONG_TEXT
from .endpoint import ANSWER, QUESTION
from .released import RELEASED, check_received, check_sent

FRAME_S = 0.02


class Microphone(MediaStreamTrack):
    """This track sends what is put in `pcm`, and otherwise silence."""

    kind = "audio"

    def __init__(self):
        super().__init__()
        self.pcm, self._frames, self._began = b"", 0, None

    async def recv(self):
        self._began = self._began or time.monotonic()
        await asyncio.sleep(self._began + self._frames * FRAME_S - time.monotonic())
        samples = round(sound.RATE * FRAME_S)
        data, self.pcm = self.pcm[: 2 * samples], self.pcm[2 * samples :]
        frame = av.AudioFrame("s16", "mono", samples)
        frame.planes[0].update(data.ljust(2 * samples, b"\0"))
        frame.sample_rate, frame.time_base = sound.RATE, fractions.Fraction(1, sound.RATE)
        frame.pts = self._frames * samples
        self._frames += 1
        return frame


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

    check_received(call.received, RELEASED["rtvi"]["server_messages"], ["id", "label: 'rtvi-ai'"])
    check_sent(call.sent, RELEASED["rtvi"]["client_messages"])


async def test_a_client_of_protocol_1_gets_output_by_the_word(chat):
    call = await chat.rtc_call("/api/offer")
    await call.send("client-ready", label="rtvi-ai", id="1", data={"version": "1.0.0"})
    await call.send("send-text", label="rtvi-ai", id="2", data={"content": QUESTION})
    await call.expect("bot-stopped-speaking")
    outputs = [message["data"] for message in call.of_type("bot-output")]
    assert [one["text"] for one in outputs if one["aggregated_by"] == "word"] == ANSWER.split()
