"""Serves Pipecat, at its defaults or tuned, behind the route and the one event that the probe uses.

Runs in an environment of its own. The voice and Whisper are loaded once and shared by calls,
as Voxline's are, so that no figure includes loading them.

`--tuned` trades Pipecat's caution for speed, by its own settings and those of its libraries: any
short sound interrupts, and any pause ends the turn. Its services still synthesise a sentence whole
and give Whisper a 30 s window, since no setting changes that.
"""

import argparse
import asyncio
import functools
import os
import site
import sys
from pathlib import Path
from typing import Any

import aioice.ice
import onnxruntime
import uvloop
from aiohttp import web
from loguru import logger
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.audio.vad.vad_analyzer import VADParams
from pipecat.frames.frames import TTSSpeakFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.services.openai.llm import OpenAILLMService
from pipecat.services.piper import tts as piper
from pipecat.services.whisper import stt as whisper
from pipecat.transports.base_transport import TransportParams
from pipecat.transports.smallwebrtc.connection import SmallWebRTCConnection
from pipecat.transports.smallwebrtc.transport import SmallWebRTCTransport
from pipecat.turns.user_stop import SpeechTimeoutUserTurnStopStrategy
from pipecat.turns.user_turn_strategies import UserTurnStrategies
from pipecat.workers.runner import WorkerRunner

parser = argparse.ArgumentParser()
parser.add_argument("--port", type=int, required=True)
parser.add_argument("--voice", type=Path, required=True)
parser.add_argument("--whisper", required=True)
parser.add_argument("--llm-url", required=True)
parser.add_argument("--tuned", action="store_true")
parser.add_argument("--parakeet", metavar="SITE", help="the site-packages that hold Voxline")
flags = parser.parse_args()

logger.remove()
logger.add(sys.stderr, level="WARNING")  # Its default, DEBUG, would cost it time.
aioice.ice.get_host_addresses = lambda **_: ["127.0.0.1"]
load_voice, load_whisper = piper.PiperVoice.load, whisper.WhisperModel
calls: set[asyncio.Task[None]] = set()


def tuned_voice(path: Path, **options: Any) -> Any:
    voice, settings = load_voice(path, **options), onnxruntime.SessionOptions()
    # By default its threads spin while they wait, which takes time from the calls.
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    voice.session = onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"])
    return voice


def tuned_whisper(name: str, **options: Any) -> Any:
    model = load_whisper(name, cpu_threads=os.cpu_count(), **options)
    greedy = {"beam_size": 1, "temperature": 0, "without_timestamps": True}
    model.transcribe = functools.partial(model.transcribe, **greedy)
    return model


piper.PiperVoice.load = functools.cache(tuned_voice if flags.tuned else load_voice)
whisper.WhisperModel = functools.cache(tuned_whisper if flags.tuned else load_whisper)
if flags.parakeet:
    site.addsitedir(flags.parakeet)  # It comes last, so Pipecat keeps its own packages.
    from peer_parakeet import ParakeetAsWhisper

    whisper.WhisperModel = functools.cache(ParakeetAsWhisper)


def turn_taking() -> LLMUserAggregatorParams:
    if not flags.tuned:
        return LLMUserAggregatorParams(vad_analyzer=SileroVADAnalyzer())
    # Speech starts after two VAD windows instead of six, at any volume. `stop_secs` stays at
    # 0.2: less cuts a question at its gaps, and each piece costs a whole run of Whisper.
    vad = SileroVADAnalyzer(params=VADParams(start_secs=0.064, min_volume=0))
    # Without Smart Turn or a timer, the turn ends as soon as its transcript arrives.
    stop = SpeechTimeoutUserTurnStopStrategy(user_speech_timeout=0)
    strategies = UserTurnStrategies(stop=[stop])
    return LLMUserAggregatorParams(vad_analyzer=vad, user_turn_strategies=strategies)


def speech_services() -> tuple[Any, Any]:
    stt = whisper.WhisperSTTService(
        device="cpu",
        compute_type="int8",
        settings=whisper.WhisperSTTService.Settings(model=flags.whisper),
    )
    tts = piper.PiperTTSService(
        download_dir=flags.voice.parent,
        settings=piper.PiperTTSService.Settings(voice=flags.voice.stem),
    )
    return stt, tts


async def hold_call(connection: SmallWebRTCConnection) -> None:
    params = TransportParams(audio_in_enabled=True, audio_out_enabled=True)
    if flags.tuned:
        params.audio_out_10ms_chunks = 2  # One packet, in place of two, plays on after a barge-in.
    transport = SmallWebRTCTransport(connection, params)
    stt, tts = speech_services()
    llm = OpenAILLMService(
        base_url=flags.llm_url, api_key="none", settings=OpenAILLMService.Settings(model="instant")
    )
    user, assistant = LLMContextAggregatorPair(LLMContext(), user_params=turn_taking())
    stages = [transport.input(), stt, user, llm, tts, transport.output(), assistant]
    # Each of these observers looks at every frame.
    unwatched = {"enable_rtvi": False, "enable_turn_tracking": False} if flags.tuned else {}
    worker = PipelineWorker(Pipeline(stages), **unwatched)

    @transport.event_handler("on_app_message")
    async def on_event(_: Any, event: dict[str, Any], sender: str) -> None:
        if event.get("type") == "speech.say":
            await tts.queue_frame(TTSSpeakFrame(event["text"]))

    @transport.event_handler("on_client_disconnected")
    async def on_hang_up(*_: Any) -> None:
        await worker.cancel()

    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    await runner.run()


async def offer(request: web.Request) -> web.Response:
    body = await request.json()
    connection = SmallWebRTCConnection(ice_servers=[])
    await connection.initialize(body["sdp"], body["type"])
    calls.add(task := asyncio.create_task(hold_call(connection)))
    task.add_done_callback(calls.discard)
    return web.json_response(connection.get_answer())


async def ready(_: web.Request) -> web.Response:
    return web.Response()


speech_services()
app = web.Application()
app.add_routes([web.post("/offer", offer), web.get("/readyz", ready)])
loop = uvloop.new_event_loop() if flags.tuned else None
web.run_app(app, host="127.0.0.1", port=flags.port, print=None, shutdown_timeout=1, loop=loop)
