import pytest

from voxline.runtime.models.files import ModelError
from voxline.tts.load import load_voices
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
