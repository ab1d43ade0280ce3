"""The adapter that makes a recogniser of whole utterances into a stream."""

import asyncio

import numpy as np
import pytest

from support.fakes import settle
from voxline.media.audio import HEAR_FRAME, HEAR_RATE
from voxline.stt.protocol import SttContext, SttError, Transcript
from voxline.stt.utterance import UtteranceStt


class Stopwatch(UtteranceStt):
    """Transcribes audio as its length in seconds, once `may_answer` is set."""

    def __init__(self):
        self.contexts, self.cancelled, self.error = [], 0, None
        self.may_answer = asyncio.Event()
        self.may_answer.set()

    async def transcribe(self, pcm, context):
        self.contexts.append(context)
        try:
            await self.may_answer.wait()
        except asyncio.CancelledError:
            self.cancelled += 1
            raise
        if self.error:
            raise self.error
        return Transcript(f"{len(pcm) / HEAR_RATE:g}s", language="de")


@pytest.fixture
def stt():
    return Stopwatch()


@pytest.fixture
def partials():
    return []


@pytest.fixture
async def stream(stt, partials):
    stream = stt.stream(lambda partial: partials.append(partial.text))
    yield stream
    await stream.close()


def push(stream, seconds):
    for _ in range(round(seconds * HEAR_RATE / HEAR_FRAME)):
        stream.push(np.zeros(HEAR_FRAME, np.float32))


async def test_a_flush_covers_the_utterance_so_far(stream, stt):
    push(stream, 1)
    assert (await stream.flush(SttContext(vocabulary=["Voxline"]))).text == "1s"
    push(stream, 2)
    assert (await stream.flush(SttContext())).text == "3s"
    stream.reset()
    push(stream, 0.5)
    assert (await stream.flush(SttContext())).text == "0.5s"
    assert stt.contexts[0].vocabulary == ["Voxline"]


async def test_a_cancelled_flush_stops_the_recogniser(stream, stt):
    stt.may_answer.clear()
    push(stream, 1)
    final = stream.flush(SttContext())
    await settle()
    final.cancel()
    await settle()
    assert stt.cancelled == 1


async def test_a_long_segment_is_kept_though_the_caller_goes_on(stream, stt, partials):
    stt.may_answer.clear()
    push(stream, 6)
    draft = stream.flush(SttContext(voice_s=5))
    await settle()
    draft.cancel()
    push(stream, 2)
    final = stream.flush(SttContext(voice_s=6.5))
    stt.may_answer.set()
    assert (await final).text == "6s 2s"
    assert partials == ["6s", "6s 2s"] and stt.contexts[-1].voice_s == 1.5


@pytest.mark.parametrize(
    ("first_s", "rest_s", "text"), [(6, 0.4, "6.4s"), (6, 1, "6s 1s"), (12, 0.4, "12s 0.4s")]
)
async def test_a_rest_that_is_too_short_to_hear_joins_its_segment(stream, first_s, rest_s, text):
    push(stream, first_s)
    await stream.flush(SttContext(voice_s=5))
    push(stream, rest_s)
    assert (await stream.flush(SttContext(voice_s=5.3))).text == text
    push(stream, 2)
    assert (await stream.flush(SttContext(voice_s=7))).text.startswith(text.split()[0])


async def test_a_flush_gets_its_result_after_the_next_utterance_began(stream, stt):
    stt.may_answer.clear()
    push(stream, 1)
    final = stream.flush(SttContext())
    stream.reset()
    push(stream, 2)
    stt.may_answer.set()
    assert (await final).text == "1s"


async def test_a_failure_costs_only_its_own_flush(stream, stt):
    push(stream, 6)
    stt.error = SttError("It is down.")
    with pytest.raises(SttError, match="down"):
        await stream.flush(SttContext())
    stt.error = None
    assert (await stream.flush(SttContext())).text == "6s"


async def test_a_language_detected_in_enough_speech_holds_for_the_call(stream, stt):
    for voice_s in (0.5, 2, 0.5):
        push(stream, 2)
        await stream.flush(SttContext(voice_s=voice_s))
        stream.reset()
    assert [context.language for context in stt.contexts] == [None, None, "de"]


async def test_the_next_utterance_waits_for_the_language_of_a_long_one(stream, stt):
    stt.may_answer.clear()
    push(stream, 6)
    first = stream.flush(SttContext(voice_s=5))
    stream.reset()
    push(stream, 1)
    second = stream.flush(SttContext(voice_s=0.5))
    await settle()
    stt.may_answer.set()
    await asyncio.gather(first, second)
    assert [context.language for context in stt.contexts] == [None, "de"]


@pytest.mark.logs_error("ZeroDivisionError")
async def test_a_fault_in_a_kept_segment_is_logged(stream, stt, caplog):
    stt.may_answer.clear()
    push(stream, 6)
    draft = stream.flush(SttContext())
    await settle()
    draft.cancel()
    stt.error = ZeroDivisionError()
    stt.may_answer.set()
    await settle()
    assert "ZeroDivisionError" in caplog.text


class Scripted(UtteranceStt):
    def __init__(self, *texts):
        self.texts, self.asked = list(texts), []

    async def transcribe(self, pcm, context):
        self.asked.append((len(pcm) // HEAR_RATE, context))
        return Transcript(self.texts.pop(0))


@pytest.mark.parametrize(
    ("unprompted", "heard"), [("", ""), ("Okay.", "Okay."), ("Shivon.", "Siobhan.")]
)
async def test_words_of_the_context_are_kept_only_if_the_like_is_heard_without_it(
    unprompted, heard
):
    stream = (stt := Scripted("Siobhan.", unprompted)).stream(print)
    push(stream, 1)
    assert (await stream.flush(SttContext(vocabulary=["Siobhan"]))).text == heard
    assert stt.asked[1][1] == SttContext(draft="Siobhan.")


@pytest.mark.parametrize(
    ("first", "second", "whole"),
    [
        ("I would like to pay.", "with my card.", "I would like to pay with my card."),
        ("I was going to...", "...ask you.", "I was going to ask you."),
        ("It rose by", ".5 percent.", "It rose by .5 percent."),
        ("That is all.", "Thank you.", "That is all. Thank you."),
        ("我想订一张票，", "去上海。", "我想订一张票，去上海。"),
    ],
)
async def test_a_turn_that_is_read_in_parts_is_one_text(first, second, whole):
    stream = (stt := Scripted(first, second)).stream(print)
    push(stream, 6), await stream.flush(SttContext(voice_s=5)), push(stream, 2)
    assert (await stream.flush(SttContext(voice_s=7))).text == whole
    assert stt.asked[1][1].earlier_text == first


async def test_a_number_is_never_read_in_parts():
    stream = (stt := Scripted("The code is 7-0-0.", "The code is 70023.")).stream(print)
    push(stream, 6), await stream.flush(SttContext(voice_s=5)), push(stream, 2)
    assert (await stream.flush(SttContext(voice_s=7))).text == "The code is 70023."
    assert [seconds for seconds, _ in stt.asked] == [6, 8]


async def test_a_number_too_long_to_read_again_is_joined_without_a_stop():
    stream = Scripted("The code is 7-0-0.", "Two, three.").stream(print)
    push(stream, 21), await stream.flush(SttContext(voice_s=20)), push(stream, 2)
    assert (await stream.flush(SttContext(voice_s=22))).text == "The code is 7-0-0 two, three."


@pytest.mark.parametrize("copied", ["What size would you like?", "Mocha, espresso, cortado."])
async def test_context_that_follows_the_callers_own_words_is_dropped(copied):
    stream = Scripted(f"I want a large latte. {copied}", "I want a large latte.").stream(print)
    push(stream, 2)
    words = ["mocha", "espresso", "cortado"]
    context = SttContext(vocabulary=words, agent_text="What size would you like?")
    assert (await stream.flush(context)).text == "I want a large latte."
