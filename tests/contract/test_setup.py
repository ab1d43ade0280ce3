"""A setup function learns who is calling, may refuse them, and makes a locked agent."""

import json

import pytest

from . import pages
from .clients import check_refusal, client_of
from .documented import DOCUMENTED, check_fields, check_received, check_sent
from .process import KEY, SPARE, STAND_INS, TONE, serving

SETUP = DOCUMENTED["setup"]


@pytest.fixture(scope="module")
def setup_server(shared_endpoint):
    flags = f"--agent={STAND_INS / 'setup.py'}:setup", "--voice", TONE, "--voice", SPARE
    options = {"env": {"VOXLINE_API_KEY": KEY}, "expected": ["This fails on purpose."]}
    with serving(*shared_endpoint.flags(), *flags, **options) as server:
        yield server


async def test_a_locked_agent_knows_its_caller_and_exchanges_messages(setup_server):
    async with client_of(setup_server) as client:
        call = await client.call(
            "?mood=good", headers=await client.secret(metadata={"user": "ann"})
        )
        assert await call.reply() == "Hello."
        await call.send("app.message", data=[1])
        known = (await call.expect("app.message"))["data"]
        await call.send("speech.say", text="I promised a refund.")
        refusal = await call.expect("error")
    assert (known["metadata"], known["client_data"]) == ({"user": "ann"}, {"mood": "good"})
    assert known["event"]["data"] == [1]
    assert pages.members("Call") <= set(known["call"])
    assert call.session["locked"] is True
    assert call.session["audio"]["output"]["voice"] == "spare"
    assert "A secret." not in json.dumps(call.received)
    check_fields(refusal, ["error.code: 'locked'", "error.type: 'invalid_request_error'"])
    check_received(call.received, SETUP["server_events"], ["event_id"])
    check_sent(call.sent, SETUP["client_events"])


async def test_the_key_opens_a_socket_but_only_a_channel_that_asks(setup_server):
    async with client_of(setup_server) as client:
        assert (await client.call()).session["instructions"] == "A secret."
        for headers, is_open in ({}, False), ({"Voxline-Trusted-Channel": "true"}, True):
            created = await (await client.rtc_call(headers=headers)).expect("session.created")
            assert ("A secret." in json.dumps(created)) == is_open


async def test_pipecats_messages_reach_the_agent_and_come_back(setup_server):
    async with client_of(setup_server) as client:
        call, data = await client.rtc_call("/api/offer"), {"t": "mood", "d": "good"}
        await call.send("client-ready", label="rtvi-ai", id="1", data={"version": "2.0.0"})
        await call.send("client-message", label="rtvi-ai", id="2", data=data)
        assert (await call.expect("server-message"))["data"]["event"]["data"] == data


@pytest.mark.parametrize("wish, code", [("refusal", "refused_by_agent"), ("crash", "setup_failed")])
async def test_a_call_is_refused(setup_server, wish, code):
    async with client_of(setup_server) as client:
        await check_refusal(await client.post_offer(f"/v1/realtime/calls?wish={wish}"), code)
