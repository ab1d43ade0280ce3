"""Estimates how many talking callers a process can carry, from what its models cost here."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from functools import partial

import numpy as np
import soxr

from ...agent.api import Agent
from ...agent.models.settings import ModelSettings
from ...agent.models.shared import Models
from ...agent.turn_models.protocol import Sound, TurnModel
from ...llm.prompt import build_prompt
from ...llm.protocol import Llm, LlmError, Message
from ...media.audio import HEAR_FRAME, HEAR_RATE, SEND_FRAME, Samples
from ...media.opus import Encoder
from ...runtime.cost import Cost, measured
from ...stt.protocol import Stt, SttContext, Transcript

# A talking caller, as benchmarks/load.py measures one: a turn this often, answered at this length.
TURN_EVERY_S, ANSWER_S = 11, 5
# With its history and its longer answers, a turn costs the local LLM this many short answers.
SHORT_ANSWERS_PER_TURN, SHORT_ANSWER_TOKENS = 3, 20
TRANSCRIPTS_PER_TURN = 1.5  # Callers pause, and each pause starts one.
# All of a talking call's media takes as long, each second, as encoding this many Opus frames.
MEDIA_FRAMES = 175
MAX_BUSY_SHARE = 0.72  # Turns come in bursts, so above this share they queue.
MIN_CAPACITY = 2
_QUESTION = Message(role="user", content="Tell me about the sea, the sky and the mountains.")


def capacity(costs: Sequence[Cost], cores: int) -> int:
    """Return how many calls fit, given each thread's cost for one second of one call."""
    busiest = max(sum(cost.cpu_s for cost in costs) / cores, *(cost.thread_s for cost in costs))
    return max(MIN_CAPACITY, math.floor(MAX_BUSY_SHARE / max(busiest, 1e-6)))


async def measure_costs(models: Models, settings: ModelSettings, agent: Agent) -> list[Cost]:
    """Run each local model as a turn would. The voices must be warm. No endpoint is called."""
    runner = models.voices.default
    if runner.fallback and not len(runner.warm_up_pcm):
        runner = runner.fallback
    speech = soxr.resample(runner.warm_up_pcm, runner.voice.rate, HEAR_RATE)
    speech = np.pad(speech, (0, -len(speech) % HEAR_FRAME + HEAR_FRAME))
    per_turn = [runner.cost_per_s * ANSWER_S]
    if models.stt and not settings.stt_url:
        transcribe = partial(_transcribe, models.stt, speech)
        per_turn.append(await _least_cost(transcribe) * TRANSCRIPTS_PER_TURN)
    judge = partial(_judge, models.turn_model, speech)
    per_turn.append(await _least_cost(judge) * TRANSCRIPTS_PER_TURN)
    # An agent's own `respond` may never ask the model. If it does, lateness refuses calls.
    if models.llm and not (settings.llm_url or agent.respond):
        with measured() as cost, suppress(LlmError):  # A call will meet it too, and report it.
            await _answer(models.llm, agent.instructions)
        per_turn.append(cost * SHORT_ANSWERS_PER_TURN)
    media = await _least_cost(partial(asyncio.to_thread, _encode_frames))
    return [media, *(cost * (1 / TURN_EVERY_S) for cost in per_turn)]


async def _least_cost(work: Callable[[], Awaitable[object]]) -> Cost:
    costs = list[Cost]()
    for _ in range(3):
        with measured() as cost:
            await work()
        costs.append(cost)
    return min(costs, key=lambda cost: cost.cpu_s)


async def _transcribe(stt: Stt, speech: Samples) -> None:
    stream = stt.stream(lambda _: None)
    for frame in speech.reshape(-1, HEAR_FRAME):
        stream.push(frame)
    await stream.flush(SttContext())
    await stream.close()


async def _judge(model: TurnModel, speech: Samples) -> None:
    (transcript := asyncio.Future[Transcript]()).set_result(Transcript(_QUESTION["content"]))
    async for _ in model.judge(Sound(voice_s=len(speech) / HEAR_RATE, frames=[speech]), transcript):
        pass


async def _answer(llm: Llm, instructions: str) -> None:
    async with aclosing(llm.answer(build_prompt(instructions, [_QUESTION]))) as tokens:
        for _ in range(SHORT_ANSWER_TOKENS):
            await anext(tokens, None)


def _encode_frames() -> None:
    encoder, shape = Encoder(), (MEDIA_FRAMES, SEND_FRAME)
    for frame in np.random.default_rng(0).normal(0, 0.1, shape).astype(np.float32):
        encoder.encode(frame)
