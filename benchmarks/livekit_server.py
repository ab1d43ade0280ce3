"""Serves LiveKit Agents, at its defaults or tuned, behind the route and event that the probe uses.

It runs in an environment of its own. There is no SFU: aiortc holds each call, and is the audio
input and output of an AgentSession. The models are loaded once and shared by calls, as Voxline's
are, so that no figure includes loading them.

`--tuned` trades caution for speed: any short sound interrupts, any pause ends the turn, Whisper is
greedy, and the answer is synthesised ahead.

Nothing leaves the machine. LiveKit exports telemetry only from a worker's job, and there is no
worker here. The turn model and the interruptions are named below, because their defaults can be
services in LiveKit's cloud.
"""

import argparse
import asyncio
import json
import logging
import os
import time
from fractions import Fraction
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads this when it is imported.

import aioice.ice
import aiortc
import av
import numpy as np
from aiohttp import web
from aiortc.jitterbuffer import JitterBuffer
from faster_whisper import WhisperModel
from livekit import local_inference, rtc
from livekit.agents import (
    DEFAULT_API_CONNECT_OPTIONS,
    Agent,
    AgentSession,
    APIConnectOptions,
    inference,
    stt,
    tts,
    utils,
)
from livekit.agents.cli.log import JsonFormatter
from livekit.agents.voice import io
from livekit.plugins import openai
from piper import PiperVoice

HEAR_RATE = 16_000  # The VAD, the turn model and Whisper all take this rate.
SEND_RATE = 48_000
FRAME_S = 0.02
FRAME_BYTES = 2 * round(SEND_RATE * FRAME_S)

parser = argparse.ArgumentParser()
parser.add_argument("--port", type=int, required=True)
parser.add_argument("--voice", type=Path, required=True)
parser.add_argument("--whisper", required=True)
parser.add_argument("--llm-url", required=True)
parser.add_argument("--tuned", action="store_true")
parser.add_argument("--verbose", action="store_true", help="log each prediction of the turn model")
flags = parser.parse_args()

(handler := logging.StreamHandler()).setFormatter(JsonFormatter())
logging.basicConfig(handlers=[handler])
logging.getLogger("livekit.agents").setLevel(logging.DEBUG if flags.verbose else logging.WARNING)
aioice.ice.get_host_addresses = lambda **_: ["127.0.0.1"]
# By default aiortc holds four packets back, and that delay would not be LiveKit's.
aiortc.rtcrtpreceiver.JitterBuffer = lambda capacity, **_: JitterBuffer(capacity)

threads = os.cpu_count() if flags.tuned else 0
whisper = WhisperModel(flags.whisper, device="cpu", compute_type="int8", cpu_threads=threads)
greedy = {"beam_size": 1, "temperature": 0, "without_timestamps": True} if flags.tuned else {}
voice = PiperVoice.load(flags.voice)
local_inference.init_vad()
local_inference.init_eot()
calls: set[asyncio.Task[None]] = set()


class WhisperSTT(stt.STT):
    """Transcribes each stretch of speech that LiveKit's VAD finds, as Pipecat's service does."""

    def __init__(self) -> None:
        super().__init__(capabilities=stt.STTCapabilities(streaming=False, interim_results=False))

    async def _recognize_impl(self, buffer: utils.AudioBuffer, **_: object) -> stt.SpeechEvent:
        samples = np.frombuffer(rtc.combine_audio_frames(buffer).data, np.int16)

        def transcribe() -> str:
            pcm = samples.astype(np.float32) / 32768
            segments, _ = whisper.transcribe(pcm, language="en", **greedy)
            return "".join(segment.text for segment in segments).strip()

        heard = stt.SpeechData(language="en", text=await asyncio.to_thread(transcribe))
        return stt.SpeechEvent(stt.SpeechEventType.FINAL_TRANSCRIPT, alternatives=[heard])


class PiperTTS(tts.TTS):
    """Synthesises each sentence that LiveKit finds in an answer, as Pipecat's service does."""

    def __init__(self) -> None:
        super().__init__(
            capabilities=tts.TTSCapabilities(streaming=False),
            sample_rate=voice.config.sample_rate,
            num_channels=1,
        )

    def synthesize(
        self, text: str, *, conn_options: APIConnectOptions = DEFAULT_API_CONNECT_OPTIONS
    ) -> tts.ChunkedStream:
        return PiperStream(tts=self, input_text=text, conn_options=conn_options)


class PiperStream(tts.ChunkedStream):
    """Hands over each piece of a text's audio as soon as Piper has made it."""

    async def _run(self, output_emitter: tts.AudioEmitter) -> None:
        output_emitter.initialize(
            request_id=utils.shortuuid(),
            sample_rate=voice.config.sample_rate,
            num_channels=1,
            mime_type="audio/pcm",
        )
        chunks = iter(voice.synthesize(self.input_text))
        while chunk := await asyncio.to_thread(next, chunks, None):
            output_emitter.push(chunk.audio_int16_bytes)


class CallerAudio(io.AudioInput):
    """Gives the session each packet of the caller's audio as it arrives."""

    def __init__(self, track: aiortc.MediaStreamTrack) -> None:
        super().__init__(label="aiortc")
        self._track = track
        self._resampler = av.AudioResampler("s16", "mono", HEAR_RATE, frame_size=HEAR_RATE // 100)
        self._gain = rtc.AudioProcessingModule(auto_gain_control=True)  # A room's input has it too.

    async def __anext__(self) -> rtc.AudioFrame:
        try:
            while not (pieces := self._resampler.resample(await self._track.recv())):
                pass
        except aiortc.MediaStreamError:
            raise StopAsyncIteration from None
        pcm = b"".join(piece.to_ndarray().tobytes() for piece in pieces)
        frame = rtc.AudioFrame(pcm, HEAR_RATE, 1, len(pcm) // 2)
        self._gain.process_stream(frame)
        return frame


class AgentAudio(io.AudioOutput):
    """Holds the session's speech until it is sent. It can pause, as a room's output can."""

    def __init__(self) -> None:
        capabilities = io.AudioOutputCapabilities(pause=True)
        super().__init__(label="aiortc", capabilities=capabilities, sample_rate=SEND_RATE)
        self._unsent = bytearray()
        self._sent_bytes = 0
        self._has_reply = self._is_flushed = self._is_paused = False

    async def capture_frame(self, frame: rtc.AudioFrame) -> None:
        await super().capture_frame(frame)
        self._has_reply = True
        self._unsent += frame.data.tobytes()

    def flush(self) -> None:
        super().flush()
        self._is_flushed = self._has_reply

    def clear_buffer(self) -> None:
        super().flush()  # Any later audio belongs to a new reply.
        self._unsent.clear()
        if self._has_reply:
            self._finish(interrupted=True)

    def pause(self) -> None:
        self._is_paused = True

    def resume(self) -> None:
        self._is_paused = False

    def next_frame(self) -> bytes:
        """Returns the next frame to send, which is silent when there is nothing to play."""
        pcm = b"" if self._is_paused else bytes(self._unsent[:FRAME_BYTES])
        del self._unsent[: len(pcm)]
        if pcm and not self._sent_bytes:
            self.on_playback_started(created_at=time.time())
        self._sent_bytes += len(pcm)
        if self._is_flushed and not self._unsent:
            self._finish(interrupted=False)
        return pcm.ljust(FRAME_BYTES, b"\0")

    def _finish(self, *, interrupted: bool) -> None:
        played_s = self._sent_bytes / 2 / SEND_RATE
        self._sent_bytes, self._has_reply, self._is_flushed = 0, False, False
        self.on_playback_finished(playback_position=played_s, interrupted=interrupted)


class AgentTrack(aiortc.MediaStreamTrack):
    """Takes each frame of the agent's audio at the moment when it is due to be sent."""

    kind = "audio"

    def __init__(self, audio: AgentAudio) -> None:
        super().__init__()
        self._audio = audio
        self._began = 0.0
        self._samples = 0

    async def recv(self) -> av.AudioFrame:
        self._began = self._began or time.monotonic()
        await asyncio.sleep(self._began + self._samples / SEND_RATE - time.monotonic())
        samples = np.frombuffer(self._audio.next_frame(), np.int16)
        frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
        frame.sample_rate, frame.time_base = SEND_RATE, Fraction(1, SEND_RATE)
        frame.pts = self._samples
        self._samples += len(samples)
        return frame


def turn_taking() -> dict[str, object]:
    if not flags.tuned:
        detector = inference.TurnDetector(version="v1-mini")
        return {"turn_handling": {"turn_detection": detector, "interruption": {"mode": "vad"}}}
    handling = {
        "turn_detection": "vad",
        "endpointing": {"min_delay": 0},
        "interruption": {"mode": "vad", "min_duration": 0.05},
        "preemptive_generation": {"preemptive_tts": True},
    }
    return {"turn_handling": handling, "aec_warmup_duration": None}


async def hold_call(connection: aiortc.RTCPeerConnection, audio: AgentAudio) -> None:
    llm = openai.LLM(base_url=flags.llm_url, api_key="none", model="instant")
    session = AgentSession(stt=WhisperSTT(), llm=llm, tts=PiperTTS(), **turn_taking())
    session.input.audio = CallerAudio(connection.getReceivers()[0].track)
    session.output.audio = audio
    started, ended = asyncio.Event(), asyncio.Event()

    async def on_event(message: str) -> None:
        if (event := json.loads(message)).get("type") == "speech.say":
            await started.wait()
            session.say(event["text"])

    def on_state() -> None:
        if connection.connectionState in ("closed", "failed"):
            ended.set()

    connection.on("datachannel", lambda channel: channel.on("message", on_event))
    connection.on("connectionstatechange", on_state)
    try:
        await session.start(Agent(instructions="You are a voice assistant."), record=False)
        started.set()
        await ended.wait()
    finally:
        await session.aclose()
        await llm.aclose()
        await connection.close()


async def offer(request: web.Request) -> web.Response:
    body = await request.json()
    connection = aiortc.RTCPeerConnection(aiortc.RTCConfiguration(iceServers=[]))
    await connection.setRemoteDescription(aiortc.RTCSessionDescription(body["sdp"], body["type"]))
    connection.addTrack(AgentTrack(audio := AgentAudio()))
    calls.add(task := asyncio.create_task(hold_call(connection, audio)))
    task.add_done_callback(calls.discard)
    await connection.setLocalDescription(await connection.createAnswer())
    return web.json_response({"sdp": connection.localDescription.sdp, "type": "answer"})


async def ready(_: web.Request) -> web.Response:
    return web.Response()


app = web.Application()
app.add_routes([web.post("/offer", offer), web.get("/readyz", ready)])
web.run_app(app, host="127.0.0.1", port=flags.port, print=None, shutdown_timeout=1)
