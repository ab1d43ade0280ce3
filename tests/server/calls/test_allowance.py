"""What one client secret, or one call, may use."""

import contextlib
from types import SimpleNamespace

import aiohttp
import pytest

from support.calls import event
from support.fakes import settle, tone
from support.socket_caller import on_socket
from support.waiting import until
from voxline.server.auth.client_secrets import ClientSecrets
from voxline.server.auth.sealing import Sealer
from voxline.server.calls.limits import Limits

KEY = {"Authorization": "Bearer sk"}


@pytest.fixture
def clock(monkeypatch):
    """Allowances grow back only when a test moves this."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("voxline.runtime.token_bucket.time", clock)
    return clock


@pytest.fixture
async def app(start_app):
    return await start_app(keys=["sk"])


async def mint(app):
    return (await (await app.http.post("/v1/realtime/client_secrets", headers=KEY)).json())["value"]


def speak(app, key, text="Hi."):
    body = {"input": text, "response_format": "pcm"}
    return app.http.post("/v1/audio/speech", json=body, headers={"Authorization": f"Bearer {key}"})


@pytest.mark.parametrize(("slots", "held"), [(9, 4), (3, 2)])
async def test_a_secret_leaves_room_for_others(start_app, slots, held):
    app = await start_app(keys=["sk"], limits=Limits(max_calls=slots))
    greedy = await mint(app)
    async with contextlib.AsyncExitStack() as stack:
        for _ in range(held):
            last = await stack.enter_async_context(on_socket(app.url, key=greedy))
        with pytest.raises(aiohttp.WSServerHandshakeError, match="429"):
            await stack.enter_async_context(on_socket(app.url, key=greedy))
        await stack.enter_async_context(on_socket(app.url, key=await mint(app)))
        await last.socket.close()
        await until(lambda: len(app.registry.calls) == held)
        await stack.enter_async_context(on_socket(app.url, key=greedy))


async def test_a_loop_of_requests_is_slowed_across_a_secrets_calls_and_none_is_lost(
    app, models, clock
):
    secret = await mint(app)
    async with on_socket(app.url, key=secret) as one, on_socket(app.url, key=secret) as other:
        for _ in range(29):
            await one.respond(output_modalities=["text"])
        await other.ask("response.create", "response.created")
        await other.ask("ping", "pong")
        async with on_socket(app.url, key=await mint(app)) as stranger:
            await stranger.respond(output_modalities=["text"])
        assert len(models.llm.prompts) == 30 and not other.events_of("response.done")
        with pytest.raises(aiohttp.WSServerHandshakeError, match="429"):
            await on_socket(app.url, key=secret).__aenter__()
        clock.now += 1
        assert (await event(other, "response.done"))["response"]["status"] == "completed"


async def test_a_call_without_a_secret_is_slowed_too(start_app, models, clock):
    async with on_socket((await start_app()).url) as client:
        for _ in range(60):
            await client.ask("response.create", "response.created")
            await client.ask("response.cancel", "response.done")
    assert len(models.llm.prompts) == 30


async def test_a_secrets_speech_is_bounded_and_a_keys_is_not(app, clock):
    secret, long = await mint(app), "Hi." + " " * 9997
    assert [(await speak(app, secret, long)).status for _ in range(6)] == [200] * 6
    refused = await speak(app, secret)
    assert (refused.status, refused.headers["Retry-After"]) == (429, "100")
    headers = {"Authorization": f"Bearer {secret}"}
    async with app.http.ws_connect("/v1/audio/speech/stream", headers=headers) as socket:
        await socket.send_json({"type": "input.text", "text": "Hi."})
        assert (await socket.receive_json())["code"] == "rate_limit_exceeded"
    assert [(await speak(app, "sk", long)).status for _ in range(8)] == [200] * 8
    clock.now += 100
    assert (await speak(app, secret)).ok


async def test_a_secret_holds_only_some_of_the_speech_streams(app):
    secret = await mint(app)
    async with contextlib.AsyncExitStack() as stack:
        for _ in range(8):
            headers = {"Authorization": f"Bearer {secret}"}
            await stack.enter_async_context(
                app.http.ws_connect("/v1/audio/speech/stream", headers=headers)
            )
        assert (await speak(app, secret)).status == 429 and (await speak(app, await mint(app))).ok


async def test_beyond_its_allowance_a_secrets_audio_is_taken_only_in_real_time(app, clock):
    async with on_socket(app.url, key=(secret := await mint(app))):
        [first] = app.registry.calls.values()
        first.allowance.uploads.spend(1801)
        async with on_socket(app.url, key=secret) as client:
            [*_, call], ticks = app.registry.calls.values(), []
            call.line.taps["test"] = SimpleNamespace(heard=lambda _: None, said=ticks.append)
            await client.append(bytes(48_000))  # 50 frames.
            await client.ask("ping", "pong")
            assert len(ticks) >= 35


@pytest.mark.parametrize("suffix", [".", "=", "=="])
async def test_a_sealed_secret_has_one_spelling_and_so_one_allowance(start_app, suffix):
    app = await start_app(keys=["sk"], secrets=ClientSecrets(Sealer(["sk"])))
    secret = await mint(app)
    assert (await speak(app, secret)).ok and (await speak(app, secret + suffix)).status == 401


async def test_a_loop_of_commits_is_slowed_and_none_is_lost(app, models, clock, monkeypatch):
    async def wait_on_clock(seconds):
        due.append(at := clock.now + seconds)
        await until(lambda: clock.now >= at)

    due = []
    monkeypatch.setattr(
        "voxline.runtime.token_bucket.asyncio", SimpleNamespace(sleep=wait_on_clock)
    )
    async with on_socket(app.url, key=await mint(app)) as client:
        await client.update(audio={"input": {"turn_detection": None}})
        for _ in range(70):
            await client.append(tone(0.16, 24_000, 200))
            await client.send("input_audio_buffer.commit")
        await until(lambda: due and len(models.stt.seconds) >= 60)
        await settle()
        assert len(models.stt.seconds) <= 62
        clock.now += 10
        await event(client, "conversation.item.input_audio_transcription.completed", 70)
