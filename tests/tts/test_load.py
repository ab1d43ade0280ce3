import pytest

from support.fakes import ToneVoice
from voxline.runtime.models.files import ModelError
from voxline.tts import load
from voxline.tts.load import load_voices
from voxline.tts.running.runner import VoiceRunner
from voxline.tts.spec import VoiceSpec

MINE = """
import numpy as np
from voxline.tts import Audio, Voice

class Hum(Voice):
    name, rate = "hum", 16000

    def synthesize(self, phrase):
        yield Audio(np.sin(np.arange(8000) / 9))

class Nameless(Hum):
    name = None

other = 5
"""


@pytest.mark.parametrize(
    ("voice", "parts"),
    [
        ("en_US-john-medium", ("piper", "en_US-john-medium", {})),
        ("C:/my #1/a.onnx#speaker=3", ("piper", "C:/my #1/a.onnx", {"speaker": "3"})),
        ("kokoro:zf_xiaoxiao#name=mei", ("kokoro", "zf_xiaoxiao", {"name": "mei"})),
        ("chattts", ("chattts", "", {})),
        (
            "http://h:1/v1?a=b#voice=x&model=y",
            ("remote", "http://h:1/v1?a=b", {"voice": "x", "model": "y"}),
        ),
        ("my/voices.py:Hum", ("python", "my/voices.py:Hum", {})),
    ],
)
def test_a_voice_names_its_engine_and_options(voice, parts):
    assert VoiceSpec.parse(voice) == VoiceSpec(*parts)


async def test_a_users_own_voice_is_loaded_from_a_file_and_warmed(tmp_path):
    (file := tmp_path / "mine.py").write_text(MINE)
    voices = load_voices([f"{file}:Hum"], f"{file}:Hum#name=spare", None, None)
    await voices.warm_up()
    await voices.close()
    assert voices.default.fallback is voices.get("spare") and voices.get("hum").level > 0.5


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["Nameless"], "needs a `name`"),
        (["other"], "is not a"),
        (["Hum", "Hum#name=hum"], "Two voices"),
    ],
)
def test_a_bad_voice_is_explained(tmp_path, names, cause):
    (file := tmp_path / "mine.py").write_text(MINE)
    with pytest.raises(ModelError, match=cause):
        load_voices([f"{file}:{name}" for name in names], None, None, None)


@pytest.fixture
def stand_in_engines(monkeypatch):
    """Each voice is a tone, named after the voice that was asked for."""

    def load_engine(spec, scheduler):
        voice = ToneVoice()
        voice.name = f"{spec.engine}:{spec.argument}"
        return VoiceRunner(voice)

    monkeypatch.setattr(load, "_load_engine", load_engine)


@pytest.mark.parametrize(
    ("language", "name"),
    [
        *[(one, "piper:en_US-ljspeech-medium") for one in (None, "auto", "en", "en-GB")],
        *[(one, "kokoro:zf_xiaoxiao") for one in ("zh", "zh-CN", "cmn")],
    ],
)
def test_the_default_voice_speaks_the_language(stand_in_engines, language, name):
    assert load_voices([], None, language, None).default.voice.name == name


@pytest.mark.parametrize("language", ["de", "pt_BR", "ja", "German"])
def test_a_language_with_no_default_voice_needs_one_named(stand_in_engines, language):
    with pytest.raises(ModelError, match=r"no default voice .* Give --voice"):
        load_voices([], None, language, None)


def test_a_named_voice_of_another_language_is_used_with_a_warning(stand_in_engines, caplog):
    assert load_voices(["en_US-john-medium"], None, "de", None).default
    assert "no voice is of that language" in caplog.text
