from unittest.mock import Mock

from piper.phonemize_espeak import EspeakPhonemizer

from voxline.tts.engines import phonemes

TEXTS = [
    "Hello, world: it is 1912; yes. Is it? Good",
    "one",
    "",
    "...",
    "Привет there.",
    "你好，世界。",
]


def test_the_phonemes_are_pipers_own_and_the_voice_is_set_only_when_it_changes(monkeypatch):
    asked = [(text, voice) for voice in ("en-us", "cmn", "en-us") for text in TEXTS]
    piper = EspeakPhonemizer()
    expected = [" ".join(map("".join, piper.phonemize(voice, text))) for text, voice in asked]
    phonemes._voice = None
    set_voice = Mock(wraps=phonemes.espeakbridge.set_voice)
    monkeypatch.setattr(phonemes.espeakbridge, "set_voice", set_voice)
    assert [phonemes.phonemize(*one) for one in asked] == expected
    assert set_voice.call_count == 3
