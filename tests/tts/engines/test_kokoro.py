import itertools
import re
import shutil

import numpy as np
import pytest

from support.kokoro import voice_folder
from support.speech import assert_says, transcribe, transcribe_mandarin
from voxline.media.audio import level_db
from voxline.runtime.models.cache import cache_folder
from voxline.runtime.models.files import ModelError, locate
from voxline.tts import Phrase
from voxline.tts.engines.kokoro import convert
from voxline.tts.engines.kokoro import voice as kokoro
from voxline.tts.engines.kokoro.reference import ReferenceVocoder
from voxline.tts.load import load_voices
from voxline.tts.options import SpeechOptions
from voxline.tts.speech import SpeechStream
from voxline.tts.text.lexicon import Lexicon

pytestmark = pytest.mark.models


async def speak(name, text, option="", **how):
    voices = load_voices([f"kokoro:{voice_folder() / name}.bin{option}"], None, None, None)
    speech = SpeechStream(
        SpeechOptions(voices.default, **how), 24_000, lambda problem: pytest.fail(problem.message)
    )
    speech.write(text)
    speech.finish()
    pieces = [piece async for piece in speech.pieces()]
    await voices.close()
    return np.concatenate([p.pcm for p in pieces]), [w for piece in pieces for w in piece.words]


async def test_english_is_understood_and_its_words_are_timed():
    pcm, words = await speak(
        "af_heart", "The children walked to school, and then it started to rain."
    )
    assert transcribe(pcm, 24_000) == "the children walked to school and then it started to rain"
    assert transcribe(pcm[round(words[6].start_s * 24_000) :], 24_000).startswith("then it started")
    assert -24 < level_db(pcm) < -18


async def test_mandarin_is_understood_with_its_numbers():
    pcm, words = await speak("zf_xiaoxiao", "今天天气很好，我们去公园散步。我买了2张电影票。")
    assert transcribe_mandarin(pcm, 24_000) == "今天天气很好我们去公园散步我买了两张电影票"
    assert "2" in [word.text for word in words]


async def test_english_words_inside_mandarin_are_spoken():
    pcm, _ = await speak("zf_xiaoxiao", "我每天都用Google和Facebook。")
    heard = transcribe_mandarin(pcm, 24_000)
    # Whisper writes a brand under either of its names, depending on the processor.
    assert re.search("(google|谷歌)和(facebook|脸书)", heard)


async def test_twice_the_speed_takes_half_the_time_and_is_understood():
    (slow, _), (fast, _) = [
        await speak("af_heart", "Good morning to you all.", speed=s) for s in (1, 2)
    ]
    assert len(slow) / len(fast) == pytest.approx(2, rel=0.05)
    assert_says(fast, "Good morning to you all.", 24_000)


@pytest.mark.parametrize(
    "name, text", [("af_heart", "Ask Joan, please. Now."), ("zf_xiaoxiao", "你好。再见。")]
)
async def test_words_end_with_their_sound(name, text):
    pcm, words = await speak(name, text)
    assert all(one.end_s <= other.start_s + 0.001 for one, other in itertools.pairwise(words))
    assert words[-1].end_s == pytest.approx(len(pcm) / 24_000 - 0.1, abs=0.15)


async def test_a_word_with_no_sound_that_the_model_has_is_read_as_written():
    pcm, _ = await speak("af_heart", "Hello Bob.", lexicon=Lexicon({"Bob": "/ʘǁ/"}))
    assert transcribe(pcm, 24_000) == "hello bob"


async def test_the_exact_model_is_understood_too():
    pcm, words = await speak("af_heart", "Good morning to you all.", "#exact=true")
    assert_says(pcm, "Good morning to you all.", 24_000)
    assert words[0].start_s < 0.1 and len(words) == 5


@pytest.mark.parametrize(
    "name, text, sounds, heard",
    [
        ("af_heart", "I met Xq today.", {"Xq": "/ˈɛlɪfənt/"}, "elephant"),
        ("zf_xiaoxiao", "我想吃桌子。", {"桌子": "ping2 guo3"}, "苹果"),
    ],
)
async def test_a_word_is_said_as_the_lexicon_says(name, text, sounds, heard):
    pcm, words = await speak(name, text, lexicon=Lexicon(sounds))
    assert heard in (transcribe if text.isascii() else transcribe_mandarin)(pcm, 24_000)
    assert next(iter(sounds)) in "".join(word.text for word in words)


async def test_a_character_with_no_known_reading_is_reported():
    with pytest.raises(pytest.fail.Exception, match="no reading for a rare Chinese character"):
        await speak("zf_xiaoxiao", "我叫王龦明。")


@pytest.mark.parametrize("text", ["没 问题。", "请 稍等 一下，我 马上 回来。"])
def test_the_windows_sound_like_the_whole_and_leave_out_only_silence(text):
    voice = kokoro.KokoroVoice(str(voice_folder() / "zf_xiaoxiao.bin"))
    weights = locate(kokoro.REPOSITORY, ["onnx/model.onnx"]) / "onnx/model.onnx"
    entry, model = kokoro._load_streaming(weights)
    read = voice._speaker.read(phrase := Phrase(text.split()))
    encoded = model.encode(read.ids, read.style)
    whole = ReferenceVocoder(cache_folder() / entry).run(encoded, read.style)[0]
    _, first, *rest = voice.synthesize(phrase)
    pcm = np.concatenate([first.pcm, *(audio.pcm for audio in rest)]) / voice._calibration.gain
    start = round(2 * encoded.durations[0] - kokoro.EARLY_STEPS - first.word_times[0][0] * 80)
    kept = whole[300 * start :][: len(pcm)]
    assert len(pcm) < 0.8 * len(whole) and np.sum(kept**2) > 0.9999 * np.sum(whole**2)
    assert len(first.pcm) < 24_000 / 4 and len(rest) > 4
    frames = [one[: len(one) // 300 * 300].reshape(-1, 300) for one in (kept, pcm)]
    levels = np.array([[*map(level_db, one)] for one in frames])
    assert np.abs(levels[0] - levels[1])[levels[0] > -35].mean() < 1.5


def test_an_option_that_is_no_boolean_is_named():
    with pytest.raises(ModelError, match="exact is true or false, not 'yes'"):
        kokoro.KokoroVoice("af_heart", exact="yes")


def test_an_unknown_voice_is_named():
    with pytest.raises(ModelError, match="Unknown Kokoro voice 'jf_alpha'"):
        kokoro.KokoroVoice("jf_alpha")


def test_an_export_whose_names_mean_something_else_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(convert, "FEATURES", "/encoder/Round_output_0")
    weights = locate(kokoro.REPOSITORY, ["onnx/model.onnx"]) / "onnx/model.onnx"
    with pytest.raises(ValueError, match="not onnx-community's export") as refusal:
        convert.convert(weights, tmp_path)
    shutil.rmtree(tmp_path)
    assert "other names" not in str(refusal.value)
