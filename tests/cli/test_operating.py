"""`voxline serve` and `voxline doctor` as an operator runs them."""

import asyncio
import signal
import socket

import aiohttp
import pytest
from sfus import Program

from support.calls import say
from support.deployed import SECRET, certificate, program
from support.process import serving, voxline
from support.scripted_llm import scripted_llm
from support.waiting import WAIT_S
from voxline.probe.caller import Caller

pytestmark = pytest.mark.models


async def test_sigterm_waits_for_the_last_call(unused_udp_port):
    with serving("--agent=none", f"--udp-port={unused_udp_port}") as server:
        async with Caller(server.url) as caller:
            server.process.send_signal(signal.SIGTERM)
            await caller.until(lambda: "Draining" in server.log.read_text(), WAIT_S)
            await say(caller, "Still here.")
        assert await asyncio.to_thread(server.process.wait, 20) == 0


async def test_https_and_no_other_name_without_a_key(tmp_path):
    cert, key, trust = certificate(tmp_path, "127.0.0.1")
    with serving("--agent=none", f"--tls-cert={cert}", f"--tls-key={key}") as server:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=trust)) as http:
            assert server.url.startswith("https") and (await http.get(f"{server.url}/readyz")).ok
            proxied = {"Origin": "https://other.test", "Sec-Fetch-Site": "same-origin"}
            for headers in ({"Host": "other.test:8080"}, {"Via": "1.1 proxy"}, proxied):
                refused = await http.get(f"{server.url}/status", headers=headers)
                assert (await refused.json())["error"]["code"] == "host_not_allowed"
    found = voxline("doctor", "--agent=none", "--port=0", f"--tls-cert={cert}", f"--tls-key={key}")
    assert "note  TLS: The certificate is for 127.0.0.1" in found.stdout


def test_the_doctor_passes_what_works_and_says_what_to_mend(tool_server, own_network):
    def doctor(llm, secret):
        flags = [f"--llm-url={llm}", "--llm-model=m", "--udp-port=7882", "--turn-model=none"]
        flags += [f"--ice-server={scheme}:127.0.0.1" for scheme in ("stun", "turn")]
        env = {"VOXLINE_TURN_SECRET": secret, "VOXLINE_API_KEY": "key", "HF_HUB_OFFLINE": "1"}
        return voxline("doctor", *flags, env=env)

    command = [
        program("turnserver"),
        "-n",
        "-m1",
        "--realm=r",
        "--pidfile=pid",
        "--db=db",
        "--log-file=stdout",
    ]
    command += ["--use-auth-secret", f"--static-auth-secret={SECRET}", "--no-cli"]
    with scripted_llm() as llm, Program(command, {}, [3478]):
        well = doctor(llm, SECRET)
        assert well.returncode == 0 and "FAIL" not in well.stdout, well.stdout + well.stderr
        assert "need --public-address" in well.stdout and "begins to answer" in well.stdout
        with (
            socket.create_server(("127.0.0.1", 8080)),
            socket.socket(type=socket.SOCK_DGRAM) as taken,
        ):
            taken.bind(("127.0.0.1", 7882))
            ill = doctor("http://127.0.0.1:1", "wrong")
    failed = [line.split()[1] for line in ill.stdout.splitlines() if line.startswith("FAIL")]
    assert ill.returncode == 1 and failed == ["HTTP:", "UDP:", "turn:127.0.0.1:", "LLM:"], (
        ill.stdout
    )
