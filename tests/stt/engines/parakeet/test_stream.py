"""When windows are heard, on a stand-in for the model that hears a word in each second."""

import asyncio
import threading

import numpy as np
import pytest

from support.waiting import until
from voxline.media.audio import HEAR_FRAME, HEAR_RATE
from voxline.runtime.models.files import ModelError
from voxline.runtime.scheduler import Scheduler
from voxline.stt.engines.parakeet import recogniser
from voxline.stt.engines.parakeet.model import Recognition
from voxline.stt.protocol import HeardWord, SttContext

CONTEXT = SttContext()


class Model:
    def __init__(self):
        self.runs_s, self.vocabularies, self.may_run = [], [], threading.Event()
        self.may_run.set()

    def recognize(self, pcm, vocabulary, start_s=0, run=None):
        self.may_run.wait(30)
        self.runs_s.append(length_s := len(pcm) / HEAR_RATE)
        self.vocabularies.append(vocabulary.phrases)
        starts = range(int(np.ceil(start_s)), int(start_s + length_s))
        return Recognition([HeardWord(f"w{at}", at, at + 0.5, -0.1) for at in starts], np.ones(3))


class Call:
    def __init__(self, stt, model):
        self.stt, self.model, self.partials = stt, model, []
        self.stream = stt.stream(self.partials.append)

    def push(self, seconds, level=0.1):
        for _ in range(round(50 * seconds)):
            self.stream.push(np.full(HEAR_FRAME, level, np.float32))


@pytest.fixture
async def call(monkeypatch):
    monkeypatch.setattr(recogniser, "ParakeetModel", lambda *_: model)
    model, scheduler = Model(), Scheduler("stt")
    call = Call(stt := recogniser.Parakeet("any", "en", scheduler), model)
    stt.spare_time.is_free = lambda at_once=False: True
    model.runs_s.clear()
    yield call
    model.may_run.set()
    await call.stream.close()
    await stt.close()
    scheduler.close()


async def test_the_run_at_a_pause_is_the_transcript_if_only_silence_follows(call):
    call.push(2)
    call.stream.request_partial(CONTEXT, in_pause=True)
    call.push(0.1, level=0)
    final = await call.stream.flush(CONTEXT)
    assert call.model.runs_s == [2] and call.partials[0].is_stable
    assert (final.text, final.confidence, final.features) == ("w0 w1", -0.1, (1, 1, 1))


async def test_a_soft_ending_is_heard_too(call):
    call.push(2)
    call.stream.request_partial(CONTEXT, in_pause=True)
    call.push(1, level=0.05)
    assert (await call.stream.flush(CONTEXT)).text == "w0 w1 w2"


async def test_a_run_that_the_voice_overtakes_is_only_a_caption(call):
    call.model.may_run.clear()
    call.push(3)
    call.stream.request_partial(CONTEXT, in_pause=True)
    call.push(0.2)
    call.stream.request_partial(CONTEXT)
    call.model.may_run.set()
    [partial] = await until(lambda: call.partials)
    assert (partial.text, partial.is_stable) == ("w0 w1", False)


async def test_a_busy_server_leaves_no_more_for_the_end_of_a_long_turn(call, monkeypatch):
    monkeypatch.setattr(recogniser, "came_at_once", lambda *_: False)
    call.stt.spare_time.is_free = lambda at_once=False: False
    for second in range(1, 43):
        call.push(1)
        call.stream.request_partial(CONTEXT)
        await until(lambda second=second: len(call.partials) == second // 5, every_s=0.001)
    final = await call.stream.flush(CONTEXT)
    assert final.text.split() == [f"w{at}" for at in range(42)]
    assert call.model.runs_s == pytest.approx([5, *[8] * 7, 5], abs=0.2)


async def test_a_flush_outlives_its_utterance_and_leaves_nothing_to_the_next(call):
    call.push(2)
    call.stream.request_partial(CONTEXT, in_pause=True)
    first = call.stream.flush(CONTEXT)
    call.stream.reset()
    call.push(1)
    finals = await asyncio.gather(first, call.stream.flush(CONTEXT))
    assert [one.text for one in finals] == ["w0 w1", "w0"]
    assert [one.text for one in call.partials] == ["w0"]


async def test_an_upload_is_heard_in_windows_that_fit(call):
    final = await call.stt.transcribe(np.ones(50 * HEAR_RATE, np.float32), CONTEXT)
    assert len(final.words) == 50 and call.model.runs_s == [20, 20, 16.1]


async def test_expected_digits_join_the_vocabulary(call):
    await call.stt.transcribe(
        np.ones(HEAR_RATE), SttContext(vocabulary=["A b"], expects_digits=True)
    )
    assert {" a b", " four"} <= call.model.vocabularies[-1]


def test_a_language_that_it_lacks_is_refused_before_any_download():
    with pytest.raises(ModelError, match="knows no language 'zh'"):
        recogniser.Parakeet("nobody/nothing", "zh", None)
