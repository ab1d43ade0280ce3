"""A setup function must keep what it is given, its refusals, and its agent's lock."""

import json

import pytest

from .clients import check_refusal, client_of
from .process import KEY, SPARE, STAND_INS, TONE, serving
from .released import RELEASED, check_fields, check_received, check_sent

SETUP = RELEASED["setup"]


@pytest.fixture(scope="module")
def setup_server(shared_endpoint):
    flags = f"--agent={STAND_INS / 'setup.py'}:setup", "--voice", TONE, "--voice", SPARE
    options = {"env": {"VOXLINE_API_KEY": KEY}, "expected": ["This fails on purpose."]}
    with serving(*shared_endpoint.flags(), *flags, **options) as server:
        yield server


async def test_a_locked_agent_knows_its_caller_and_exchanges_messages(setup_server):
    async with client_of(setup_server) as client:
        body = {"metadata": {"user": "ann"}}
        secret = (await client.json("POST", "/v1/realtime/client_secrets", json=body))["value"]
        call = await client.call("?mood=good", headers={"Authorization": f"Bearer {secret}"})
        assert await call.reply() == "Hello."
        await call.send("app.message", data=[1])
        known = (await call.expect("app.message"))["data"]
        await call.send("speech.say", text="I promised a refund.")
        refusal = await call.expect("error")
    assert (known["metadata"], known["client_data"]) == ({"user": "ann"}, {"mood": "good"})
    assert known["event"]["data"] == [1]
    assert set(SETUP["call"]) <= set(known["call"])
    assert call.session["audio"]["output"]["voice"] == "spare"
    assert "A secret." not in json.dumps(call.received)
    check_fields(refusal, ["error.code: 'locked'", "error.type: 'invalid_request_error'"])
    check_received(call.received, SETUP["server_events"], ["event_id"])
    check_sent(call.sent, SETUP["client_events"])


@pytest.mark.parametrize("wish, code", [("refusal", "refused_by_agent"), ("crash", "setup_failed")])
async def test_a_call_is_refused(setup_server, wish, code):
    async with client_of(setup_server) as client:
        await check_refusal(await client.post_offer(f"/v1/realtime/calls?wish={wish}"), code)
