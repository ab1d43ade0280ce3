import random
from itertools import islice

import jiwer
import numpy as np
import pytest

from support.speech import recordings, spoken, whisper, words
from voxline.media.audio import HEAR_RATE
from voxline.media.files import read_audio
from voxline.probe import script
from voxline.runtime.models.files import ModelError
from voxline.stt.engines.whisper import Whisper, find_whisper, repeats_itself
from voxline.stt.protocol import Transcript


@pytest.mark.models
@pytest.mark.parametrize("text", ["How many legs does a spider have?", "Stop.", "Seven."])
def test_speech_is_read_once_in_a_short_window_with_no_repeats(monkeypatch, text):
    windows, read_in = [], whisper().read_in
    monkeypatch.setattr(whisper(), "read_in", lambda s, *a: windows.append(s) or read_in(s, *a))
    heard = whisper().read(np.pad(spoken(text, HEAR_RATE), 4000)).text.replace("7", "seven")
    assert words(heard) == words(text) and windows in ([6], [15])


@pytest.mark.models
def test_a_real_person_is_understood():
    [path] = recordings("arctic_aew_a0003.wav")
    heard = " ".join(words(whisper().read(read_audio(path, HEAR_RATE, 30)).text))
    assert heard.endswith("time that evening the two men shook hands")


@pytest.mark.models
def test_silence_has_no_words():
    assert whisper().read(np.zeros(HEAR_RATE, np.float32)).text == ""


@pytest.mark.models
def test_a_loop_is_read_again_in_the_full_window(monkeypatch):
    texts = {15: Transcript("Stop Stop"), 30: Transcript("Stop.")}
    monkeypatch.setattr(whisper(), "read_in", lambda window_s, *_: texts[window_s])
    assert whisper().read(np.zeros(HEAR_RATE, np.float32)).text == "Stop."


@pytest.mark.models
async def test_speech_longer_than_the_window_is_read_whole():
    sentences = list(islice(script.sentences(random.Random(1)), 9))
    pcm = np.concatenate([spoken(sentence, HEAR_RATE) for sentence in sentences])
    assert len(pcm) > 32 * HEAR_RATE
    heard = (await whisper().transcribe(pcm, None, False)).text
    assert jiwer.wer(" ".join(words(" ".join(sentences))), " ".join(words(heard))) < 0.12


@pytest.mark.models
def test_a_language_is_detected_and_a_short_sound_keeps_the_calls():
    detecting = Whisper(str(find_whisper("base")), None, None)
    question = spoken("What time does the museum open on Sunday?", HEAR_RATE)
    assert detecting.read(question, "de").language == "en"
    assert detecting.read(spoken("Okay.", HEAR_RATE)[:HEAR_RATE], "de").language == "de"


@pytest.mark.models
def test_an_unknown_language_is_named():
    with pytest.raises(ModelError, match="knows no language 'xx'"):
        Whisper("base", "xx", None)


@pytest.mark.parametrize(
    ("text", "loops"),
    [
        ("Stop. Stop", True),
        ("Well, what is the time? What is the time?", True),
        ("I want to to to go", True),
        ("好的好的好的好的", True),
        ("It was very very good, and that that was so pleased me.", False),
        ("It costs 1000000 dollars.", False),
    ],
)
def test_loops_are_told_from_speech(text, loops):
    assert repeats_itself(text) == loops
