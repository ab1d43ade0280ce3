"""Every setting is given as a flag, as a variable, and as a keyword of `serve` and of `mount`."""

import contextlib
import datetime
import hashlib
import hmac
import ipaddress
import json
import re
import socket
import ssl
import sys
from base64 import b64encode
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from . import pages
from .clients import check_refusal, client_of
from .documented import DOCUMENTED, source_literals
from .endpoint import ANSWER
from .process import KEY, PYTHON, SPARE, STAND_INS, TONE, VOXLINE, free_port, run, running

# Linux has all of 127.0.0.0/8 on loopback, so there --host can differ from its default.
HOST = "127.0.0.2" if sys.platform == "linux" else "127.0.0.1"
SECRETS = {
    "VOXLINE_API_KEY": KEY,
    "VOXLINE_LLM_API_KEY": "llm",
    "VOXLINE_STT_API_KEY": "stt",
    "VOXLINE_TURN_SECRET": "turn",
}
NOT_KEYWORDS = {"serve": {"agent", "workers", "greeting", "apology"}}
NOT_KEYWORDS["mount"] = NOT_KEYWORDS["serve"] | {
    "host",
    "port",
    "tls_cert",
    "tls_key",
    "drain_seconds",
}


def write_certificate(cert, key):
    private, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=contract"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, private.public_key(), 1, now - day, now + day)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(HOST))])
    signed = builder.add_extension(address, critical=False).sign(private, hashes.SHA256())
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    cert.write_bytes(signed.public_bytes(pem))
    key.write_bytes(private.private_bytes(pem, form, serialization.NoEncryption()))


@pytest.fixture
def settings(endpoint, tmp_path):
    """Give a value for each flag of `serve`, by its keyword."""
    write_certificate(cert := tmp_path / "cert.pem", key := tmp_path / "key.pem")
    (lexicon := tmp_path / "words.txt").write_text("Siobhan = shivawn")
    port, closed = free_port(), free_port()
    return {
        "host": HOST,
        "port": port,
        "tls_cert": str(cert),
        "tls_key": str(key),
        "no_auth": True,
        "media_address": ["127.0.0.1"],
        "udp_port": free_port(socket.SOCK_DGRAM),
        "public_address": ["127.0.0.3", "127.0.0.4"],
        "ice_server": [f"stun:127.0.0.1:{closed}", f"turn:127.0.0.1:{closed}"],
        "workers": 1,
        "replica_url": f"https://{HOST}:{port}",
        "max_calls": 7,
        "max_call_minutes": 10,
        "idle_minutes": 5,
        "drain_seconds": 1,
        "allow_origin": ["https://one.test", "https://two.test"],
        "sfu": [f"live={kind}:{endpoint.url}/{{room}}/{kind}" for kind in ("whip", "whep")],
        "agent": "chat",
        "greeting": "Welcome.",
        "barge_in": "off",
        "turn_model": "none",
        "voice": [f"{SPARE}#name=first", TONE],
        "fallback_voice": SPARE,
        "profile": "balanced",
        "speed": 1.5,
        "style": "calm",
        "device": "cpu",
        "stt_url": f"{endpoint.url}/v1",
        "stt_model": "own-stt",
        "language": "fr",
        "llm_url": f"{endpoint.url}/v1",
        "llm_model": "own-llm",
        "llm_option": ["seed=7"],
        "no_speculate": True,
        "apology": "Sorry.",
        "vocabulary": ["Siobhan"],
        "lexicon": str(lexicon),
        "record": str(tmp_path / "calls"),
    }


def as_list(value):
    return value if isinstance(value, list) else [value]


@contextlib.contextmanager
def server_with(settings, how):
    env, url = dict(SECRETS), f"https://{HOST}:{settings['port']}"
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.load_verify_locations(settings["tls_cert"])
    values = {
        flag: as_list(settings[flag[2:].replace("-", "_")]) for flag in pages.flags_of("serve")
    }
    command = [*VOXLINE, "serve"]
    if how == "flags":
        for flag, several in values.items():
            command += [flag if one is True else f"{flag}={one}" for one in several]
    elif how == "variables":
        for flag, several in values.items():
            env[f"VOXLINE_{flag[2:].replace('-', '_').upper()}"] = ",".join(map(str, several))
    else:
        keywords = {name: settings[name] for name in settings.keys() - NOT_KEYWORDS[how]}
        if how == "mount":
            keywords |= {"port": settings["port"], "prefix": "/talk"}
            url, tls = f"http://127.0.0.1:{settings['port']}/talk", None
        command = [*PYTHON, STAND_INS / "embed.py", how, json.dumps(keywords)]
    with running(command, url, env, tls=tls) as server:
        server.wait_for("/readyz")
        yield server


async def check_network(client, settings):
    response = await client.post_offer()
    for address in settings["media_address"] + settings["public_address"]:
        assert f" {address} {settings['udp_port']} typ " in response.body.decode()
    stun, turn = (await client.json("GET", "/v1/ice_servers"))["iceServers"]
    assert [stun["urls"], turn["urls"]] == settings["ice_server"]
    password = hmac.digest(b"turn", turn["username"].encode(), hashlib.sha1)
    assert turn["credential"] == b64encode(password).decode()
    for origin in settings["allow_origin"]:
        response = await client.request("GET", "/v1/audio/voices", headers={"Origin": origin})
        assert response.headers["Access-Control-Allow-Origin"] == origin
    refusal = await client.request("POST", "/v1/bridges", json={"sfu": "live", "room": "404"})
    await check_refusal(refusal, "no_such_room")
    assert b"\nvoxline_calls_limit 7" in (await client.request("GET", "/metrics")).body


async def check_agent(client, endpoint):
    voices = (await client.json("GET", "/v1/audio/voices"))["data"]
    assert [voice["id"] for voice in voices] == ["first", "tone", "spare"]
    call = await client.call()
    audio, manner = call.session["audio"], {"profile": "balanced", "speed": 1.5, "style": "calm"}
    assert manner.items() <= audio["output"].items()
    assert audio["input"]["turn_detection"]["interrupt_response"] is False
    assert await call.reply() == "Welcome."
    assert (await call.update(audio={"output": {"speed": 1}}))["audio"]["output"]["speed"] == 1.5
    await call.speak()
    assert await call.reply() == ANSWER
    stt, llm = endpoint.last("/transcriptions"), endpoint.last("/completions")
    assert (stt.authorization, llm.authorization) == ("Bearer stt", "Bearer llm")
    assert b"\r\nown-stt\r\n" in stt.body and b"\r\nfr\r\n" in stt.body
    assert b"Siobhan" in stt.body
    assert {"model": "own-llm", "seed": 7}.items() <= json.loads(llm.body).items()


@pytest.mark.parametrize("how", ["flags", "variables", "serve", "mount"])
async def test_every_setting_is_taken(how, settings, endpoint):
    """The limits on time, and `no_auth`, show their effects in test_lifecycle.py."""
    with server_with(settings, how) as server:
        async with client_of(server) as client:
            await check_agent(client, endpoint)
            await check_network(client, settings)
    assert {".wav", ".json"} == {path.suffix for path in Path(settings["record"]).iterdir()}


@pytest.mark.parametrize(
    ("variable", "value", "status"),
    [
        ("VOXLINE_WORKERS", "many", "wrong_flag"),
        ("VOXLINE_DEVICE", "abacus", "wrong_flag"),
        ("VOXLINE_TURN_MODEL", "no-such-file.onnx", "failure"),
    ],
)
def test_a_variable_whose_effect_does_not_show_is_read(variable, value, status, endpoint, tmp_path):
    flags = [one for one in endpoint.flags() if one not in ("--turn-model", "none")]
    flags += ["--voice", TONE, "--port", free_port(), "--media-address", "127.0.0.1"]
    result = run("serve", *flags, env={variable: value}, cwd=tmp_path)
    assert result.returncode == DOCUMENTED["exit_statuses"][status], result.stderr


async def test_a_named_sfu_has_secrets_of_its_own(chat, endpoint):
    for sfu in ("live", "meet"):
        refusal = await chat.request("POST", "/v1/bridges", json={"sfu": sfu, "room": "401"})
        await check_refusal(refusal, "sfu_unauthorized")
    assert endpoint.last("/whip").authorization == "Bearer live_token"
    assert endpoint.last("/whep").authorization == "Bearer live_whep_token"
    sent = json.loads(endpoint.last("/janus").body)
    assert (sent["token"], sent["apisecret"]) == ("meet_token", "meet_secret")


def test_the_other_variables_are_still_in_the_source():
    """Only the literals are checked here. test_defaults.py shows the folders at work."""
    flags = {f"VOXLINE_{flag[2:].replace('-', '_').upper()}" for flag in pages.flags_of("serve")}
    named = {
        name for name in pages.quoted() if re.fullmatch(r"(VOXLINE|ELEVENLABS|SPEECH)_\w+", name)
    }
    provoked = {name for name in named if re.match("VOXLINE_(SFU_|.*API_KEY)", name)} | flags
    assert named - provoked <= source_literals()
