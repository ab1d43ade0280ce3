"""A server must load, refuse calls, end them and drain as documented. Variables set its limits."""

import os
import signal

import pytest

from .clients import check_refusal, client_of
from .documented import DOCUMENTED
from .process import STAND_INS, STOP_TIMEOUT_S, TONE, serving

LIMITS = {"idle": "VOXLINE_IDLE_MINUTES", "too_long": "VOXLINE_MAX_CALL_MINUTES"}
SHOWN_ELSEWHERE = ["hung_up", "shutdown"]  # In test_events.py, and in the test of draining.


async def test_a_server_loads_fills_up_and_drains(tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    flags = "--agent", "none", "--voice", f"{STAND_INS / 'voices.py'}:Gated"
    env = {"VOXLINE_MAX_CALLS": 1, "VOXLINE_DRAIN_SECONDS": 3, "VOXLINE_NO_AUTH": "true"}
    with serving(*flags, env=env | {"CONTRACT_GATE": gate}, ready="/healthz") as server:
        async with client_of(server) as client:
            await check_refusal(await client.request("GET", "/readyz"), "not_ready")
            gate.write_text("Open.")
            server.wait_for("/readyz")
            call = await client.call(headers={"Host": "other.test"})
            assert call.session["model"] == "none"
            assert (await client.json("GET", "/readyz"))["calls"] == 1
            await check_refusal(await client.post_offer(), "too_many_calls")

            server.process.send_signal(signal.SIGTERM)
            server.wait_for("/readyz", 503)
            await check_refusal(await client.request("GET", "/readyz"), "draining")
            assert (await call.expect("call.ended"))["reason"] == "shutdown"
        server.process.wait(STOP_TIMEOUT_S)
    assert not gate.exists(), "The voice was not closed."


@pytest.mark.parametrize(
    "reason", [one for one in DOCUMENTED["realtime"]["end_reasons"] if one not in SHOWN_ELSEWHERE]
)
async def test_a_limit_ends_a_call(reason):
    with serving("--agent", "none", "--voice", TONE, env={LIMITS[reason]: 0.01}) as server:
        async with client_of(server) as client:
            assert (await (await client.call()).expect("call.ended"))["reason"] == reason
