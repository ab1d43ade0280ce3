import asyncio
import threading

import numpy as np
import pytest

from support.fakes import WORD_S, ToneVoice, pitch_of, tone
from support.waiting import until
from voxline.languages.scripts import scripts_of_language
from voxline.media.audio import level_db
from voxline.tts import Audio, Voice
from voxline.tts.options import SpeechOptions
from voxline.tts.profiles import PROFILES
from voxline.tts.running import runner
from voxline.tts.running.runner import VoiceRunner
from voxline.tts.speech import PAUSES_S, SpeechStream
from voxline.tts.text.tokens import Cut
from voxline.tts.voice import PhraseTooLongError
from voxline.tts.voice_set import Voices

RATE = 24_000


class Plain(Voice):
    """As a user would write one: no word times, no speed, and a phrase at a time."""

    name, rate = "plain", 16_000

    def __init__(self):
        self.phrases, self.open = [], 0
        self.released = threading.Event()

    def synthesize(self, phrase):
        self.phrases.append(phrase)
        self.open += 1
        try:
            if "hang" in phrase.text.lower():
                self.released.wait()
            for word in phrase.words:
                if word.lower().startswith("boom"):
                    raise KeyError("a secret")
                level = 0.02 if "soft" in phrase.text.lower() else 0.7
                yield Audio(tone(WORD_S + 0.0004, self.rate, level=level))
        finally:
            self.open -= 1


class Streaming(Plain):
    streams = True


@pytest.fixture
async def begin():
    runners = []

    def begin(voice=None, fallback=None, scripts=None, **how):
        runners.append(
            main := voice
            if isinstance(voice, VoiceRunner)
            else VoiceRunner(voice or ToneVoice(), scripts)
        )
        runners.extend(Voices([main], fallback and VoiceRunner(fallback)).all[1:])
        speech = SpeechStream(SpeechOptions(main, **how), RATE, (problems := []).append)
        speech.problems = problems
        return speech

    yield begin
    for one in runners:
        getattr(one.voice, "released", threading.Event()).set()
        await one.close()


async def speak(speech, text):
    speech.write(text)
    speech.finish()
    pieces = [piece async for piece in speech.pieces()]
    pcm = np.concatenate([[], *(piece.pcm for piece in pieces)])
    return pcm, [word for piece in pieces for word in piece.words]


async def test_words_keep_their_source_text_and_their_place_in_the_audio(begin):
    text = "One **two**. $3."
    pcm, words = await speak(begin(voice := ToneVoice()), text)
    assert [word.text for word in words] == text.split()
    assert voice.chunks == ["One two.", "three dollars."]
    assert [text[: word.text_end] for word in words] == ["One", "One **two**.", text]
    starts = [0, WORD_S, 2 * WORD_S + PAUSES_S[Cut.SENTENCE]]
    assert [word.start_s for word in words] == pytest.approx(starts, abs=0.002)
    assert len(pcm) / RATE == pytest.approx(words[-1].end_s, abs=0.002)


@pytest.mark.parametrize("voice", [Plain, Streaming])
async def test_a_voice_without_word_times_gets_estimates_within_its_audio(begin, voice):
    pcm, words = await speak(begin(voice()), text := "The quick brown fox jumps up. Over here.")
    times = [at for word in words for at in (word.start_s, word.end_s)]
    assert [word.text for word in words] == text.split() and np.diff(times).min() > -1e-6
    assert words[6].start_s == pytest.approx(6 * WORD_S + PAUSES_S[Cut.SENTENCE], abs=0.02)
    assert times[-1] == pytest.approx(len(pcm) / RATE, abs=0.01)


async def test_silence_is_trimmed_at_both_ends_even_across_windows(begin):
    class SlowStarter(ToneVoice):
        def synthesize(self, phrase):
            quiet = np.zeros(self.rate // 10, np.float32)
            yield Audio(quiet, [(0.2, 0.5)])
            yield Audio(np.concatenate([quiet, tone(0.3, self.rate), quiet]))
            yield Audio(np.tile(quiet, 8))

    pcm, [word] = await speak(begin(SlowStarter()), "Hello")
    assert np.flatnonzero(np.abs(pcm) > 0.05)[0] < RATE * 0.007
    assert (word.start_s, word.end_s) == pytest.approx((0.005, 0.305), abs=0.002)
    assert len(pcm) / RATE == pytest.approx(0.405, abs=0.005)


@pytest.mark.logs_error("The voice plain raised")
async def test_chunks_are_evenly_loud_and_no_seam_clicks(begin):
    pcm, words = await speak(begin(Plain()), "Soft. Loud. Boom. Soft.")
    levels = [level_db(pcm[round(w.start_s * RATE) : round(w.end_s * RATE)]) for w in words]
    assert levels == pytest.approx([-20] * 3, abs=1)
    steepest = 2 * np.pi * 600 / RATE * np.abs(pcm).max()
    assert np.abs(np.diff(np.pad(pcm, 1))).max() < 1.1 * steepest


async def test_a_streaming_voice_is_brought_to_the_common_loudness_by_its_warm_up(begin):
    await (main := VoiceRunner(Streaming())).warm_up()
    pcm, _ = await speak(begin(main), "Loud words")
    assert level_db(pcm) == pytest.approx(-20, abs=1)


@pytest.mark.parametrize("speed", [0.25, 0.8, 2, 4])
async def test_speed_keeps_the_pitch_of_a_voice_that_has_none(begin, speed):
    pcm, words = await speak(begin(Streaming(), speed=speed), "one two three four five six seven")
    assert len(pcm) / RATE == pytest.approx(7 * WORD_S / speed, rel=0.08)
    assert pitch_of(pcm, RATE) == pytest.approx(600, abs=10) and len(words) == 7


async def test_a_break_is_as_long_as_it_says(begin):
    _, words = await speak(begin(), '<break time="0.5s"/>One. <break time="1200ms"/>Two.')
    assert [word.start_s for word in words] == pytest.approx([0.5, 1.7 + WORD_S], abs=0.002)


async def test_a_chunk_that_is_too_much_for_the_voice_is_spoken_in_parts(begin):
    class ShortOfBreath(ToneVoice):
        def synthesize(self, phrase):
            if len(phrase.text) > 12:
                raise PhraseTooLongError
            yield from super().synthesize(phrase)

    _, words = await speak(begin(voice := ShortOfBreath()), "Call me on 0123456789")
    assert [word.text for word in words] == ["Call", "me", "on", "0123456789"]
    assert " ".join(voice.chunks).endswith("on zero one two three four five six seven eight nine")


async def test_a_text_with_nothing_to_say_is_reported(begin):
    assert not len((await speak(speech := begin(), "*** 🙂"))[0])
    assert [problem.code for problem in speech.problems] == ["nothing_to_say"]


async def test_a_stalled_writer_is_spoken_up_to_what_may_be_unfinished(begin):
    speech = begin(voice := ToneVoice())
    pieces = speech.pieces()
    speech.write("It is 2")
    await asyncio.wait_for(anext(pieces), 30)
    speech.write(".5 now.")
    speech.finish()
    assert [piece async for piece in pieces] and voice.chunks == ["It is", "two point five now."]


async def test_the_voice_gets_a_clause_early_and_later_sentences_whole(begin):
    speech = begin(voice := ToneVoice())
    pieces = speech.pieces()
    first = asyncio.ensure_future(anext(pieces))
    for token in ["If ", "it ", "rains", ",", " we"]:
        speech.write(token)
        await asyncio.sleep(0)
    await first
    speech.write(" stay in. If it does not, we go.")
    speech.finish()
    assert [piece async for piece in pieces]
    assert voice.chunks == ["If it rains,", "we stay in.", "If it does not, we go."]


async def test_a_hang_with_no_fallback_ends_the_speech(begin, monkeypatch):
    monkeypatch.setattr(runner, "TIMEOUT_S", 1)
    _, words = await speak(speech := begin(voice := Plain()), "One. Hang. Hang. Two.")
    assert [word.text for word in words] == ["One."] and len(voice.phrases) == 2
    assert [problem.code for problem in speech.problems] == ["tts_failed"] * 2 and speech.gave_up


@pytest.mark.logs_error("The voice plain raised")
async def test_a_chunk_that_fails_is_reported_and_skipped(begin):
    _, words = await speak(speech := begin(Plain()), "One. Boom. Two.")
    [problem] = speech.problems
    assert [word.text for word in words] == ["One.", "Two."]
    assert problem.code == "tts_failed" and "secret" not in problem.message


@pytest.mark.logs_error("The voice plain raised")
async def test_a_voice_that_keeps_failing_is_given_up(begin):
    await speak(speech := begin(voice := Plain()), "Boom. " * 50)
    assert len(voice.phrases) == 3 and "the rest is left out" in speech.problems[-1].message


@pytest.mark.parametrize(
    "made",
    [
        tone(1, 16_000),
        Audio(np.ones(9, np.int16)),
        Audio(np.ones((9, 2))),
        Audio(np.ones(9), ["soon"]),
        Audio(tone(1, 16_000)),
        Audio(np.zeros(0)),
    ],
)
async def test_a_voice_that_gives_rubbish_or_never_ends_fails(begin, made, monkeypatch):
    monkeypatch.setattr(runner, "TIMEOUT_S", 1)

    class Endless(Plain):
        def synthesize(self, phrase):
            while True:
                yield made

    await speak(speech := begin(Endless()), "Hello.")
    assert [problem.code for problem in speech.problems] == ["tts_failed"]


@pytest.mark.logs_error("The voice plain raised")
async def test_the_fallback_voice_speaks_what_fails_or_cannot_be_read(begin):
    class Spare(Plain):
        name = "spare"

        async def synthesize(self, phrase):
            self.phrases.append(phrase.text)
            yield Audio(tone(WORD_S, self.rate))

    speech = begin(Plain(), spare := Spare(), scripts_of_language("en"))
    _, words = await speak(speech, "One. Boom. 你好。Two.")
    assert spare.phrases == ["Boom.", "你好。"] and len(words) == 4
    assert [(problem.code, problem.lost) for problem in speech.problems] == [
        ("tts_fallback", False)
    ]


async def test_a_script_that_the_voice_cannot_read_is_named_and_left_out(begin):
    speech = begin(voice := ToneVoice(), scripts=scripts_of_language("en_US"))
    await speak(speech, "Say 你好 to Zoë. Then 再见 and π.")
    [problem] = speech.problems
    assert "can't speak Chinese" in problem.message and voice.chunks == [
        "Say to Zoë.",
        "Then and π.",
    ]


async def test_a_listener_who_leaves_closes_the_voices_generator(begin):
    class Slow(Streaming):
        def synthesize(self, phrase):
            for self.steps, audio in enumerate(super().synthesize(phrase)):
                yield audio
                self.released.wait()

    speech = begin(voice := Slow())
    speech.write("one two three four five six.")
    speech.finish()
    await anext(pieces := speech.pieces())
    await pieces.aclose()
    await asyncio.sleep(0)
    voice.released.set()
    await until(lambda: not voice.open)
    assert voice.steps <= 1


@pytest.mark.parametrize(
    ("cost", "profile", "held"), [(0.1, "fast", 1), (0.1, "quality", 4), (2, "fast", 7)]
)
async def test_audio_is_held_until_the_rest_of_its_chunk_can_keep_up(begin, cost, profile, held):
    main = VoiceRunner(voice := ToneVoice(), stepper=(thread := runner.Scheduler("steps")))
    main.rtf, main.pace = cost, 0.73  # So that a word is expected to take WORD_S.
    speech = begin(main, profile=PROFILES[profile])
    speech.write("low " * 12)
    speech.finish()
    await anext(speech.pieces())
    thread.close()
    assert voice.windows == pytest.approx(held, abs=0.2 * held)


@pytest.mark.parametrize("made", [[], [Audio(np.zeros(999), None)]])
async def test_a_voice_that_gives_no_sound_has_failed(begin, made):
    class Mute(Plain):
        name = "mute"

        def synthesize(self, phrase):
            return iter(made)

    _, words = await speak(speech := begin(Mute(), Plain()), "Hello.")
    assert len(words) == 1 and "gave no sound" in speech.problems[0].message


async def test_a_hang_whose_listener_has_left_does_not_strand_the_next(begin, monkeypatch):
    monkeypatch.setattr(runner, "TIMEOUT_S", 1)
    main = VoiceRunner(voice := Plain())
    first = asyncio.create_task(speak(begin(main), "Hang."))
    await until(lambda: voice.open)
    first.cancel()
    _, words = await speak(speech := begin(main), "Next.")
    assert len(words) == 1 and not speech.problems


async def test_after_a_hang_the_fallback_is_not_kept_waiting_again(begin, monkeypatch):
    monkeypatch.setattr(runner, "TIMEOUT_S", 1)
    _, words = await speak(begin(voice := Plain(), ToneVoice()), "Hang. Hang. Hang.")
    assert len(words) == 3 and len(voice.phrases) == 1


async def test_a_call_goes_before_streams_that_came_first(begin):
    main, tasks = VoiceRunner(voice := Plain()), []
    for text, after_calls in [("Hang.", True), ("Stream.", True), ("Call.", False)]:
        (speech := begin(main)).write(text)
        speech.finish()
        tasks.append(asyncio.ensure_future(anext(speech.pieces(lambda: 1, after_calls))))
        await until(lambda: voice.open and main._thread.depth == len(tasks) - 1)
    voice.released.set()
    await asyncio.gather(*tasks)
    assert [phrase.text for phrase in voice.phrases] == ["Hang.", "Call.", "Stream."]


async def test_a_long_text_that_cannot_be_spoken_lets_the_event_loop_run(begin):
    async def count_turns():
        while True:
            turns.append(await asyncio.sleep(0))

    turns, counting = [], asyncio.create_task(count_turns())
    await speak(begin(scripts=scripts_of_language("en")), "你好。" * 300)
    counting.cancel()
    assert len(turns) > 250
