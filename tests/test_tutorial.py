"""The tutorial, followed from its first command to its last, with real models and real calls.

Only what lies outside the machine is replaced: the install, the LLM, the addresses and the
certificate.
"""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import pytest
from contract import pages
from contract.clients import Microphone, client_of
from contract.process import DOWNLOAD_TIMEOUT_S, STOP_TIMEOUT_S, environment, missing, until

from support.scripted_llm import scripted_llm

pytestmark = pytest.mark.models
PAGE = "tutorial.md"
TEXT = " ".join((pages.DOCS / PAGE).read_text(encoding="utf-8").split())
REQUEST = re.search(r'and say "(.*?)"', TEXT)[1]


class Reader:
    """This is someone at a terminal, who types the page's commands in their order."""

    def __init__(self, folder):
        self.folder, self.log = folder, folder.parent / "log"
        self.commands = pages.blocks(PAGE, "sh")
        self.replacements = {}
        self.earlier = ""
        """The commands whose effect on the shell lasts."""
        self.env = {"VOXLINE_PORT": 0, "VOXLINE_MEDIA_ADDRESS": "127.0.0.1"}

    def adapted(self, text):
        for shown, own in self.replacements.items():
            text = text.replace(shown, own)
        return text

    def save(self, name, language):
        """Save the block that follows the page's first mention of this file."""
        after = (pages.DOCS / PAGE).read_text(encoding="utf-8").partition(f"as `{name}`")[2]
        code = re.search(rf"(?s)```{language}\n(.*?)```", after)[1]
        (self.folder / name).write_text(self.adapted(code))

    def _start(self, env, **options):
        script = self.earlier + self.adapted(self.commands.pop(0))
        env = environment(self.env | env, downloads=True)
        for inherited in ("MAKEFLAGS", "ARGS"):  # These would reach `make run` from `make test`.
            env.pop(inherited, None)
        command = ["bash", "-ec", script]
        return subprocess.Popen(command, cwd=self.folder, env=env, text=True, **options)

    def run(self, **env):
        with self._start(env, stdout=subprocess.PIPE) as process:
            output = process.stdout.read()
        assert process.returncode == 0, output
        return output

    @contextlib.contextmanager
    def serving(self, tls=None):
        """Run the next command until the server is ready, and press Ctrl-C after the block."""

        def ready():
            assert process.poll() is None, self.log.read_text()
            return re.search(r"ready\. Open (\S+)", self.log.read_text())

        with self.log.open("w") as log:
            process = self._start({}, stdout=log, stderr=log, start_new_session=True)
        try:
            url = until(ready, DOWNLOAD_TIMEOUT_S)[1].rstrip("/")
            yield SimpleNamespace(url=url, key=None, tls=tls)
            os.killpg(process.pid, signal.SIGINT)
            process.wait(STOP_TIMEOUT_S)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        assert not re.search("ERROR|Traceback", text := self.log.read_text()), text


@pytest.fixture
def checkout(tmp_path):
    """Give a folder with the Makefile, whose environment is the one that runs these tests."""
    for program in ("make", "curl", "openssl"):
        if not shutil.which(program):
            missing(program)
    (scripts := tmp_path / "checkout/.venv/bin").mkdir(parents=True)
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(pages.ROOT / name, tmp_path / "checkout")
    for name in ("voxline", "pytest"):
        (scripts / name).symlink_to(Path(sysconfig.get_path("scripts"), name))
    (scripts / "pip").symlink_to(shutil.which("true"))
    (scripts / "activate").write_text(f'PATH="{scripts}:$PATH"\n')
    return tmp_path / "checkout"


def waiter(request):
    """Play an LLM that books the table if it has been told for how many."""
    last = request["messages"][-1]
    if last["role"] == "tool":
        return [{"content": last["content"]}]
    if not re.search(r"table for (two|2)", last["content"].lower()):
        return [{"content": "For how many?"}]
    name = request["tools"][0]["function"]["name"]
    function = {"name": name, "arguments": json.dumps({"name": "Ada", "guests": 2})}
    return [{"tool_calls": [{"index": 0, "id": "booking", "function": function}]}]


async def say(client, call, microphone, text):
    """Speak in one of the server's voices, and return the answer."""
    asked = {"input": text, "response_format": "pcm"}
    microphone.pcm = (await client.request("POST", "/v1/audio/speech", json=asked)).body
    while (done := await call.expect("response.done"))["response"]["status"] != "completed":
        pass  # A pause in the speech may have begun an answer that its next words cancelled.
    return " ".join(done["response"]["output"][0]["content"][0]["transcript"].split())


async def book_a_table(server):
    async with client_of(server) as client:
        call = await client.rtc_call(microphone=(microphone := Microphone()))
        assert await call.reply() == "Good evening. Would you like a table?"
        assert await say(client, call, microphone, REQUEST) == "One moment. Booked for 2."


def certify(folder):
    """Write a certificate for loopback, and return its file."""
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    files = "-out fullchain.pem -keyout privkey.pem"
    subprocess.run(["openssl", *f"{request} {files}".split()], cwd=folder, check=True)
    return folder / "fullchain.pem"


def unused_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as trial:
        trial.bind(("127.0.0.1", 0))
        return trial.getsockname()[1]


async def test_the_tutorial(checkout):
    reader = Reader(checkout)
    with reader.serving() as server:
        async with client_of(server) as client:
            call = await client.rtc_call(microphone=(microphone := Microphone()))
            assert await say(client, call, microphone, "What is the capital of France?")
    reader.run()
    reader.folder, reader.earlier = checkout.parent / "bistro", f". {checkout}/.venv/bin/activate\n"
    bookings = reader.folder / "bookings.txt"

    with scripted_llm(waiter) as llm_url:
        reader.replacements["http://127.0.0.1:11434/v1"] = llm_url
        reader.save("bot.py", "python")
        with reader.serving() as server:
            await book_a_table(server)
        assert bookings.read_text() == "Ada 2\n"

        reader.save("test_bot.py", "python")
        (home := checkout.parent / "home").mkdir()
        assert "1 passed" in reader.run(HOME=home, HF_HUB_OFFLINE=1)
        assert not list(home.iterdir()), "The test needed a model."

        certificate = certify(reader.folder)
        reader.replacements |= {"0.0.0.0": "127.0.0.1", "203.0.113.7": "127.0.0.1"}
        reader.replacements |= {"=8443": "=0", "=7882": f"={unused_udp_port()}"}
        reader.save("voxline.env", "ini")
        with reader.serving(ssl.create_default_context(cafile=certificate)) as server:
            async with client_of(server) as stranger:
                assert (await stranger.post_offer()).status == 401
            reader.replacements["https://voice.example.com:8443"] = server.url
            server.key = json.loads(reader.run(CURL_CA_BUNDLE=certificate))["value"]
            await book_a_table(server)
        assert bookings.read_text() == "Ada 2\n" * 2
    assert not reader.commands
