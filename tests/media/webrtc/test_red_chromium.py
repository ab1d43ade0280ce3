"""Chromium's own RED and retransmissions, over a relay that drops bursts of packets."""

import contextlib

import internet
import pytest

from support.browser import open_page
from support.waiting import WAIT_S, until

OFFER = """async (prefersRed) => {
  window.peer = new RTCPeerConnection();
  peer.addTrack((await navigator.mediaDevices.getUserMedia({ audio: true })).getTracks()[0]);
  peer.ontrack = ({ track }) =>
    Object.assign(new Audio(), { srcObject: new MediaStream([track]) }).play();
  if (prefersRed) (await import("/static/client/codecs.js")).preferRedundancy(peer);
  const { sdp } = await peer.createOffer(); // It has no candidates, so only the relay connects.
  await peer.setLocalDescription({ type: "offer", sdp });
  return sdp;
}"""
STATS = """async () => {
  const all = [...(await peer.getStats()).values()];
  return Object.fromEntries(all.map((one) => [one.type, one]));
}"""


async def stats_when(page, is_reached):
    async def stats_if_reached():
        stats = await page.evaluate(STATS)
        with contextlib.suppress(KeyError):
            return stats if is_reached(stats) else None

    return await until(stats_if_reached, 2 * WAIT_S, every_s=0.1)


@pytest.mark.parametrize("prefers_red", [True, False])
async def test_bursts_are_repaired_both_ways(app, prefers_red):
    async with open_page(flags=["--autoplay-policy=no-user-gesture-required"]) as page:
        await page.goto(f"{app.url}/healthz")
        offer, headers = (
            await page.evaluate(OFFER, prefers_red),
            {"Content-Type": "application/sdp"},
        )
        response = await app.http.post("/v1/realtime/calls", data=offer, headers=headers)
        async with internet.relaying(await response.text()) as (relay, answer):
            await page.evaluate("sdp => peer.setRemoteDescription({type: 'answer', sdp})", answer)
            clean = await stats_when(page, lambda s: s["inbound-rtp"]["packetsReceived"] > 25)
            assert (
                clean["inbound-rtp"]["bytesReceived"] == 3 * clean["inbound-rtp"]["packetsReceived"]
            )
            assert clean["outbound-rtp"]["nackCount"] == 0
            relay.drops = internet.in_bursts
            # Chromium discards a copy of a packet that it already has, which shows that it read it.
            await stats_when(page, lambda s: s["inbound-rtp"]["packetsDiscarded"] > 50)
            lossy = await stats_when(page, lambda s: s["outbound-rtp"]["nackCount"] >= 8)
    resent = lossy["outbound-rtp"]["retransmittedPacketsSent"]
    assert app.registry.metrics.registry.get_sample_value("voxline_packets_lost_total") < resent / 2
