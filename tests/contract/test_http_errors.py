"""Each documented HTTP error is provoked, or failing that, looked for in the source."""

import socket

import pytest

from . import pages
from .clients import SDP, TRICKLE, check_refusal
from .documented import source_literals

CODES = list(pages.http_statuses())
# These take a long wait, thousands of requests, a race or a fault in the server.
ONLY_IN_SOURCE = [
    "request_timeout",
    "internal_error",
    "too_many_secrets",
    "too_many_requests",
    "worker_lost",
    "no_answer",
]
# These need servers of their own, in test_lifecycle.py, test_defaults.py and test_setup.py.
PROVOKED_ELSEWHERE = ["not_ready", "draining", "too_many_calls", "unsupported_script"]
PROVOKED_ELSEWHERE += ["refused_by_agent", "setup_failed"]
NEED_OWN_AGENT = ["host_not_allowed", "key_required", "tts_failed"]


async def provoke(code, client, udp_port):
    """Return the response to a request that is wrong in this way. `udp_port` is in use."""

    async def post(path, body=None, **options):
        return await client.request("POST", path, json=body, **options)

    async def offer_with(old, new):
        sdp = (await client.offer()).replace(old, new)
        return await post("/v1/realtime/calls", data=sdp, headers=SDP)

    async def trickle(fragment, headers):
        path = f"/v1/realtime/calls/{await client.place()}"
        return await client.request("PATCH", path, data=fragment, headers=TRICKLE | headers)

    match code:
        case "invalid_offer":
            return await offer_with("v=0", "nonsense")
        case "no_audio":
            return await offer_with("a=sendrecv", "a=inactive")
        case "no_opus":
            return await offer_with("opus", "speex")
        case "invalid_candidate":
            candidate = f"a=candidate:1 one udp high 127.0.0.1 {udp_port} typ host\r\n"
            return await trickle(candidate, {"If-Match": "*"})
        case "precondition_required":
            return await trickle("", {})
        case "precondition_failed":
            return await trickle("", {"If-Match": '"another"'})
        case "no_ice_restart":
            return await trickle("a=ice-ufrag:another\r\n", {"If-Match": "*"})
        case "invalid_client_secret":
            secret = (await client.json("POST", "/v1/realtime/client_secrets"))["value"]
            return await post("/start", headers={"Authorization": f"Bearer {secret[:-4]}wxyz"})
        case "rate_limit_exceeded":
            secret = await client.secret()
            assert all([(await client.post_offer(headers=secret)).ok for _ in range(4)])
            return await client.post_offer(headers=secret)
        case "too_many_sidebands" | "too_many_listeners" | "too_many_streams":
            return await one_too_many(code, client)
        case "already_bridged":
            await client.json("POST", "/v1/bridges", json={"sfu": "rtp", "port": udp_port})
            return await post("/v1/bridges", {"sfu": "rtp", "port": udp_port})
        case "sfu_no_media":
            with socket.socket(type=socket.SOCK_DGRAM) as taken:
                taken.bind(("127.0.0.1", 0))
                ports = {"port": udp_port, "local_port": taken.getsockname()[1]}
                return await post("/v1/bridges", {"sfu": "rtp", **ports})
    path, options = WRONG_POSTS[code]
    return await client.request("POST", path, **options)


def speech(**body):
    return "/v1/audio/speech", {"json": {"input": "Hello.", **body}}


def bridge(sfu, **body):
    return "/v1/bridges", {"json": {"sfu": sfu, **body}}


WRONG_POSTS = {
    "invalid_json": ("/offer", {"data": "{"}),
    "invalid_body": ("/offer", {"data": b"\xff\xfe"}),
    "body_too_large": ("/offer", {"data": " " * (128 * 1024 + 1)}),
    "unsupported_media_type": ("/whip", {"json": {}}),
    "not_found": ("/no/such/route", {}),
    "method_not_allowed": ("/healthz", {}),
    "unknown_call": ("/v1/realtime/calls/nobody/hangup", {}),
    "invalid_api_key": ("/start", {"headers": {"Authorization": "Bearer wrong"}}),
    "key_required": ("/v1/realtime/client_secrets", {"json": {"metadata": {"user": "ada"}}}),
    "origin_not_allowed": ("/start", {"headers": {"Origin": "https://other.test"}}),
    "host_not_allowed": ("/start", {"headers": {"Host": "other.test"}}),
    "invalid_request": speech(response_format="midi"),
    "empty_text": speech(input=" "),
    "text_too_long": speech(input="a" * 20_001),
    "unknown_voice": speech(voice="nobody"),
    "unsupported_parameter": speech(ref_audio="me.wav"),
    "nothing_to_say": speech(input="***"),
    "tts_failed": speech(input="explode"),
    "unknown_sfu": bridge("other"),
    "sfu_unreachable": bridge("gone", room=1, pin="1", room_token="t", display="Guide"),
    "sfu_unauthorized": bridge("live", room="401"),
    "no_such_room": bridge("live", room="404"),
    "sfu_refused": bridge("live", room="500"),
}


async def one_too_many(code, client):
    """Take as many as the docs allow, and return the response to one more."""
    if code == "too_many_listeners":
        path = f"/whep?call_id={await client.place()}"
        assert all([(await client.post_offer(path)).ok for _ in range(8)])
        return await client.post_offer(path)
    if code == "too_many_sidebands":
        path, most = f"/v1/realtime?call_id={await client.place()}", 4
    else:
        path, most = "/v1/audio/speech/stream", 64
    for _ in range(most):
        await client.socket(path)
    return await client.request("GET", path)


@pytest.mark.parametrize(
    "code", [code for code in CODES if code not in ONLY_IN_SOURCE + PROVOKED_ELSEWHERE]
)
async def test_error(code, chat, own_agent, rtp_room):
    client = own_agent if code in NEED_OWN_AGENT else chat
    await check_refusal(await provoke(code, client, rtp_room.getsockname()[1]), code)


@pytest.mark.parametrize("code", ONLY_IN_SOURCE)
def test_a_costly_error_is_still_in_the_source(code):
    """Only the code's literal is checked here, and not its status."""
    assert code in source_literals()
