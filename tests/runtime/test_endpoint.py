"""Retries, proxies and the naming of failures, for each of the three kinds of endpoint."""

import asyncio
import contextlib
import socket
import ssl
import subprocess
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from aiohttp import web
from yarl import URL

from support.endpoints import refusal, serving_endpoints
from support.fakes import tone
from voxline.llm.engines.remote import RemoteLlm
from voxline.llm.protocol import LlmError
from voxline.runtime import endpoint as endpoint_module
from voxline.runtime.endpoint_errors import for_caller
from voxline.stt.engines.remote import RemoteStt
from voxline.stt.protocol import SttContext, SttError
from voxline.tts import Phrase, VoiceError
from voxline.tts.engines.remote import RemoteVoice

ERRORS = LlmError, SttError, VoiceError
every_role = pytest.mark.parametrize("role", ["llm", "stt", "tts"])


@pytest.fixture
async def endpoints():
    async with serving_endpoints() as endpoints:
        yield endpoints


@pytest.fixture
def waits(monkeypatch):
    """The pauses before retries, which pass at once."""
    waits = []

    async def noted(seconds):
        waits.append(seconds)

    hurried = SimpleNamespace(**vars(asyncio) | {"sleep": noted})
    monkeypatch.setattr(endpoint_module, "asyncio", hurried)
    return waits


async def use(role, url):
    """Makes one request, and tells whether it gave something."""
    if role == "llm":
        client = RemoteLlm(url, "tiny", "sk-secret")
        made = client.answer([{"role": "user", "content": "Hi"}])
    elif role == "tts":
        made = (client := RemoteVoice(url)).synthesize(Phrase(["Hi."]))
    else:
        client = RemoteStt(url, "tiny", "sk-secret", None)
    try:
        if role == "stt":
            return bool((await client.transcribe(tone(1, 16_000), SttContext(voice_s=1))).text)
        return bool([part async for part in made])
    finally:
        await client.close()


@every_role
@pytest.mark.parametrize("fault", [429, 500, 503, "drop"])
async def test_a_passing_failure_is_retried(endpoints, waits, role, fault):
    fault = 502 if (role, fault) == ("tts", 429) else fault  # A voice's runner waits that one out.
    endpoints.faults[role] = [fault if fault == "drop" else refusal(fault) for _ in range(2)]
    assert await use(role, endpoints.url) and len(endpoints.requests[role]) == 3


@every_role
@pytest.mark.parametrize(("status", "requests"), [(500, 3), (400, 1), (401, 1), (404, 1)])
async def test_a_lasting_failure_is_given_up(endpoints, waits, role, status, requests):
    endpoints.faults[role] = [refusal(status) for _ in range(9)]
    with pytest.raises(ERRORS, match=f"HTTP {status}"):
        await use(role, endpoints.url)
    assert len(endpoints.requests[role]) == requests


@pytest.mark.parametrize(("header", "wait_s"), [("2", 2), ("0", 0.02), ("x", 0.02), ("nan", 0.02)])
async def test_retry_after_is_honoured(endpoints, waits, header, wait_s):
    endpoints.faults["llm"] = [refusal(429, **{"Retry-After": header})]
    assert await use("llm", endpoints.url) and waits == [wait_s]


@pytest.mark.parametrize("header", ["60", formatdate(time.time() + 86_400, usegmt=True)], ids="sd")
async def test_a_caller_is_not_kept_for_a_long_retry_after(endpoints, waits, header):
    endpoints.faults["llm"] = [refusal(429, **{"Retry-After": header})]
    with pytest.raises(LlmError, match="HTTP 429"):
        await use("llm", endpoints.url)
    assert not waits


@pytest.mark.parametrize("said", ["", "Hello"])
@pytest.mark.parametrize("end", ["", 'data: {"error": {"message": "Overloaded"}}\n\n'])
async def test_a_broken_answer_starts_again_only_if_nothing_was_said(endpoints, said, end):
    start = f'data: {{"choices": [{{"delta": {{"content": "{said}"}}}}]}}\n\n'
    endpoints.faults["llm"] = [web.Response(text=start + end, content_type="text/event-stream")]
    if said:
        with pytest.raises(LlmError, match="Overloaded" if end else "broke off"):
            await use("llm", endpoints.url)
    else:
        assert await use("llm", endpoints.url)
    assert len(endpoints.requests["llm"]) == (1 if said else 2)


@pytest.fixture
def no_dns(monkeypatch):
    """No name is looked up outside this process, and the environment has no proxy."""

    async def refuse(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr("aiohttp.resolver.DefaultResolver.resolve", refuse)
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.setenv(name, "")


@every_role
async def test_the_environments_proxy_is_used(endpoints, no_dns, monkeypatch, role):
    monkeypatch.setenv("http_proxy", endpoints.url.removesuffix("/v1").replace("//", "//me:pw@"))
    assert await use(role, "http://models.invalid/v1")
    assert endpoints.headers["Host"] == "models.invalid"
    assert endpoints.headers["Proxy-Authorization"] == "Basic bWU6cHc="
    assert endpoints.headers.get("Authorization") == (None if role == "tts" else "Bearer sk-secret")


async def test_no_proxy_and_this_machine_are_exempt(
    endpoints, no_dns, monkeypatch, unused_tcp_port
):
    monkeypatch.setenv("http_proxy", f"127.0.0.1:{unused_tcp_port}")
    assert await use("llm", endpoints.url)
    with pytest.raises(LlmError, match="because the proxy can't"):
        await use("llm", "http://models.invalid/v1")
    monkeypatch.setenv("no_proxy", "models.invalid:80")
    with pytest.raises(LlmError, match="the DNS lookup failed"):
        await use("llm", "http://models.invalid/v1")


async def test_a_bad_certificate_and_a_wrong_scheme_are_named(endpoints, tmp_path):
    with pytest.raises(LlmError, match="TLS handshake failed"):
        await use("llm", endpoints.url.replace("http", "https"))
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=x -keyout key -out cert"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    async with serving_endpoints(ssl=tls) as secure:
        with pytest.raises(LlmError, match="certificate that is not valid"):
            await use("llm", secure.url)


@every_role
@pytest.mark.parametrize(
    ("body", "logged"),
    [
        ("<html><h1>Bad Gateway</h1></html>", "HTTP 400."),
        ('{"error": {"message": "No “x” at http://10.0.0.5"}}', "“No “x” at http://10.0.0.5”"),
    ],
)
async def test_an_endpoints_own_words_are_for_the_operator_alone(endpoints, role, body, logged):
    endpoints.faults[role] = [web.Response(status=400, text=body)]
    with pytest.raises(ERRORS) as error:
        await use(role, endpoints.url)
    assert for_caller(str(error.value)) == f"The {role.upper()} answered with HTTP 400."
    assert str(error.value).endswith(logged)


async def test_a_speech_endpoint_that_refuses_stream_format_is_not_sent_it_again(endpoints):
    refusals = [refusal(400, "unknown field `stream_format` in request body") for _ in range(3)]
    endpoints.faults["tts"], voice = refusals, RemoteVoice(endpoints.url)
    with pytest.raises(VoiceError):  # The field was not the cause, so it is tried again.
        await anext(voice.synthesize(Phrase(["Hi."])))
    for _ in range(2):
        assert [audio async for audio in voice.synthesize(Phrase(["Hi."]))]
    await voice.close()
    sent = ["stream_format" in body for body in endpoints.requests["tts"]]
    assert sent == [True, False, True, False, False]


async def test_a_refusal_that_quotes_stream_format_from_the_text_changes_nothing(endpoints):
    endpoints.faults["tts"], voice = (
        [refusal(400, "Can't say stream_format")],
        RemoteVoice(endpoints.url),
    )
    with contextlib.suppress(VoiceError):
        await anext(voice.synthesize(Phrase(["stream_format"])))
    assert [audio async for audio in voice.synthesize(Phrase(["Hi."]))]
    await voice.close()
    assert all("stream_format" in body for body in endpoints.requests["tts"])


@pytest.mark.parametrize(("host", "is_proxied"), [("10.1.2.3", False), ("11.1.2.3", True)])
def test_no_proxy_takes_ranges(monkeypatch, host, is_proxied):
    monkeypatch.setenv("http_proxy", "http://proxy.invalid")
    monkeypatch.setenv("no_proxy", "example.com, 10.0.0.0/8")
    assert bool(endpoint_module._proxy_for(URL(f"http://{host}/v1"))) == is_proxied
