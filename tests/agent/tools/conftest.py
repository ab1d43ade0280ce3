import pytest

from support.mcp_servers import PYTHON, TYPESCRIPT, Runs, typescript_over_http
from support.waiting import WAIT_S
from voxline.agent import McpServer


@pytest.fixture
def set_mcp_limit(monkeypatch):
    return lambda name, value: monkeypatch.setattr(f"voxline.agent.tools.mcp_link.{name}", value)


@pytest.fixture
def patient(set_mcp_limit):
    """A server that waits for a core, behind other tests, is neither late nor frozen."""
    set_mcp_limit("ANSWER_WAIT_S", WAIT_S)
    set_mcp_limit("FROZEN_AFTER_S", WAIT_S)


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path)


@pytest.fixture
def over_stdio(runs):
    def make(command, env=None, **options):
        options.setdefault("timeout_seconds", WAIT_S)
        return McpServer(command, env=runs.env_for(command) | (env or {}), **options)

    return make


@pytest.fixture(params=[PYTHON, TYPESCRIPT], ids=["python", "typescript"])
def shop(request, over_stdio):
    return over_stdio(request.param)


@pytest.fixture(scope="session")
def shared_host(tmp_path_factory):
    with typescript_over_http(Runs(tmp_path_factory.mktemp("mcp"))) as host:
        yield host


@pytest.fixture
def host(shared_host):
    """A TypeScript server over HTTP."""
    shared_host.reset()
    return shared_host
