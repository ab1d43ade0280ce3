"""WHIP and WHEP as a server, on fake models."""

import asyncio
import os
import re

import numpy as np
import pytest
import sfus
from aiortc import RTCConfiguration, RTCPeerConnection
from participants import by_whip

from support.calls import ask, event
from support.fakes import pitch_of, sound, tone
from support.front_ends import example
from support.process import missing
from support.socket_caller import on_socket
from support.waiting import WAIT_S
from voxline.media.audio import HEAR_RATE, SEND_RATE
from voxline.media.files import wav_writer
from voxline.media.webrtc.peer import Peer
from voxline.probe.base_caller import BaseCaller
from voxline.server.whip import routes as whip

SDP = {"Content-Type": "application/sdp"}
FRAGMENT = {"Content-Type": "application/trickle-ice-sdpfrag"}
LOCAL = {"address": "127.0.0.1"}


def pitches(person):
    loud = [packet.pcm for packet in person.heard if packet.pcm.std() > 0.1]
    found = [round(pitch_of(pcm, HEAR_RATE), -2) for pcm in loud]
    return {pitch for pitch in found if found.count(pitch) > 5}


async def test_a_caller_who_only_sends_hears_the_agent_alone_by_whep(app):
    person = BaseCaller()
    async with by_whip(f"{app.url}/whip", person.next_frame, **LOCAL) as placed:
        assert "a=recvonly" in await placed.text()
        whep = placed.links["related"]["url"].path_qs
        async with by_whip(app.url + whep, on_packet=person.on_packet, **LOCAL):
            await ask(person, sound(0.4))
            assert pitches(person) == {600}
            assert (await app.http.delete(placed.headers["Location"])).status == 200
            assert not app.registry.calls
            assert (await app.http.delete(placed.headers["Location"])).status == 404


async def test_an_offer_that_also_receives_gets_the_agents_voice(app):
    person = BaseCaller()
    async with by_whip(f"{app.url}/whip", person.next_frame, person.on_packet, **LOCAL):
        assert pitch_of(await ask(person, sound(0.4)), HEAR_RATE) == pytest.approx(600, abs=10)


async def test_a_listener_hears_both_sides_and_leaves_without_ending_the_call(
    app, caller, monkeypatch
):
    [call] = app.registry.calls.values()
    monkeypatch.setattr(whip, "MAX_LISTENERS", 1)
    url, listener = f"{app.url}/whep?call_id={call.id}", BaseCaller()
    async with by_whip(url, on_packet=listener.on_packet, **LOCAL) as listening:
        await listener.until(lambda: listener.heard, WAIT_S)
        await ask(caller, sound(0.4))
        assert pitches(listener) == {200, 600}
        assert (await app.http.post(f"/whep?call_id={call.id}", data="", headers=SDP)).status == 503
        assert (await app.http.delete(listening.headers["Location"])).status == 200
    assert not call.line.taps and len(await ask(caller, sound(0.4)))


async def test_trickled_candidates_connect_a_client_that_never_checks_first(app):
    async with Peer(["127.0.0.1"], lambda: None, None) as peer:
        offer = await peer.offer()
        candidates = "".join(re.findall(r"a=candidate.*\n", offer))
        placed = await app.http.post("/whip", data=offer.replace(candidates, ""), headers=SDP)

        async def patch(fragment, **headers):
            location = placed.headers["Location"]
            return (
                await app.http.patch(location, data=fragment, headers=FRAGMENT | headers)
            ).status

        etag = {"If-Match": placed.headers["ETag"]}
        assert await patch(candidates) == 428
        assert await patch(candidates, **{"If-Match": '"other"'}) == 412
        assert await patch(candidates, **etag, **SDP) == 415
        assert await patch("a=ice-ufrag:anew\r\n", **{"If-Match": "*"}) == 422
        assert await patch("a=candidate:1 x udp y 127.0.0.1 9\r\n", **etag) == 400
        assert await patch(f"{candidates}a=end-of-candidates\r\n", **etag) == 204
        await peer.accept(re.sub(r"a=candidate.*\n", "", await placed.text()))
        assert await peer.wait_connected()


async def test_wrong_requests_say_what_is_wrong(app, caller):
    [call_id] = app.registry.calls
    async with Peer(["127.0.0.1"], lambda: None, None) as peer:
        sends = await peer.offer()
    for url, offer, headers, code in [
        ("/whip", sends, {}, "unsupported_media_type"),
        ("/whip", sends.replace("sendonly", "recvonly"), SDP, "no_audio"),
        ("/whip", "", SDP, "invalid_offer"),
        ("/whep", sends, SDP, "invalid_request"),
        ("/whep?call_id=x", sends, SDP, "unknown_call"),
        (f"/whep?call_id={call_id}&hear=x", sends, SDP, "invalid_request"),
        (f"/whep?call_id={call_id}", sends, SDP, "no_audio"),
    ]:
        response = await app.http.post(url, data=offer, headers=headers)
        assert (await response.json())["error"]["code"] == code, url
    assert [call.line.taps for call in app.registry.calls.values()] == [{}]


async def test_video_is_declined(app):
    peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
    for kind in ("video", "audio"):
        peer.addTransceiver(kind, "sendonly")
    response = await app.http.post("/whip", data=(await peer.createOffer()).sdp, headers=SDP)
    await peer.close()
    assert re.findall(r"a=(inactive|recvonly)", await response.text()) == ["inactive", "recvonly"]


async def test_ffmpeg_asks_by_whip_and_mediamtx_listens_by_whep(own_network, start_app, tmp_path):
    if not (sfus.find("ffmpeg") and sfus.find("mediamtx")):
        missing("ffmpeg 8 or later, and mediamtx")
    app = await start_app(address=own_network, keys=["key"])
    with wav_writer(tmp_path / "question.wav", SEND_RATE) as write:
        write(np.tile(np.pad(tone(0.4, pitch=200), (0, 3 * SEND_RATE)), 20))
    command = example("guides/front-ends.md", "sh", "ffmpeg").replace(
        "ffmpeg", sfus.find("ffmpeg"), 1
    )
    ffmpeg = await asyncio.create_subprocess_shell(
        f"exec {command}",
        cwd=tmp_path,
        env=os.environ | {"KEY": "key", "SERVER": app.url},
        stdin=asyncio.subprocess.DEVNULL,
    )
    try:
        listener = BaseCaller()
        [call_id] = await listener.until(lambda: app.registry.calls, WAIT_S)
        source = {"source": f"whep{app.url[4:]}/whep?call_id={call_id}", "whepBearerToken": "key"}
        with sfus.mediamtx(paths={"heard": source}):
            async with (
                on_socket(app.url, f"?call_id={call_id}", "key") as side,
                by_whip(f"{sfus.MEDIAMTX}/heard/whep", on_packet=listener.on_packet),
            ):
                await event(side, "conversation.item.input_audio_transcription.completed")
                assert await listener.until(lambda: pitches(listener), WAIT_S) == {600}
    finally:
        ffmpeg.kill()
        await ffmpeg.wait()
