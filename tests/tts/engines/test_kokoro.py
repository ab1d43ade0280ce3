import re
import shutil

import numpy as np
import onnxruntime
import pytest

from support.kokoro import voice_folder
from support.speech import assert_says, transcribe, transcribe_mandarin
from voxline.media.audio import level_db
from voxline.runtime.models.files import ModelError, locate
from voxline.tts.engines import kokoro, kokoro_split
from voxline.tts.load import load_voices
from voxline.tts.speech import SpeechOptions, SpeechStream

pytestmark = pytest.mark.models


async def speak(name, text, **how):
    voices = load_voices([f"kokoro:{voice_folder() / name}.bin"], None, None, None)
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


def test_leaving_the_silence_out_changes_the_speech_little():
    voice = kokoro.KokoroVoice(str(voice_folder() / "zf_xiaoxiao.bin"))
    ids = [
        voice._model.ids[sound]
        for sound in "".join(voice._phonemize(["今天", "天气", "不错"])).strip()
    ]
    style, path = voice._styles[len(ids) - 1], locate(kokoro.REPOSITORY, ["onnx/model.onnx"])
    inputs = {"input_ids": [[0, *ids, 0]], "style": style, "speed": np.ones(1, "f")}
    whole = onnxruntime.InferenceSession(path / "onnx/model.onnx").run(None, inputs)[0].ravel()
    pcm, skipped_s = voice._model.vocode(*voice._model.encode(ids, style)[1:], style)
    kept = whole[round(skipped_s * 24_000) :][: len(pcm)]
    assert len(pcm) < 0.8 * len(whole) and np.sum(kept**2) > 0.9999 * np.sum(whole**2)
    levels = np.array([[level_db(f) for f in one.reshape(-1, 300)] for one in (kept, pcm)])
    assert np.abs(levels[0] - levels[1])[levels[0] > -35].mean() < 1.5


def test_an_unknown_voice_is_named():
    with pytest.raises(ModelError, match="Unknown Kokoro voice 'jf_alpha'"):
        kokoro.KokoroVoice("jf_alpha")


def test_an_export_whose_names_mean_something_else_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(kokoro_split, "FEATURES", "/encoder/Round_output_0")
    weights = locate(kokoro.REPOSITORY, ["onnx/model.onnx"]) / "onnx/model.onnx"
    with pytest.raises(ValueError, match="not onnx-community's export") as refusal:
        kokoro_split.convert(weights, tmp_path)
    shutil.rmtree(tmp_path)
    assert "other names" not in str(refusal.value)
