"""Traces, as OpenTelemetry's own exporter sends them to a collector."""

import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support.calls import ask
from support.fakes import sound
from voxline.agent import Agent
from voxline.probe.caller import Caller
from voxline.server.records.tracing import Tracing
from voxline.testing import ScriptedLlm

WORDS = "Why?", "Oslo", "Sunny", "Warm today", "Welcome"


@pytest.fixture
async def exported(monkeypatch):
    async def collect(request):
        requests.append(ExportTraceServiceRequest.FromString(await request.read()))
        return web.Response()

    app, requests = web.Application(), []
    app.router.add_post("/v1/traces", collect)
    async with TestServer(app) as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", str(collector.make_url("")))
        yield requests


@pytest.mark.parametrize("has_words", [False, True])
async def test_a_call_is_one_trace(exported, start_app, monkeypatch, has_words):
    async def weather(city: str):
        return "Sunny"

    monkeypatch.setenv("OTEL_SERVICE_NAME", "shop")
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", str(has_words))
    llm = ScriptedLlm({"weather": {"city": "Oslo"}}, "Warm today.")
    app = await start_app(Agent(tools=[weather], llm=llm, greeting="Welcome."))
    async with Caller(app.url) as caller:
        await caller.until(lambda: caller.events_of("response.done"), 30)
        await ask(caller, sound(0.4))
    await app.registry.close()
    resources = [one for request in exported for one in request.resource_spans]
    spans = [span for one in resources for scope in one.scope_spans for span in scope.spans]
    names = {span.span_id: span.name for span in spans}
    assert sorted((names.get(span.parent_span_id, ""), span.name) for span in spans) == [
        ("", "call"),
        ("call", "tts"),
        ("call", "turn"),
        ("turn", "chat scripted"),
        ("turn", "chat scripted"),
        ("turn", "execute_tool weather"),
        ("turn", "stt"),
        ("turn", "tts"),
    ]
    assert len({span.trace_id for span in spans}) == 1 and '"shop"' in str(resources[0].resource)
    assert all(0 < span.start_time_unix_nano <= span.end_time_unix_nano for span in spans)
    [turn] = [span for span in spans if span.name == "turn"]
    why = {f"voxline.{name}" for name in ("ended_by", "required_silence_ms", "goes_on")}
    assert why <= {attribute.key for attribute in turn.attributes}
    assert {word in str(exported) for word in WORDS} == {has_words}


@pytest.mark.parametrize(
    "off", [{}, {"OTEL_SDK_DISABLED": "true"}, {"OTEL_TRACES_EXPORTER": "none"}]
)
def test_nothing_is_traced_unless_asked(monkeypatch, off):
    for name, value in (
        off and {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:9", **off}
    ).items():
        monkeypatch.setenv(name, value)
    assert Tracing().trace(None) is None


def test_without_the_extra_the_server_says_so_and_goes_on(monkeypatch, caplog):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "otlp")
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    assert Tracing().trace(None) is None and "voxline[otel]" in caplog.text
