"""Partial transcripts from a recogniser of whole utterances."""

import asyncio

import numpy as np
import pytest

from support.fakes import settle
from voxline.media.audio import HEAR_FRAME, HEAR_RATE
from voxline.stt.engines.whisper.capabilities import WHISPER
from voxline.stt.protocol import SttContext, Transcript
from voxline.stt.segments import without_last_word
from voxline.stt.utterance import UtteranceStt


class Paid(UtteranceStt):
    capabilities = WHISPER
    requests = 0

    async def transcribe(self, pcm, context):
        self.requests += 1
        return Transcript(f"Final {len(pcm) / HEAR_RATE:g}s.")


class Local(Paid):
    is_busy, is_slow = False, False

    def has_spare_time(self, at_once=False):
        return not self.is_busy

    async def transcribe_partial(self, pcm, context):
        if self.is_slow:
            await asyncio.Event().wait()
        return Transcript(f"{len(pcm) / HEAR_RATE:g}s guess.")


class Caller:
    def __init__(self, stt):
        self.partials = []
        self.stream = stt.stream(self.partials.append)

    @property
    def shown(self):
        return [partial.text for partial in self.partials]

    async def says(self, seconds, level=0.1, in_pause=False):
        for _ in range(round(seconds * HEAR_RATE / HEAR_FRAME)):
            self.stream.push(np.full(HEAR_FRAME, level, np.float32))
        self.stream.request_partial(SttContext(), in_pause)
        await settle()


async def test_each_partial_replaces_the_last_and_a_draft_is_shown_too():
    caller = Caller(Local())
    await caller.says(1), await caller.says(1)
    await caller.stream.flush(SttContext())
    await caller.says(1)
    assert caller.shown == ["1s", "2s", "Final 2s.", "3s"]
    assert (await caller.stream.flush(SttContext())).text == "Final 3s."
    caller.stream.reset()
    await caller.says(0.5)
    assert caller.shown[-1] == "0.5s"


async def test_a_long_speech_is_captioned_in_short_parts_that_are_cut_where_it_is_quiet():
    caller = Caller(Local())
    await caller.says(4), await caller.says(0.1, level=0), await caller.says(3.9)
    await caller.says(1)
    assert caller.shown == ["4s", "4.1s", "4.05s guess. 4.95s"]


async def test_a_busy_recogniser_shows_nothing_and_catches_up():
    caller = Caller(stt := Local())
    stt.is_busy = True
    await caller.says(1)
    stt.is_busy = False
    await caller.says(1)
    assert caller.shown == ["2s"]


async def test_a_final_transcript_does_not_wait_for_a_partial():
    caller = Caller(stt := Local())
    stt.is_slow = True
    await caller.says(1)
    assert (await caller.stream.flush(SttContext())).text == "Final 1s."


class Scripted(Local):
    def __init__(self, *texts):
        self.texts, self.drafts = list(texts), []

    async def transcribe(self, pcm, context):
        self.drafts.append(context.draft)
        return Transcript(self.texts.pop(0))

    transcribe_partial = transcribe


async def test_each_pass_gets_the_last_ones_words_as_its_draft():
    caller = Caller(stt := Scripted("A large.", "A large lot.", "A large latte.", "Hi."))
    await caller.says(1), await caller.says(1), await caller.stream.flush(SttContext())
    caller.stream.reset()
    await caller.says(1)
    assert stt.drafts == ["", "A large.", "A large lot.", ""]


async def test_words_that_are_kept_are_no_part_of_the_draft():
    caller = Caller(stt := Scripted("A large.", "A large latte.", "With me.", "With milk."))
    await caller.says(6), await caller.stream.flush(SttContext(voice_s=6)), await caller.says(1)
    assert (await caller.stream.flush(SttContext(voice_s=7))).text == "A large latte. With milk."
    assert stt.drafts == ["", "A large.", "", "With me."]
    assert caller.shown[2] == "A large latte. With"


@pytest.mark.parametrize(("tail", "final"), [(0, "Two account."), (0.02, "Two accounts.")])
async def test_the_transcript_from_a_pauses_start_is_final_unless_a_sound_follows(tail, final):
    caller = Caller(Scripted("Two account.", "Two accounts."))
    await caller.says(1, in_pause=True)
    assert caller.partials == [Transcript("Two account.", is_stable=True)]
    for _ in range(4):
        caller.stream.push(np.full(HEAR_FRAME, tail, np.float32))
    assert (await caller.stream.flush(SttContext())).text == final


async def test_that_transcript_is_not_used_once_the_voice_has_gone_on_however_softly():
    caller = Caller(Scripted("A latte.", "A latte play.", "A latte, please."))
    await caller.says(1, in_pause=True), await caller.says(0.4, level=0.001)
    assert (await caller.stream.flush(SttContext())).text == "A latte, please."


async def test_that_transcript_is_made_again_if_it_is_in_doubt():
    class Doubting(Local):
        async def transcribe(self, pcm, context):
            return Transcript("My", -0.2) if len(pcm) > HEAR_RATE else Transcript("Bye.", -0.5)

    await (caller := Caller(Doubting())).says(1, in_pause=True)
    caller.stream.push(np.zeros(HEAR_FRAME, np.float32))
    assert (await caller.stream.flush(SttContext())).text == "My"


async def test_an_early_transcript_joins_a_short_rest_to_its_segment_too():
    caller = Caller(stt := Scripted("A new.", "A new check.", "A new checkbook."))
    await caller.says(6), await caller.stream.flush(SttContext(voice_s=6))
    for _ in range(15):
        caller.stream.push(np.full(HEAR_FRAME, 0.1, np.float32))
    caller.stream.request_partial(SttContext(voice_s=6.3), in_pause=True)
    await settle()
    assert (await caller.stream.flush(SttContext(voice_s=6.3))).text == "A new checkbook."
    assert stt.drafts[-1] == "A new check."


async def test_a_long_segment_is_kept_though_the_voice_goes_on_during_its_early_transcript():
    class Slow(Local):
        async def transcribe(self, pcm, context):
            seconds.append(len(pcm) // HEAR_RATE)
            await may_answer.wait()
            return Transcript("Words.")

    seconds, may_answer, caller = [], asyncio.Event(), Caller(Slow())
    await caller.says(6, in_pause=True)
    draft = caller.stream.flush(SttContext(voice_s=6))
    await settle()
    draft.cancel()
    await caller.says(2)
    may_answer.set()
    await caller.stream.flush(SttContext(voice_s=8))
    assert seconds[0] == 6 and set(seconds[1:]) == {2}


@pytest.mark.parametrize(
    ("seconds", "took_s", "is_recording"), [(30, 3, 1), (30, 30, 0), (4, 0, 0)]
)
async def test_long_audio_that_came_too_fast_is_a_recording(seconds, took_s, is_recording):
    class Noting(Paid):
        async def transcribe(self, pcm, context):
            return Transcript(str(int(context.is_recording)))

    await (caller := Caller(Noting())).says(seconds)
    caller.stream._utterance.began_at -= took_s
    assert (await caller.stream.flush(SttContext())).text == str(is_recording)


async def test_a_remote_recogniser_gets_no_request_for_a_partial():
    caller = Caller(stt := Paid())
    await caller.says(3), await caller.says(1, in_pause=True)
    assert (stt.requests, caller.shown) == (0, [])


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Make me a liar.", "Make me a"),
        ("It is $1,200...", "It is"),
        ("Hi.", ""),
        ("", ""),
        ("我想订一张票。", "我想订一张"),
        ("你好，我", "你好，"),
        ("我用iPhone", "我用"),
    ],
)
def test_a_word_that_may_be_cut_is_not_shown(text, shown):
    assert without_last_word(text) == shown
