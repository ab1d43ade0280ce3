"""Starts MCP servers on the official SDKs, and holds calls whose model uses their tools."""

import contextlib
import functools
import hashlib
import json
import os
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import psutil
from filelock import FileLock

from support.process import missing
from support.waiting import until
from voxline.agent import Agent, McpServer
from voxline.llm import Llm, ToolCall
from voxline.llm.protocol import new_call_id
from voxline.runtime.models.cache import cache_folder
from voxline.testing import TextCall

PACKAGES = ["@modelcontextprotocol/sdk@1.32.3", "zod@4.6.7"]
PYTHON = [sys.executable, "-P", str(Path(__file__).with_name("mcp_server.py"))]
TYPESCRIPT = ["node", str(Path(__file__).with_name("mcp_server.cjs"))]


@functools.cache
def _node_modules():
    if not (shutil.which("npm") and shutil.which("node")):
        missing("npm")
    name = hashlib.sha256(" ".join(PACKAGES).encode()).hexdigest()[:8]
    folder = cache_folder() / f"test-mcp-{name}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (done := folder / "done").exists():
            install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder]
            subprocess.run([*install, *PACKAGES], check=True, timeout=400)
            done.touch()
    return str(folder / "node_modules")


class Runs:
    """What the servers' tools have really done, whichever process did it."""

    def __init__(self, folder):
        self._file = folder / "runs"
        self.clear()

    def clear(self):
        self._file.write_text("")

    def all(self):
        return [json.loads(line) for line in self._file.read_text().splitlines()]

    def env_for(self, command):
        modules = {"NODE_PATH": _node_modules()} if command == TYPESCRIPT else {}
        return {"RUNS": str(self._file), **modules}


@contextlib.asynccontextmanager
async def python_over_http(port, runs):
    with _running([*PYTHON, str(port)], runs.env_for(PYTHON)) as process:
        await until(psutil.Process(process.pid).net_connections)
        yield f"http://127.0.0.1:{port}/mcp"


@contextlib.contextmanager
def typescript_over_http(runs):
    with _running([*TYPESCRIPT, "http"], runs.env_for(TYPESCRIPT)) as process:
        yield TypeScriptHost(f"http://127.0.0.1:{int(process.stdout.readline())}", runs)


@contextlib.contextmanager
def _running(command, env):
    with subprocess.Popen(command, env=os.environ | env, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


class TypeScriptHost:
    def __init__(self, url, runs):
        self.url, self.runs = url, runs

    def set(self, **scene):
        """Change what the server does. Returns the number of its sessions."""
        with urllib.request.urlopen(f"{self.url}/scene", json.dumps(scene).encode()) as response:
            return int(response.read())

    def reset(self):
        self.set(expire=True, tools=[], result=None, error=None, faults=[], statusOfExpired=404)
        self.runs.clear()

    def list(self, schemas):
        tools = [{"name": name, "inputSchema": {"type": "object", **one}} for name, one in schemas]
        self.set(tools=tools)

    def with_tools(self, schemas, **options):
        """A server that lists these schemas, by their tools' names, and takes any arguments."""
        self.list(schemas.items())
        return McpServer(f"{self.url}/listed", **options)


class _Obedient(Llm):
    """Calls the tool that it is given next, whether or not that is offered."""

    name, next_call, offered, told = "obedient", None, None, None

    async def answer(self, messages, tools=(), tool_choice="auto"):
        self.offered = {one["function"]["name"]: one["function"]["parameters"] for one in tools}
        if call := self.next_call:
            self.next_call = None
            yield call
        else:
            self.told = messages[-1]["content"]
            yield "Yes."


class ToolUser(TextCall):
    def __init__(self, *servers):
        self.llm = _Obedient()
        super().__init__(Agent(tools=servers), llm=self.llm)

    async def use(self, tool, arguments=None):
        """Have the model call a tool, and return what it is told. `arguments` may be raw JSON."""
        text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
        self.llm.next_call = ToolCall(new_call_id(), tool, text)
        await self.say("Please.")
        return self.llm.told

    async def offered(self):
        """Take a turn, and return the parameters of the tools that the model is offered."""
        await self.say("Hello.")
        return self.llm.offered
