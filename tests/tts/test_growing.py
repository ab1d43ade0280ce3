"""Speech that begins before its clause has been written."""

import asyncio
from contextlib import closing

import pytest

from support.fakes import WORD_S, ToneVoice, tone
from support.waiting import until
from voxline.languages.scripts import scripts_of_language
from voxline.runtime.scheduler import Scheduler
from voxline.tts import Audio, feed
from voxline.tts.growing import NEEDS_WORDS
from voxline.tts.options import SpeechOptions
from voxline.tts.profiles import PROFILES
from voxline.tts.running.runner import VoiceRunner
from voxline.tts.speech import SpeechStream
from voxline.tts.text.chunker import Stall
from voxline.tts.traits import BuiltInVoice, Traits


class JoiningVoice(ToneVoice, BuiltInVoice):
    """Keeps each phrase as a list of its parts, with the words that were only read in brackets."""

    traits = Traits(joins_phrases=True)

    def synthesize(self, phrase):
        self.chunks.append(parts := [])
        spoken = 0
        while True:
            new, following = phrase.words[spoken:], getattr(phrase, "following", [])
            parts.append(" ".join(new) + f" [{' '.join(following)}]" * bool(following))
            if "boom" in new:
                raise RuntimeError("boom")
            spoken += len(new)
            times = [(i * WORD_S, (i + 1) * WORD_S) for i in range(spoken)]
            yield Audio(tone(len(new) * WORD_S, self.rate), times)
            if not following:
                return
            yield NEEDS_WORDS


class Listener:
    """Holds as much audio as a test says, once it has got any."""

    def __init__(self, scheduler, profile="fast", mid_clause=True):
        self.voice, self.pieces, self.problems, self.holds_s = JoiningVoice(), [], [], 0.35
        runner = VoiceRunner(self.voice, scripts_of_language("en"), scheduler)
        options = SpeechOptions(runner, PROFILES[profile])
        self.speech = SpeechStream(options, 24_000, self.problems.append)
        self._wait, self.speech._feed._wait = self.speech._feed._wait, self._note_wait
        self.task = asyncio.create_task(self._listen(mid_clause))

    async def _note_wait(self, *most_s):
        self._has_waited = True
        await self._wait(*most_s)

    async def _listen(self, mid_clause):
        def ahead_s():
            return self.holds_s * bool(self.pieces)

        async for piece in self.speech.pieces(ahead_s, mid_clause=mid_clause):
            self.pieces.append(piece)

    async def has(self, *phrases):
        await until(lambda: self.voice.chunks == list(phrases))

    async def waits(self):
        """Returns once the speech has looked at its text again, and has chosen to wait."""
        self._has_waited = False
        await until(lambda: self._has_waited)

    async def finish(self, text=""):
        self.speech.write(text), self.speech.finish()
        await self.task
        assert "".join(p.opens.source for p in self.pieces if p.opens) == self.speech.text
        marks = [piece.closes for piece in self.pieces if piece.opens or piece.closes]
        assert marks == [False, True] * (len(marks) // 2)
        return [word for piece in self.pieces for word in piece.words]


@pytest.fixture
def listen(monkeypatch):
    """The writer never counts as stalled, unless a test says so."""
    monkeypatch.setattr(feed, "STALLS_S", {Stall.NONE: 0})
    with closing(Scheduler("tts")) as scheduler:
        yield lambda **options: Listener(scheduler, **options)


async def test_three_words_begin_a_phrase_if_the_first_is_long(listen):
    (listener := listen()).speech.write("Ferries leave at")
    await listener.has(["Ferries [leave at]"])
    await listener.finish(" noon.")


async def test_four_words_begin_a_phrase_and_the_rest_joins_it(listen):
    (listener := listen()).speech.write("The ferry leaves")
    await listener.waits()
    assert not listener.voice.chunks
    listener.speech.write(" at")
    await listener.has(["The ferry [leaves at]"])
    words = await listener.finish(" noon today. Be early.")
    assert listener.voice.chunks == [
        ["The ferry [leaves at]", "leaves at noon today."],
        ["Be early."],
    ]
    assert [word.text for word in words] == listener.speech.text.split()
    starts = [i * WORD_S for i in range(6)]
    assert [word.start_s for word in words[:6]] == pytest.approx(starts, abs=0.003)


@pytest.mark.parametrize("options", [{"profile": "balanced"}, {"mid_clause": False}])
async def test_other_profiles_and_listeners_get_whole_clauses(listen, options):
    (listener := listen(**options)).speech.write("The ferry leaves at noon and")
    await listener.waits()
    await listener.finish(" returns.")
    assert listener.voice.chunks == [["The ferry leaves at noon and returns."]]


async def test_a_phrase_goes_on_only_as_its_audio_runs_low_and_then_stops_at_a_word(listen):
    (listener := listen()).speech.write("The ferry leaves at")
    await listener.has(parts := ["The ferry [leaves at]"])
    listener.speech.write(" noon on most da")
    await listener.waits()
    assert listener.voice.chunks == [parts]
    listener.holds_s = 0.2
    await listener.has(parts := [*parts, "leaves at noon on [most da]"])
    listener.holds_s = 0
    await listener.has(parts := [*parts, "most"])
    await listener.finish("ys.")
    assert listener.voice.chunks == [parts, ["days."]]


async def test_a_number_is_not_begun_until_the_writer_has_stalled_after_it(listen):
    (listener := listen()).speech.write("Thanks for waiting your total is 42.")
    await listener.has(parts := ["Thanks for waiting your [total is]"])
    feed.STALLS_S[Stall.PAUSED] = 0
    await listener.waits()
    assert listener.voice.chunks == [parts]
    feed.STALLS_S[Stall.STALLED] = 0
    await listener.has([*parts, "total is forty two."])
    await listener.finish()


async def test_words_that_the_voice_cannot_read_end_the_phrase_and_the_rest_is_spoken(listen):
    (listener := listen()).speech.write("The sign there says")
    await listener.has(["The sign [there says]"])
    await listener.finish(" it is Москва today.")
    assert listener.voice.chunks == [["The sign [there says]", "there says it is"], ["today."]]
    assert [problem.code for problem in listener.problems] == ["unsupported_script"]


@pytest.mark.logs_error("raised an exception")
async def test_a_failure_in_mid_phrase_costs_only_that_part(listen):
    (listener := listen()).speech.write("The ferry leaves at")
    await listener.has(["The ferry [leaves at]"])
    words = await listener.finish(" boom today. Be early.")
    assert [word.text for word in words] == ["The", "ferry", "Be", "early."]
    assert [problem.code for problem in listener.problems] == ["tts_failed"]
