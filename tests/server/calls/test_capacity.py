"""Calls are admitted by what they will cost, before they have said a word."""

from contextlib import AsyncExitStack

import pytest

from support.socket_caller import on_socket
from voxline.agent import Agent
from voxline.agent.models.settings import ModelSettings
from voxline.llm.protocol import LlmError
from voxline.runtime.cost import Cost
from voxline.server.calls.capacity import capacity, measure_costs
from voxline.server.calls.limits import Limits

MEDIA, VOICE, WHISPER = Cost(0.035, 0.035), Cost(0.05, 0.05), Cost(0.03, 0.02)


@pytest.mark.parametrize(
    ("costs", "cores", "calls"),
    [
        ([MEDIA, VOICE, WHISPER], 2, 12),
        ([MEDIA, VOICE, WHISPER], 1, 6),
        ([MEDIA, VOICE, WHISPER, Cost(0.33, 0.17)], 2, 3),
        ([MEDIA, VOICE, WHISPER], 64, 14),  # The voice has only one thread.
        ([MEDIA, Cost(), Cost()], 64, 20),
        ([MEDIA, Cost(3, 1.5)], 2, 2),
    ],
)
def test_capacity_is_set_by_the_cores_or_by_the_busiest_thread(costs, cores, calls):
    assert capacity(costs, cores) == calls


@pytest.mark.parametrize("is_remote", [False, True])
async def test_local_models_are_measured_and_no_endpoint_is_called(models, is_remote):
    remote = {"stt_url": "http://x", "stt_model": "m", "llm_url": "http://x", "llm_model": "m"}
    await models.voices.warm_up()
    costs = await measure_costs(models, ModelSettings(**remote if is_remote else {}), Agent())
    assert len(costs) == (3 if is_remote else 5)
    assert bool(models.stt.seconds) == bool(models.llm.prompts) == (not is_remote)


async def test_an_agent_that_may_never_ask_the_model_is_not_charged_for_it(models):
    async def parrot(turn):
        yield turn.text

    assert len(await measure_costs(models, ModelSettings(), Agent(respond=parrot))) == 4
    assert not models.llm.prompts


async def test_a_model_that_fails_or_a_voice_that_gave_no_sound_does_not_stop_the_start(models):
    models.llm.script = [LlmError("The instructions are too long.")]
    assert len(await measure_costs(models, ModelSettings(), Agent())) == 5 and models.stt.seconds


@pytest.mark.parametrize(("max_calls", "admitted"), [(None, 2), (3, 3), (1, 1)])
async def test_silent_callers_fill_the_estimate_unless_the_operator_overrides_it(
    start_app, models, max_calls, admitted
):
    app = await start_app(limits=Limits(max_calls=max_calls))
    app.registry.set_ready(models, capacity=2)
    async with AsyncExitStack() as calls:
        for _ in range(admitted):
            await calls.enter_async_context(on_socket(app.url))
        assert (await app.http.post("/v1/realtime/calls", data="")).status == 503
        assert (await (await app.http.get("/status")).json())["max_calls"] == admitted
