import asyncio
import json
from contextlib import aclosing
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer, unused_port

from voxline.llm.engines import remote as remote_llm
from voxline.llm.engines.remote import RemoteLlm
from voxline.llm.protocol import LlmError, ToolCall

MESSAGES = [{"role": "user", "content": "Hi"}]


def chunk(**delta):
    return f"data: {json.dumps({'choices': [{'delta': delta}]}, ensure_ascii=False)}\n\n".encode()


@pytest.fixture
async def endpoint():
    """Answers with `reply`, or streams `parts`, of which None means keep-alives for ever."""
    endpoint = SimpleNamespace(reply=None, parts=[], left=asyncio.Event(), requests=[])

    async def complete(request):
        endpoint.body, endpoint.headers = await request.json(), request.headers
        if endpoint.reply is not None:
            return endpoint.reply
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        try:
            for part in endpoint.parts:
                while part is None:
                    await response.write(b": still here\n\n" + chunk(content=""))
                    await asyncio.sleep(0.01)
                if part == "drop":
                    request.transport.abort()
                    break
                await response.write(part)
                await asyncio.sleep(0.001)
        finally:
            endpoint.left.set()
        return response

    @web.middleware
    async def note(request, handler):
        endpoint.requests.append((request.method, request.transport.get_extra_info("peername")))
        return await handler(request)

    app = web.Application(middlewares=[note])
    app.router.add_post("/v1/chat/completions", complete)
    async with TestServer(app) as server:
        endpoint.url = str(server.make_url(""))
        yield endpoint


async def answer(url, key="sk-secret"):
    llm = RemoteLlm(url, "tiny", key)
    try:
        return [text async for text in llm.answer(MESSAGES)]
    finally:
        await llm.close()


@pytest.mark.parametrize("path", ["", "/v1", "/v1/", "/v1/chat/completions"])
async def test_text_streams_however_the_bytes_are_split(endpoint, path):
    stream = chunk(role="assistant", content=None) + chunk(content="你") + chunk(content="好")
    stream += b'data:{"choices":[],"usage":{}}\r\n\r\ndata: [DONE]\n\n'
    endpoint.parts = [stream[i : i + 7] for i in range(0, len(stream), 7)]
    assert await answer(endpoint.url + path) == ["你", "好"]
    assert endpoint.body == {"model": "tiny", "messages": MESSAGES, "stream": True}
    assert endpoint.headers["Authorization"] == "Bearer sk-secret"


async def test_pings_and_thoughts_among_the_chunks_are_passed_over(endpoint):
    parts = [{"type": "thinking", "thinking": [{"text": "Hm."}]}, {"type": "text", "text": "Hi"}]
    endpoint.parts = [b'data: {"type": "ping"}\n\n', chunk(content=parts), b"data: [DONE]\n\n"]
    assert await answer(endpoint.url) == ["Hi"]


async def test_tool_calls_are_put_together_from_their_pieces(endpoint):
    def piece(index, id=None, **function):
        return chunk(tool_calls=[{"index": index, "id": id, "function": function}])

    endpoint.parts = [
        chunk(content="One moment."),
        piece(0, "a", name="add", arguments=""),
        piece(0, arguments='{"x":'),
        piece(1, "b", name="now"),
        piece(0, arguments=" 1}"),
        piece(0, "c", name="same_index"),
        b"data: [DONE]\n\n",
    ]
    calls = [ToolCall("a", "add", '{"x": 1}'), ToolCall("b", "now"), ToolCall("c", "same_index")]
    assert await answer(endpoint.url) == ["One moment.", *calls]


async def test_done_ends_the_answer_though_the_connection_stays_open(endpoint):
    endpoint.parts = [chunk(content="Hi"), b"data: [DONE]\n\n", None]
    assert await answer(endpoint.url) == ["Hi"]


async def test_closing_the_answer_ends_the_request(endpoint):
    endpoint.parts = [chunk(content="Hi"), None]
    llm = RemoteLlm(endpoint.url, "tiny", None)
    async with aclosing(llm.answer(MESSAGES)) as texts:
        assert await anext(texts) == "Hi"
    await asyncio.wait_for(endpoint.left.wait(), 30)
    assert "Authorization" not in endpoint.headers
    await llm.close()


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        ({"status": 401, "text": "bad key sk-secret"}, "refused the key"),
        ({"status": 404, "text": "no model tiny for sk-secret"}, "HTTP 404: “no model tiny"),
        ({"text": "<html>Welcome"}, r"not text/event-stream\.$"),
        ([b'data: {"error": {"message": "out of memory"}}\n\n'], "out of memory"),
        ([b'data: {"choices": [{"finish_reason": "content_filter"}]}\n\n'], "cut its answer off"),
        ([b"data: [1]\n\n"], "no chat chunk"),
        ([chunk(content="Hi"), "drop"], "broke off"),
        ([chunk(content="Hi the")], "broke off"),
        ([b"x" * 2_000_000], "broke off"),
    ],
)
async def test_each_failure_names_its_cause_and_not_the_key(endpoint, behaviour, cause):
    if isinstance(behaviour, dict):
        endpoint.reply = web.Response(**behaviour)
    else:
        endpoint.parts = behaviour
    with pytest.raises(LlmError, match=cause) as error:
        await answer(endpoint.url)
    assert endpoint.url in str(error.value) and "sk-secret" not in str(error.value)


async def test_an_endpoint_that_hangs_times_out_despite_keep_alives(endpoint, monkeypatch):
    monkeypatch.setattr(remote_llm, "STALL_TIMEOUT_S", 0.2)
    endpoint.parts = [None]
    with pytest.raises(LlmError, match=r"sent no text for 0\.2 s"):
        await answer(endpoint.url)


async def test_an_endpoint_that_is_down_is_named_without_its_password():
    address = f"127.0.0.1:{unused_port()}"
    with pytest.raises(LlmError, match=f"^The LLM at http://{address} can't be reached"):
        await answer(f"http://me:hunter2@{address}/v1", key=None)


async def test_one_connection_is_opened_ahead_and_serves_every_answer(endpoint, monkeypatch):
    monkeypatch.setattr("voxline.runtime.endpoint.BODY_END_S", 5)
    monkeypatch.setattr("voxline.runtime.endpoint.WARM_S", 60)
    endpoint.parts, llm = (
        [chunk(content="Hi"), b"data: [DONE]\n\n"],
        RemoteLlm(endpoint.url, "", ""),
    )
    for _ in range(2):
        llm.keep_warm(), llm.keep_warm()
        await llm._endpoint._warming
        assert [text async for text in llm.answer(MESSAGES)] == ["Hi"]
    await llm.close()
    methods, peers = zip(*endpoint.requests, strict=True)
    assert methods == ("HEAD", "POST", "POST") and len(set(peers)) == 1


async def test_warming_an_endpoint_that_is_down_raises_nothing():
    (llm := RemoteLlm(f"http://127.0.0.1:{unused_port()}", "", "")).keep_warm()
    assert await llm._endpoint._warming is None
    await llm.close()


async def test_a_burst_lets_the_event_loop_run_between_its_tokens(endpoint):
    endpoint.parts = [chunk(content="a") * 500 + b"data: [DONE]\n\n"]
    llm, turns, seen = RemoteLlm(endpoint.url, "", ""), [], []
    async for _ in llm.answer(MESSAGES):
        seen.append(len(turns))
        asyncio.get_running_loop().call_soon(turns.append, 1)
    await llm.close()
    assert seen == list(range(500))
