"""Whichever stage is slow, the caller hears something within 5 s, and the wait goes on."""

import asyncio

import pytest

from support.calls import event
from support.conversation import QUIET, VOICE
from support.fakes import ToneVoice, sound, tone
from support.socket_caller import on_socket
from support.waiting import WAIT_S
from voxline.agent import Agent, events
from voxline.llm import Llm, ToolCall
from voxline.probe.caller import Caller
from voxline.stt import Transcript, UtteranceStt
from voxline.tts import Audio
from voxline.tts.options import SpeechOptions
from voxline.tts.running.runner import VoiceRunner


class Stall:
    """One model of each kind, which waits until `over` is set."""

    def __init__(self, models):
        self.over, self._models = asyncio.Event(), models

    def agent_with_slow(self, stage, **options):
        over = self.over

        class SlowLlm(Llm):
            async def answer(self, messages, tools=(), tool_choice="auto"):
                yield "<think>Hmm, " if stage == "reasoning" else ""
                await over.wait()
                yield "</think>An answer." if stage == "reasoning" else "An answer."

        class SlowStt(UtteranceStt):
            async def transcribe(self, pcm, context):
                await over.wait()
                return Transcript("Why?")

        class SlowVoice(ToneVoice):
            async def synthesize(self, phrase):
                await over.wait()
                yield Audio(tone(0.4, self.rate))

        async def look():
            await over.wait()

        if stage == "voice":
            self._models.speech_options = SpeechOptions(VoiceRunner(SlowVoice()))
        if stage == "tool":
            self._models.llm.script = lambda prompt: (
                ["An answer."] if prompt[-1]["role"] == "tool" else [ToolCall("1", "look")]
            )
        own = {"llm": SlowLlm()} if stage in ("llm", "reasoning") else {}
        return Agent(tools=[look], stt=SlowStt() if stage == "stt" else None, **own, **options)


@pytest.fixture
def stall(models):
    return Stall(models)


def sounding_ms(conversation):
    return [
        20 * at
        for at, one in enumerate(conversation.frames)
        if one is not None and one.std() > 0.02
    ]


@pytest.mark.parametrize("stage", ["llm", "reasoning", "stt", "tool", "voice"])
async def test_the_caller_hears_a_notice_and_then_the_answer(open_conversation, stall, stage):
    conversation = open_conversation(stall.agent_with_slow(stage))
    await conversation.ask(7000)
    assert [at for at in sounding_ms(conversation)[:1] if 3500 < at - 400 < 5000]
    [notice] = conversation.of(events.WaitNoticed)
    assert notice.text == ("" if stage == "voice" else "One moment, please.")
    assert not conversation.of(events.ReplyAudible)  # No latency is counted up to it.
    stall.over.set()
    await conversation.run(2000)
    assert conversation.outcomes() == [("completed", "An answer.")]
    assert "moment" not in str([conversation.call.history, conversation.call.transcript])


async def test_it_is_repeated_and_also_fills_a_stall_in_mid_answer(open_conversation, models):
    models.llm.script = ["It costs ", "ten dollars. ", None]
    await (conversation := open_conversation(Agent(wait_notice="Hold on."))).ask(20_000)
    assert [one.text for one in conversation.of(events.WaitNoticed)] == ["Hold on."] * 2


async def test_the_callers_voice_stops_it(open_conversation, stall):
    conversation = open_conversation(stall.agent_with_slow("llm"))
    await conversation.ask(4400)
    assert conversation.frames[-1] is not None
    await conversation.run(200, VOICE)
    assert all(frame is None for frame in conversation.frames[-7:])


async def test_there_is_none_if_it_is_turned_off_or_nobody_waits(open_conversation, stall):
    silent = open_conversation(stall.agent_with_slow("llm", wait_notice=""))
    await silent.ask(6000)
    await (answered := open_conversation()).ask(12_000)
    assert not sounding_ms(silent) and not answered.of(events.WaitNoticed)


@pytest.mark.parametrize(("stage", "responses"), [("llm", 1), ("stt", 2)])
async def test_on_a_websocket_a_response_carries_it(start_app, stall, stage, responses):
    async with on_socket((await start_app(stall.agent_with_slow(stage))).url) as client:
        await client.append(tone(0.4, 24_000, 200))
        await event(client, "wait_notice.stopped")
        assert max(client.received()) > 0
        stall.over.set()
        done = (await event(client, "response.done", responses))["response"]
    assert done["output"][0]["content"][0]["transcript"] == "An answer."
    assert len(client.events_of("response.created")) == responses


async def test_the_probe_does_not_take_it_for_an_answer(start_app, stall):
    async with Caller((await start_app(stall.agent_with_slow("llm"))).url) as caller:
        _, end = await caller.speak(sound(0.4))
        await event(caller, "wait_notice.stopped")
        assert await caller.first_audible(end, 0) and not await caller.answer_began(end, 0)
        stall.over.set()
        assert await caller.answer_began(end, WAIT_S)


async def test_a_room_hears_none_for_words_that_may_not_be_for_the_agent(open_conversation, stall):
    conversation = open_conversation(stall.agent_with_slow("stt", answers_to=["Ada"]))
    await conversation.run(600, {"Eve": VOICE})
    await conversation.run(6000, {"Eve": QUIET})
    assert not conversation.of(events.WaitNoticed)


async def test_a_reply_that_the_agent_asked_for_gets_one_too(open_conversation, stall):
    async def on_call(call):
        call.generate_reply("Greet them.")

    conversation = open_conversation(stall.agent_with_slow("llm", on_call=on_call))
    await conversation.run(6000)
    assert sounding_ms(conversation)


async def test_a_client_that_asked_for_an_answer_gets_both_in_one_response(start_app, stall):
    async with on_socket((await start_app(stall.agent_with_slow("stt"))).url) as client:
        await client.update(audio={"input": {"turn_detection": None}})
        await client.append(tone(3, 24_000, 200))
        await client.send("input_audio_buffer.commit")
        await client.ask("response.create", "wait_notice.stopped")
        stall.over.set()
        done = (await event(client, "response.done"))["response"]
    assert done["output"][0]["content"][0]["transcript"] == "An answer."


async def test_a_response_that_carries_only_a_notice_can_be_cancelled(start_app, stall):
    async with on_socket((await start_app(stall.agent_with_slow("stt"))).url) as client:
        await client.append(tone(0.4, 24_000, 200))
        response = (await event(client, "response.created"))["response"]
        await client.ask("response.cancel", "response.done", response_id=response["id"])
        stall.over.set()
    assert not client.events_of("error")
