from piper.phonemize_espeak import EspeakPhonemizer

from voxline.tts.engines.phonemes import espeakbridge, phonemize


def test_espeaks_voice_is_set_only_when_it_changes_whoever_changes_it():
    american = phonemize("water", "en-us")
    before = espeakbridge.set_voice.cache_info().misses
    another = EspeakPhonemizer()  # This starts eSpeak again, as a user's own voice may.
    assert phonemize("water", "en-us") == american
    assert espeakbridge.set_voice.cache_info().misses == before
    assert "".join(*another.phonemize("en-gb-x-rp", "water")) != american
    assert phonemize("water", "en-us") == american
