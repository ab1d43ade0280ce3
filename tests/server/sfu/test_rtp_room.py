"""Plain RTP, on fake models: against ffmpeg, and against all that SFUs are known to send."""

import asyncio
import socket
import subprocess

import pytest
import sfus
from aiortc import rtp
from aiortc.rtcrtpparameters import RTCRtpHeaderExtensionParameters, RTCRtpParameters

from support.calls import event
from support.fakes import pitch_of, tone
from support.process import missing
from support.rooms import reaches
from support.socket_caller import on_socket
from support.waiting import WAIT_S, until
from voxline.media.audio import HEAR_RATE, SEND_FRAME
from voxline.media.files import read_audio
from voxline.media.opus import Encoder


@pytest.fixture
def far_end(own_network):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as far_end:
        far_end.bind(("127.0.0.1", 40_000))
        far_end.setblocking(False)
        yield far_end


async def test_odd_packets_do_no_harm_and_reports_and_levels_are_sent(far_end, bridging, models):
    app, loop = await bridging("rtp:127.0.0.1:40000-40010"), asyncio.get_running_loop()
    bridge = await app.send(port=40_000, payload_type=100, ssrc=7)
    far_end.connect((await loop.sock_recvfrom(far_end, 2000))[1])
    datagrams = []

    async def receive():
        while True:
            datagrams.append(await loop.sock_recv(far_end, 2000))

    receiving, encoder = asyncio.create_task(receive()), Encoder()
    async with on_socket(app.url, f"?call_id={bridge['id']}") as side:
        for turn, (ssrc, first) in enumerate([(1, 65_530), (2, 10), (2, 5)], 1):
            for junk in (b"", b"\x80", b"\x80\xc8\xff\xff", b"\x90" * 13, b"\xff" * 1400):
                far_end.send(junk)
            voice = [
                encoder.encode(frame) for frame in tone(0.5, pitch=200).reshape(-1, SEND_FRAME)
            ]
            # An empty payload, one that is not Opus, then speech, and DTX's one byte.
            for n, payload in enumerate([b"", b"\xff" * 3, *voice, b"\x78"]):
                stamp = n * 123_456_789 % 2**32
                far_end.send(
                    rtp.RtpPacket(101, 0, (first + n) % 2**16, stamp, ssrc, payload).serialize()
                )
                await asyncio.sleep(0.02)  # The room plays its packets in real time.
            assert (await event(side, "response.done", turn))["response"]["status"] == "completed"
        await app.http.delete(f"/v1/bridges/{bridge['id']}")
        await until(lambda: datagrams[-1].endswith(bytes(rtp.RtcpByePacket([7]))))
    receiving.cancel()
    assert min(models.stt.seconds) > 0.5

    uri, levels = "urn:ietf:params:rtp-hdrext:ssrc-audio-level", rtp.HeaderExtensionsMap()
    levels.configure(RTCRtpParameters(headerExtensions=[RTCRtpHeaderExtensionParameters(10, uri)]))
    media = [rtp.RtpPacket.parse(d, levels) for d in datagrams if not rtp.is_rtcp(d)]
    assert {(packet.payload_type, packet.ssrc) for packet in media} == {(100, 7)}
    heard = [packet.extensions.audio_level[1] for packet in media]
    assert min(heard) < 25 and max(heard) == 127
    reports = [p for d in datagrams if rtp.is_rtcp(d) for p in rtp.RtcpPacket.parse(d)]
    assert {r.ssrc for p in reports if isinstance(p, rtp.RtcpSrPacket) for r in p.reports} == {1, 2}
    assert reports[-1] == rtp.RtcpByePacket([7])


async def test_a_closed_port_is_named_at_first_and_tried_again_later(far_end, bridging):
    app = await bridging("rtp:127.0.0.1:40000-40010")
    assert (
        "RTP port 40001 of 127.0.0.1: nothing listens" in (await app.send(port=40_001))["message"]
    )
    assert "in use" in (await app.send(port=40_002, local_port=40_000))["message"]
    bridge = await app.send(port=40_000, local_port=5004)
    assert "in use" in (await app.send(port=40_002, local_port=5004))["message"]
    far_end.close()
    assert await reaches(app, bridge, "rejoining")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as again:
        again.bind(("127.0.0.1", 40_000))
        assert await reaches(app, bridge, "joined")


async def test_one_ffmpeg_asks_and_another_records_the_answer(bridging, tmp_path, request):
    if not (program := sfus.find("ffmpeg")):
        missing("ffmpeg")

    def ffmpeg(arguments):
        command = [program, "-nostdin", "-loglevel", "error", *arguments.split()]
        process = subprocess.Popen(command, cwd=tmp_path)
        request.addfinalizer(process.kill)
        return asyncio.create_task(asyncio.to_thread(process.wait, WAIT_S))

    (tmp_path / "agent.sdp").write_text(
        "v=0\nc=IN IP4 127.0.0.1\nm=audio 40000 RTP/AVP 111\na=rtpmap:111 opus/48000/2\n"
    )
    app = await bridging("rtp:127.0.0.1:40000")
    recorder = ffmpeg("-protocol_whitelist file,udp,rtp -i agent.sdp -t 6 heard.wav")
    async with asyncio.timeout(WAIT_S):
        while "id" not in await app.send(local_port=5004):
            pass
        question = (
            "-re -f lavfi -i sine=200:d=0.6,volume=3 -c:a libopus -f rtp rtp://127.0.0.1:5004"
        )
        assert await ffmpeg(question) == await recorder == 0
    heard = read_audio(tmp_path / "heard.wav", HEAR_RATE, 60)
    assert pitch_of(heard, HEAR_RATE) == pytest.approx(600, abs=10)


@pytest.mark.parametrize(("asked", "leaves"), [({}, True), ({"leave_empty_seconds": None}, False)])
async def test_the_agent_leaves_an_empty_room_unless_told_to_stay(
    far_end, bridging, pass_room_time, asked, leaves
):
    app = await bridging("rtp:127.0.0.1:40000")
    await app.send(**asked)
    [call] = app.registry.calls.values()
    for seconds, has_left in [(800, False), (101, leaves)]:
        await pass_room_time(seconds)
        assert call.ending.done() == has_left
