"""A call with a greeting, against llama.cpp's server and a template that demands alternation."""

import asyncio

import aiohttp
import pytest

from support.calls import ask, event
from support.llama_cpp import llama_server
from support.process import serving
from support.speech import clip, transcribe
from support.waiting import WAIT_S
from voxline.probe.caller import Caller

pytestmark = pytest.mark.models

ALTERNATING = """
{%- set skipped = 1 if messages[0].role == "system" else 0 -%}
{%- for message in messages -%}
  {%- set at = loop.index0 - skipped -%}
  {%- if at >= 0 and message.role != ["user", "assistant"][at % 2] -%}
    {{- raise_exception("Roles must alternate.") -}}
  {%- endif -%}
  {{- "<|im_start|>" + message.role + "\\n" + message.content + "<|im_end|>\\n" -}}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- "<|im_start|>assistant\\n" -}}{%- endif -%}
"""


async def refusal_of_a_greeting(url):
    messages = [{"role": "assistant", "content": "Hello."}, {"role": "user", "content": "Hi."}]
    async with asyncio.timeout(4 * WAIT_S), aiohttp.ClientSession() as http:
        while True:
            await asyncio.sleep(0.2)
            try:
                answer = await http.post(f"{url}/chat/completions", json={"messages": messages})
            except aiohttp.ClientConnectorError:
                continue
            if answer.status != 503:
                return await answer.text()


async def test_a_conversation_that_opens_with_a_greeting(tmp_path, unused_tcp_port):
    options = "temperature=0", "max_tokens=30", 'stream_options={"include_usage": true}'
    flags = ["--greeting=Hello there.", "--llm-model=any", *(f"--llm-option={o}" for o in options)]
    question = clip("What is the capital of France?")
    with llama_server(tmp_path, unused_tcp_port, ALTERNATING) as url:
        assert "Roles must alternate" in await refusal_of_a_greeting(url)
        with serving(f"--llm-url={url}", *flags) as server:
            async with Caller(server.url) as caller:
                await event(caller, "response.done")
                await caller.wait_quiet(0.3, WAIT_S)
                heard = await ask(caller, question)
                caller.send({"type": "response.create"})
                await event(caller, "response.done", 3)
    assert caller.errors() == []
    _, answer, more = (one["response"] for one in caller.events_of("response.done"))
    text = answer["output"][0]["content"][0]["transcript"]
    assert "Paris" in text
    assert "paris" in transcribe(heard)
    assert more["status"] in ("completed", "incomplete")  # It may reach max_tokens.
    assert 0 < answer["usage"]["output_tokens"] <= 30 < answer["usage"]["input_tokens"]
