import asyncio
import random
import threading
from itertools import islice

import jiwer
import numpy as np
import pytest

from support.speech import recordings, spoken, whisper, words
from voxline.media.audio import HEAR_RATE
from voxline.media.files import read_audio
from voxline.probe import script
from voxline.runtime.models.files import ModelError
from voxline.runtime.scheduler import Scheduler
from voxline.stt.engines.whisper.files import ct2_folder, default_whisper
from voxline.stt.engines.whisper.recogniser import Whisper
from voxline.stt.load import load_stt
from voxline.stt.protocol import SttContext, Transcript


@pytest.mark.models
@pytest.mark.parametrize("text", ["How many legs does a spider have?", "Stop.", "Seven."])
def test_speech_is_read_once_in_a_short_window_with_no_repeats(monkeypatch, text):
    windows, recognize_in = [], whisper().recognize_in
    monkeypatch.setattr(
        whisper(), "recognize_in", lambda s, *a: windows.append(s) or recognize_in(s, *a)
    )
    heard = whisper().recognize(np.pad(spoken(text, HEAR_RATE), 4000)).text.replace("7", "seven")
    assert words(heard) == words(text) and windows in ([6], [15])


@pytest.mark.models
def test_a_real_person_is_understood():
    [path] = recordings("arctic_aew_a0003.wav")
    heard = " ".join(words(whisper().recognize(read_audio(path, HEAR_RATE, 30)).text))
    assert heard.endswith("time that evening the two men shook hands")


@pytest.mark.models
async def test_half_a_sentence_gets_a_caption_and_silence_gets_none():
    [path] = recordings("arctic_aew_a0003.wav")
    half = read_audio(path, HEAR_RATE, 30)[: 2 * HEAR_RATE]
    stt = load_stt(None, "base.en", "en", Scheduler("stt"))
    assert "time that" in (await stt.transcribe_partial(half, SttContext())).text
    assert (await stt.transcribe_partial(0 * half, SttContext())).text == ""
    await stt.close()


@pytest.mark.models
def test_silence_has_no_words():
    assert whisper().recognize(np.zeros(HEAR_RATE, np.float32)).text == ""


@pytest.mark.models
def test_a_loop_is_read_again_in_the_full_window(monkeypatch):
    texts = {6: Transcript("Stop Stop"), 30: Transcript("Stop.")}
    monkeypatch.setattr(whisper(), "recognize_in", lambda window_s, *_: texts[window_s])
    assert whisper().recognize(np.zeros(HEAR_RATE, np.float32)).text == "Stop."


@pytest.mark.models
async def test_speech_longer_than_the_window_is_read_whole():
    sentences = list(islice(script.sentences(random.Random(1)), 9))
    pcm = np.concatenate([spoken(sentence, HEAR_RATE) for sentence in sentences])
    assert len(pcm) > 32 * HEAR_RATE
    heard = (await whisper().transcribe(pcm, SttContext())).text
    assert jiwer.wer(" ".join(words(" ".join(sentences))), " ".join(words(heard))) < 0.12


@pytest.mark.models
@pytest.mark.parametrize("on_ct2", [False, True])
def test_a_language_is_detected_and_a_short_sound_keeps_the_calls(on_ct2):
    detecting = Whisper(str(ct2_folder("base")) if on_ct2 else "base", None, None)
    german = SttContext(language="de")
    question = spoken("What time does the museum open on Sunday?", HEAR_RATE)
    heard = detecting.recognize(question, german)
    assert heard.language == "en" and "museum open on sunday" in heard.text.lower()
    assert detecting.recognize(spoken("Okay.", HEAR_RATE)[:HEAR_RATE], german).language == "de"


@pytest.mark.models
def test_an_unknown_language_is_named():
    with pytest.raises(ModelError, match="knows no language 'xx'"):
        Whisper("base", "xx", None)


@pytest.mark.models
def test_a_vocabulary_decides_how_a_name_is_spelled():
    pcm = np.pad(spoken("Please put me through to Sarah.", HEAR_RATE), 4000)
    for name in ("Sara", "Sarah"):
        assert name.lower() in words(whisper().recognize(pcm, SttContext(vocabulary=[name])).text)


@pytest.mark.models
@pytest.mark.parametrize(
    ("draft", "most_passes"),
    [
        ("How many legs does a spider have?", 1),
        ("How many legs does a spy", 4),
        ("How many eggs does a spider have?", 3),
        ("Something else <|endoftext|> entirely. " * 50, 9),
    ],
)
def test_a_draft_saves_passes_and_never_changes_the_words(monkeypatch, draft, most_passes):
    pcm = np.pad(spoken(text := "How many legs does a spider have?", HEAR_RATE), 4000)
    plain, passes, run = whisper().recognize(pcm), [], whisper()._runtime._pass
    monkeypatch.setattr(whisper()._runtime, "_pass", lambda *a: passes.append(1) or run(*a))
    drafted = whisper().recognize(pcm, SttContext(draft=draft))
    assert drafted.text == plain.text == text and len(passes) <= most_passes
    assert drafted.confidence == pytest.approx(plain.confidence, abs=0.03)


@pytest.mark.models
def test_both_runtimes_hear_the_same_with_the_same_confidence():
    pcm = np.pad(spoken("What time does the museum open on Sunday?", HEAR_RATE), 4000)
    ct2 = Whisper(str(ct2_folder("base.en")), "en", None)
    ours, theirs = whisper().recognize(pcm), ct2.recognize(pcm)
    assert ours.text == theirs.text
    assert ours.confidence == pytest.approx(theirs.confidence, abs=0.05)
    assert not ct2.has_spare_time()


@pytest.mark.models
async def test_a_cancelled_transcription_is_stopped_and_a_recording_holds_up_no_turn(monkeypatch):
    stt, has_begun, may_go_on = whisper(), threading.Event(), threading.Event()
    recognize, outcomes = stt.recognize, []

    def held(pcm, context, run):
        if len(pcm) < 5 * HEAR_RATE:
            return recognize(pcm, context, run)
        has_begun.set(), may_go_on.wait()
        with pytest.raises(Exception, match="terminate"):
            recognize(pcm, context, run)
        outcomes.append("stopped")

    monkeypatch.setattr(stt, "recognize", held)
    pcm = np.pad(spoken("Good morning.", HEAR_RATE), 4000)
    upload = asyncio.create_task(stt.transcribe(np.tile(pcm, 15), SttContext(is_recording=True)))
    await asyncio.to_thread(has_begun.wait)
    assert words((await stt.transcribe(pcm, SttContext())).text) == ["good", "morning"]
    upload.cancel()
    await asyncio.wait([upload])
    may_go_on.set()
    await stt._recordings.run(int, 0)
    assert outcomes == ["stopped"]


def test_english_gets_the_english_model_unless_only_the_other_is_here(monkeypatch, caplog):
    def offline(*_):
        raise ModelError("No network.")

    monkeypatch.setattr("voxline.stt.engines.whisper.files.locate", lambda *_: None)
    chosen = [default_whisper(language) for language in ("en", "zh", None)]
    assert chosen == ["openai/whisper-base.en", "openai/whisper-base", "openai/whisper-base"]
    monkeypatch.setattr("voxline.stt.engines.whisper.files.locate", offline)
    assert default_whisper("en") == "openai/whisper-base" and "No network." in caplog.text
