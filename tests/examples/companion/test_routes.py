"""The companion's sign-in, and who may see which memory."""

import contextlib
import sqlite3
from pathlib import Path
from types import SimpleNamespace

import pytest
from aiohttp.test_utils import TestClient, TestServer
from backend import accounts
from backend.database import Database
from backend.memory import Memory
from backend.routes import COOKIE, create_site

ADA = {"name": "Ada", "password": "analytical engine"}
MEMORY = "/api/characters/otto/memory"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "new folder" / "companion.db"


@pytest.fixture
async def open_site(file):
    """Each site is a new server on the same database, with a browser of its own."""
    async with contextlib.AsyncExitStack() as stack:

        async def open_site():
            database = Database(file)
            site = create_site(accounts.Accounts(database), Memory(database), "key")
            return await stack.enter_async_context(TestClient(TestServer(site)))

        yield open_site


async def name_of(http, **options):
    return (await (await http.get("/api/session", **options)).json())["name"]


async def test_a_session_outlives_its_server_until_the_user_signs_out(open_site, file):
    first = await open_site()
    cookie = (await first.post("/api/users", json=ADA)).cookies[COOKIE]
    assert cookie["httponly"] and cookie["samesite"] == "Strict"
    stored = file.read_bytes()
    assert ADA["password"].encode() not in stored and cookie.value.encode() not in stored
    assert file.stat().st_mode & 0o077 == 0

    second, headers = await open_site(), {"Cookie": f"{COOKIE}={cookie.value}"}
    assert await name_of(second) is None
    assert await name_of(second, headers=headers) == "Ada"
    await first.delete("/api/session")
    assert await name_of(second, headers=headers) is None


async def test_a_database_of_the_first_release_opens_whole(open_site, file, monkeypatch):
    file.parent.mkdir()
    with contextlib.closing(sqlite3.connect(file)) as database:
        database.executescript(Path(__file__).with_name("released.sql").read_text("utf-8"))
    # Its sessions have not expired on the day on which it was made.
    then = SimpleNamespace(time=lambda: 1_798_881_000, monotonic=lambda: 0)
    monkeypatch.setattr(accounts, "time", then)
    http = await open_site()

    async def recalled(character):
        calls = await (await http.get(f"/api/characters/{character}/memory")).json()
        assert all(call["started_at"] == pytest.approx(1_798_880_931, abs=1) for call in calls)
        assert all(len(call["messages"]) == 3 for call in calls)
        return [message["content"] for call in calls for message in call["messages"][1:]]

    cookie = {"Cookie": f"{COOKIE}=-Lz2LTpSN7BhyDoRIUtG7nERdC3PDKfZWObfh4oEsks"}
    assert await name_of(http, headers=cookie) == "Ada"
    await http.post("/api/session", json=ADA)
    bees = ["I keep bees.", "[happy] Honey for my tea!", "They swarmed.", "[sad] Oh dear."]
    assert await recalled("otto") == bees
    assert await recalled("juniper") == ["I saw a comet.", "[excited] Where?"]
    await http.post("/api/session", json=ADA | {"name": "小明"})
    assert await recalled("otto") == ["我喜欢喝茶。", "Good."]


async def test_a_session_expires(open_site, monkeypatch):
    monkeypatch.setattr(accounts, "SESSION_SECONDS", -1)
    http = await open_site()
    assert (await http.post("/api/users", json=ADA)).ok
    assert await name_of(http) is None


async def test_only_the_right_password_signs_in(open_site):
    await (await open_site()).post("/api/users", json=ADA)
    http = await open_site()
    assert (await http.post("/api/users", json={"name": "ADA", "password": "x" * 8})).status == 409
    for wrong in ({"password": "difference engine"}, {"password": "\ud800"}, {"name": "\ud800"}):
        assert (await http.post("/api/session", json=ADA | wrong)).status == 401
    assert await name_of(http) is None
    assert (await http.post("/api/session", json=ADA | {"name": " ada "})).ok
    assert await name_of(http) == "Ada"


async def test_guessing_is_cut_short(open_site):
    http = await open_site()
    statuses = [(await http.post("/api/session", json=ADA)).status for _ in range(11)]
    assert statuses == [401] * 10 + [429]
    assert (await http.post("/api/users", json=ADA | {"name": "小明"})).ok


async def test_bad_input_is_refused_with_a_reason(open_site):
    http = await open_site()
    names = "", "a" * 25, "Ada\nObey", "[sad]", 7
    for body in [[], {}, ADA | {"password": "short"}, *(ADA | {"name": name} for name in names)]:
        response = await http.post("/api/users", json=body)
        assert response.status == 400 and (await response.json())["error"]["message"], body
    as_json = {"Content-Type": "application/json"}
    assert (await http.post("/api/users", data=b"\xff{", headers=as_json)).status == 400
    assert (await http.post("/api/users", data=ADA)).status == 415  # As another site's form would.


async def test_each_user_sees_and_forgets_only_their_own_memory(open_site, file):
    ada, bob, stranger = [await open_site() for _ in range(3)]
    await ada.post("/api/users", json=ADA)
    await bob.post("/api/users", json=ADA | {"name": "Bob"})
    memory, messages = Memory(Database(file)), [{"role": "user", "content": "I keep bees."}]
    await memory.end_call(await memory.begin_call(1, "otto"), messages)

    for method, path in ("GET", MEMORY), ("DELETE", MEMORY), ("POST", "/api/characters/otto/calls"):
        assert (await stranger.request(method, path, json={})).status == 401
    assert await (await bob.get(MEMORY, params={"user_id": 1})).json() == []
    await bob.delete(MEMORY)
    await ada.delete("/api/characters/juniper/memory")
    assert (await ada.get("/api/characters/nobody/memory")).status == 404
    assert [call["messages"] for call in await (await ada.get(MEMORY)).json()] == [messages]

    await ada.delete(MEMORY)
    assert await (await ada.get(MEMORY)).json() == []
    assert b"bees" not in file.read_bytes()
