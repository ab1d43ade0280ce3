"""A transport needs only its line, and a stream of audio needs no Realtime session."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import pytest

from support.conversation import QUIET, VOICE
from support.fakes import tone
from support.waiting import until
from voxline.media.audio import to_pcm16
from voxline.media.clock import run_clock
from voxline.media.webrtc.peer import HUNG_UP
from voxline.server.auth.access import Principal
from voxline.server.calls.call import CallEnded
from voxline.server.calls.ending import BY_CALLER, Ending
from voxline.server.http.errors import HttpError
from voxline.server.transports.streamed import StreamedAudio
from voxline.server.transports.webrtc import WebRtcTransport


class Scripted:
    """Asks one question, and counts the frames of the answer."""

    def __init__(self, line):
        self.line, self.frames, self.answered = line, [VOICE] * 20, 0
        self.ending = asyncio.Future()

    async def run(self):
        ticking = asyncio.create_task(run_clock(self._tick))
        try:
            return await self.ending
        finally:
            ticking.cancel()

    def _tick(self):
        self.line.hear(self.frames.pop() if self.frames else QUIET)
        self.answered += self.line.next_frame() is not None


@pytest.fixture
async def call(app):
    app.registry.settings_parsers.clear()  # So it gets no Realtime session.
    return await app.registry.open_call(Principal())


@pytest.mark.parametrize(("ending", "told"), [(BY_CALLER, 0), (Ending("room_empty", "empty"), 1)])
async def test_a_new_transport_holds_a_call_and_ends_it(call, ending, told):
    call.observers.append((events := []).append)
    call.connect(transport := Scripted(call.line))
    await until(lambda: transport.answered >= 20)
    transport.ending.set_result(ending)
    await call.wait_closed()
    assert call.conversation.call.end_reason == ending.reason
    assert [one["content"] for one in call.conversation.call.history] == ["Why?", "An answer."]
    assert sum(isinstance(event, CallEnded) for event in events) == told


async def test_another_transport_takes_the_call_over(call):
    call.connect(first := Scripted(call.line))
    await until(lambda: first.answered)
    call.connect(second := Scripted(call.line))
    await until(lambda: second.answered)
    assert first.ending.cancelled() and not call.ending.done()


@pytest.mark.logs_error("A task of a call failed")
async def test_a_transport_that_raises_ends_its_call(call):
    call.connect(transport := Scripted(call.line))
    transport.ending.set_exception(OSError())
    assert (await call.line.wait_ending()).reason == "failed"


async def test_streamed_audio_is_paced_by_itself(call):
    call.connect(transport := StreamedAudio(call.line, call.allowance))
    transport.open((sent := []).append)
    await transport.hear(to_pcm16(tone(0.4, pitch=200)), "audio/pcm")
    await until(lambda: len(sent) >= 20)
    assert call.conversation.call.history[0]["content"] == "Why?"


class FakePeer:
    red, heard_at, is_closed = None, 0, False

    def __init__(self):
        self.ended = asyncio.Event()

    async def answer(self, steps):
        for _ in range(steps):
            await asyncio.sleep(0)

    async def wait_ended(self):
        await self.ended.wait()
        return HUNG_UP

    async def close(self):
        self.is_closed = True

    async def __aenter__(self):
        pass

    async def __aexit__(self, *_):
        await self.close()


@pytest.mark.parametrize("steps", range(8))
async def test_a_reconnect_that_races_the_old_peers_end_leaves_no_peer_open(call, steps):
    peers = [FakePeer(), FakePeer()]
    network = SimpleNamespace(peer=lambda *_, unused=list(peers): unused.pop(0))
    call.connect(transport := WebRtcTransport(call.line, network))
    await transport.answer(0)
    peers[0].ended.set()
    with suppress(HttpError):
        await transport.answer(steps)
    await call.hang_up_and_wait(BY_CALLER)
    assert [peer.is_closed for peer in peers] == [True, True]
