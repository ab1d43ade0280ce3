"""An agent's own language model and recogniser."""

import asyncio

import pytest

from support.conversation import VOICE
from voxline.agent import Agent, events
from voxline.llm import Llm, ToolCall, guard
from voxline.stt import Stt, SttError, Transcript, UtteranceStt
from voxline.stt import guard as stt_guard
from voxline.testing import TextCall


async def test_own_models_work_ahead_and_call_tools(open_conversation, models):
    class Ears(UtteranceStt):
        async def transcribe(self, pcm, context):
            return Transcript("A table for two.")

    class Booker(Llm):
        async def answer(self, messages, tools=(), tool_choice="auto"):
            asked.append(messages[-1]["content"])
            yield messages[-1]["content"] if len(asked) > 1 else ToolCall("", "book", "{}")

    async def book():
        return "Booked."

    asked = []
    conversation = open_conversation(Agent(stt=Ears(), llm=Booker(), tools=[book]))
    await conversation.ask(300)
    assert asked == ["A table for two."] and not conversation.of(events.TurnEnded)
    await conversation.run(2000)
    assert conversation.outcomes() == [("completed", "Booked.")] and len(asked) == 2
    assert not (models.llm.prompts or models.stt.seconds)


@pytest.mark.logs_error("The LLM failed")
@pytest.mark.parametrize("fault", ["hangs", "spins", 5, SystemExit])
async def test_an_own_model_that_misbehaves_costs_one_turn(fault, monkeypatch):
    class Faulty(Llm):
        async def answer(self, messages, tools=(), tool_choice="auto"):
            if fault == "hangs":
                await asyncio.Event().wait()
            while fault == "spins":
                yield ""
            if fault is SystemExit:
                raise fault
            yield fault

    monkeypatch.setattr(guard, "STALL_TIMEOUT_S", 0.05)
    async with TextCall(Agent(llm=Faulty())) as caller:
        with pytest.raises(AssertionError, match="llm_failed"):
            await caller.say("Hello?")
        assert caller.call.transcript[-1]["text"].startswith("Sorry")


@pytest.mark.logs_error("The LLM failed")
async def test_a_model_that_quotes_the_metadata_keeps_it_out_of_the_log(caplog):
    async def setup(call):
        class Forgetful(Llm):
            async def answer(self, messages, tools=(), tool_choice="auto"):
                yield {}[call.metadata["user"]]

        return Agent(llm=Forgetful())

    async with TextCall(setup, metadata={"user": "ada-7"}) as caller:
        with pytest.raises(AssertionError, match="llm_failed"):
            await caller.say("Hello?")
    assert "KeyError" in caplog.text and "ada-7" not in caplog.text


class Streaming(Stt):
    """It is its own stream, and raises `fault` from the method `broken`."""

    def __init__(self, broken, fault):
        self.broken, self.fault = broken, fault

    def check(self, method):
        if method == self.broken:
            raise self.fault

    def stream(self, on_partial):
        self.check("stream")
        return self

    def push(self, frame):
        self.check("push")

    def request_partial(self, context, in_pause=False):
        self.check("request_partial")

    def flush(self, context):
        async def transcript():
            self.check("result")
            return Transcript("Why?")

        self.check("flush")
        return asyncio.create_task(transcript())

    def reset(self):
        self.check("reset")

    async def close(self):
        self.check("close")
        if self.broken == "hangs":
            await asyncio.Event().wait()


@pytest.mark.logs_error("The recogniser failed")
@pytest.mark.parametrize("fault", [SttError("It is down."), ConnectionResetError()])
@pytest.mark.parametrize(
    "broken", ["stream", "push", "request_partial", "flush", "result", "reset"]
)
async def test_a_streaming_recogniser_that_raises_costs_one_turn(open_conversation, broken, fault):
    conversation = open_conversation(Agent(stt=(stt := Streaming(broken, fault)), apology=""))
    await conversation.ask(3000)
    stt.broken = None
    await conversation.ask(3000)
    assert len(conversation.of(events.TranscriptionFailed)) == 1
    assert conversation.outcomes() == [("completed", "An answer.")]


@pytest.mark.logs_error("Closing the recogniser")
@pytest.mark.parametrize("broken", ["close", "hangs"])
async def test_a_stream_that_does_not_close_still_lets_the_call_end(
    open_conversation, monkeypatch, broken
):
    monkeypatch.setattr(stt_guard, "CLOSE_TIMEOUT_S", 0.01)
    ended, stt = asyncio.Queue(), Streaming(broken, ConnectionResetError())
    conversation = open_conversation(Agent(stt=stt, on_end=ended.put))
    await conversation.close("caller_hung_up")
    await conversation.finish()
    assert ended.get_nowait().end_reason == "caller_hung_up"


async def test_a_segment_that_hangs_costs_only_its_own_turn(open_conversation):
    class HangsOnce(UtteranceStt):
        runs = 0

        async def transcribe(self, pcm, context):
            self.runs += 1
            if self.runs == 1:
                await asyncio.Event().wait()
            return Transcript("Why?")

    conversation = open_conversation(Agent(stt=HangsOnce(), apology=""))
    await conversation.run(5500, VOICE)
    await conversation.run(300)
    await conversation.ask(32_000)
    await conversation.ask(3000)
    assert conversation.outcomes() == [("completed", "An answer.")]
