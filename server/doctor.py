"""The checks behind `voxline doctor`, which try each part of a server's set-up."""

import asyncio
import contextlib
import ipaddress
import socket
from collections.abc import AsyncIterator, Awaitable
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

import aiohttp
import numpy as np
from aiohttp import web
from aioice import stun, turn
from cryptography import x509

from ..llm.prompt import build_prompt
from ..llm.protocol import Llm, LlmError, Message
from ..media.addresses import is_loopback, local_addresses
from ..media.audio import HEAR_FRAME
from ..media.webrtc.network import Network
from ..runtime.hardware import cores
from ..runtime.keys import server_keys
from ..runtime.models.files import ModelError
from ..stt.protocol import Stt, SttContext, SttError
from .cluster.relay import ProcessGoneError, client_for
from .http.errors import HttpError
from .http.listening import ListenError, Listening
from .http.messages import Json, new_id
from .http.runner import http_runner
from .service import Service, media_port
from .transports.ice import ICE_URL

REACH_TIMEOUT_S = 4.0
RENEW_DAYS = 14


class Finding(NamedTuple):
    level: Literal["ok", "note", "FAIL"]
    part: str
    text: str


async def examine(service: Service, listening: Listening, workers: int) -> AsyncIterator[Finding]:
    yield await _finding("HTTP", _http(listening))
    if listening.tls_cert:
        yield _certificate(Path(listening.tls_cert))
    if service.router:
        yield await _finding("replica", _replica(listening, service.router.here.replica))
    yield await _finding("UDP", _udp(service.network, workers))
    if workers > cores():
        yield Finding("note", "workers", f"{workers} are more than the {cores()} cores can run.")
    for finding in _reachability_notes(service.network, listening):
        yield finding
    for server in service.ice.for_client():
        yield await _finding(server["urls"], _ice(server))
    try:
        async with service.loaded() as models:
            voices = ", ".join(runner.voice.name for runner in models.voices.all)
            yield Finding("ok", "models", f"All load, and these voices speak: {voices}.")
            if models.stt:
                yield await _finding("transcription", _stt(models.stt))
            if models.llm:
                yield await _finding("LLM", _llm(models.llm))
    except ModelError as error:
        yield Finding("FAIL", "models", str(error))


async def _finding(part: str, check: Awaitable[str]) -> Finding:
    try:
        return Finding("ok", part, await check)
    except (ListenError, LlmError, SttError, ConnectionError) as error:
        return Finding("FAIL", part, str(error))


async def _http(listening: Listening) -> str:
    async with http_runner(web.Application()) as runner:
        return f"{await listening.start(runner)} is free."


async def _replica(listening: Listening, url: str) -> str:
    async def answer(_: web.Request) -> web.Response:
        return web.Response(status=204)

    (app := web.Application()).router.add_get(path := f"/{new_id('doctor')}", answer)
    async with http_runner(app) as runner:
        await listening.start(runner)
        with contextlib.suppress(aiohttp.ClientError, TimeoutError, ProcessGoneError, HttpError):
            async with asyncio.timeout(REACH_TIMEOUT_S), client_for(url) as client:
                if (await client.get(url + path)).status == 204:
                    return f"{url} leads here."
    raise ConnectionError(f"{url} does not lead here. Check --replica-url, --host and --port.")


async def _udp(network: Network, workers: int) -> str:
    ports = range(network.port, network.port + workers) if network.port else ()
    for port in ports:
        async with media_port(Network(network.addresses, port)):
            pass
    which = f"ports {ports[0]} to {ports[-1]}" if len(ports) > 1 else f"port {network.port}"
    addresses = ", ".join(network.addresses or local_addresses())
    return f"Media uses {which if ports else 'any port'} on {addresses}."


def _certificate(path: Path) -> Finding:
    certificate = x509.load_pem_x509_certificates(path.read_bytes())[0]
    until, kind = certificate.not_valid_after_utc, x509.SubjectAlternativeName
    lists = [one.value for one in certificate.extensions if isinstance(one.value, kind)]
    names = ", ".join(str(name.value) for listed in lists for name in listed)
    days = (until - datetime.now(UTC)).days
    level = "FAIL" if days < 0 or not names else "note" if days < RENEW_DAYS else "ok"
    return Finding(level, "TLS", f"The certificate is for {names or 'no name'}, until {until:%F}.")


def _reachability_notes(network: Network, listening: Listening) -> list[Finding]:
    """Return notes on settings that may keep outside callers from reaching the server."""
    if listening.is_private:
        return [
            Finding("note", "access", "For this machine only. To share it, set VOXLINE_API_KEY.")
        ]
    offered = [*(network.addresses or local_addresses()), *network.public]
    notes = {
        "Anyone who can reach the server may use it: set VOXLINE_API_KEY.": not server_keys(),
        "Browsers allow the microphone only over HTTPS: give --tls-cert, or use a proxy.": (
            not listening.tls_cert and not is_loopback(listening.host)
        ),
        "No media address is public: callers on the internet need --public-address.": not any(
            ipaddress.ip_address(address).is_global for address in offered
        ),
        "A firewall would have to pass every UDP port: give --udp-port.": not network.port,
    }
    return [Finding("note", "reach", text) for text, applies in notes.items() if applies]


async def _ice(server: Json) -> str:
    url = ICE_URL.fullmatch(server["urls"])
    assert url
    is_tls = url["scheme"] == "turns"
    where = url["host"].strip("[]"), int(url["port"] or (5349 if is_tls else 3478))
    try:
        async with asyncio.timeout(REACH_TIMEOUT_S):
            if url["scheme"] == "stun":
                return f"It sees this machine as {await _seen_as(*where)}."
            relay, _ = await turn.create_turn_endpoint(
                asyncio.DatagramProtocol,
                where,
                server["username"],
                server["credential"],
                ssl=is_tls,
                transport="tcp" if is_tls else url["transport"] or "udp",
            )
    except stun.TransactionFailed as error:
        advice = "VOXLINE_TURN_SECRET must be its static-auth-secret."
        raise ConnectionError(f"It refused ({error}). {advice}") from None
    except (OSError, ValueError, stun.TransactionError):
        raise ConnectionError("It gave no answer. Is it running, and its port open?") from None
    with contextlib.closing(relay):
        return f"It takes our credentials, and relays from {relay.get_extra_info('sockname')[0]}."


async def _seen_as(host: str, port: int) -> str:
    loop = asyncio.get_running_loop()
    family, *_, address = (await loop.getaddrinfo(host, port, type=socket.SOCK_DGRAM))[0]
    with socket.socket(family, socket.SOCK_DGRAM) as asking:
        asking.setblocking(False)
        asking.connect(address)
        asking.send(bytes(stun.Message(stun.Method.BINDING, stun.Class.REQUEST)))
        answer = stun.parse_message(await loop.sock_recv(asking, 2048))
    if not (seen := answer.attributes.get("XOR-MAPPED-ADDRESS")):
        raise ValueError("The answer holds no address.")
    return seen[0]


async def _stt(stt: Stt) -> str:
    stream = stt.stream(lambda _: None)
    try:
        for frame in np.zeros((50, HEAR_FRAME), np.float32):
            stream.push(frame)
        await stream.flush(SttContext(over_reply=True))
    finally:
        await stream.close()
    return "It answers."


async def _llm(llm: Llm) -> str:
    clock = asyncio.get_running_loop().time
    asked, began = build_prompt("Be brief.", [Message(role="user", content="Say hello.")]), clock()
    async with contextlib.aclosing(llm.answer(asked)) as parts:
        if await anext(parts, None) is None:
            raise LlmError("The LLM gave an empty answer.")
    return f"{llm.name} begins to answer in {(clock() - began) * 1000:.0f} ms."
