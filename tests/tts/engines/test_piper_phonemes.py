"""Our phoneme ids against piper-tts's own, for each kind of voice config."""

import functools
import importlib
import json
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import piper
import pytest
from piper.config import PiperConfig
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP

from support.speech import transcribe
from voxline.runtime.models.files import ModelError
from voxline.tts import Phrase
from voxline.tts.engines.piper import PiperVoice, _read_config, _speaker_number, find_voice
from voxline.tts.engines.piper_phonemes import ALPHABETS
from voxline.tts.espeak import PhonemizedWords, as_espeak, phonemize
from voxline.tts.text.tokens import Pronunciation

CLUSTERS = {"vowel_clusters": [["a", "ɪ"], ["o", "ʊ"]]}


def config_of(espeak="en-us", ids=None, **fields):
    ids = ids or {**DEFAULT_PHONEME_ID_MAP, "aɪ": [200], "oʊ": [201]}
    usual = {"audio": {"sample_rate": 22_050}, "num_symbols": 256, "num_speakers": 1}
    return usual | {"espeak": {"voice": espeak}, "phoneme_id_map": ids} | fields


def both(config):
    config = PiperConfig.from_dict(config)
    return ALPHABETS[config.phoneme_type](config), piper.PiperVoice(None, config)


def our_ids(alphabet, words):
    return alphabet.encode(PhonemizedWords(words, alphabet.phonemize, {}).phonemes)[0]


@pytest.fixture
def chinese(monkeypatch):
    """piper-tts's module for pinyin, without its model or the libraries that only it needs."""
    for name in ("unicode_rbnf", "piper.g2pw_onnx"):
        monkeypatch.setitem(sys.modules, name, MagicMock())
    monkeypatch.setitem(sys.modules, "sentence_stream", SimpleNamespace(stream_to_sentences=list))
    yield importlib.import_module("piper.phonemize_chinese")
    del sys.modules["piper.phonemize_chinese"]


@pytest.mark.parametrize(
    "config, words, text",
    [
        (config_of(), "I know, my friend.", "I know, my friend."),
        (config_of(**CLUSTERS), "I know, my friend.", "I know, my friend."),
        (config_of("de", phoneme_type="text"), "schön, danke!", "schön, danke!"),
        (config_of("cmn"), "我 想 买 水果", "我想买水果"),
        # piper-tts loses Chinese punctuation too, so it gets the marks that eSpeak knows.
        (config_of("cmn"), "你好， 去 银行 吗？", "你好, 去银行吗?"),
    ],
)
def test_ids_equal_piper_tts(config, words, text):
    ours, theirs = both(config)
    [sentence] = theirs.phonemize(text)
    assert our_ids(ours, words.split()) == theirs.phonemes_to_ids(sentence)
    assert ({200, 201} <= {*our_ids(ours, words.split())}) == ("vowel_clusters" in config)


def test_pinyin_ids_equal_piper_tts_given_the_same_readings(chinese):
    ours, theirs = both(config_of("zh", chinese.PHONEME_TO_ID, phoneme_type="pinyin"))
    readings = [
        "nv3",
        "er2",
        "ai4",
        "chi1",
        "lve4",
        "zhuang4",
        "-",
        "qu4",
        "yin2",
        "hang2",
        "wan2",
        "ma5",
        "-",
    ]
    theirs._chinese_phonemizer = reader = object.__new__(chinese.ChinesePhonemizer)
    reader.g2p = lambda text: [[None if one == "-" else one for one in readings]]
    [sentence] = theirs.phonemize("女儿爱吃略壮，去银行玩吗？")
    words = ["女儿", "爱", "吃", "略", "壮，", "去", "银行", "玩", "吗？"]
    assert our_ids(ours, words) == theirs.phonemes_to_ids(sentence)
    phonemes = ours.phonemize("爸是，嗯")
    shapes = [one.shape for one in ours.visemes(phonemes, np.arange(len(phonemes) + 1))]
    assert shapes == ["PP", "aa", "CH", "ih", "sil", "E", "nn"]


def test_chinese_marks_inside_a_phrase_reach_the_phonemes():
    phonemes = both(config_of("cmn"))[0].phonemize("好，对。好、对！好？")
    assert [word[-1] for word in phonemes.split()] == [*",.,!?"]


def test_the_default_speaker_is_the_configs():
    config = PiperConfig.from_dict(config_of(num_speakers=9, default_speaker_id=4))
    assert [_speaker_number(config, asked, "v") for asked in ("", "0", "7")] == [4, 0, 7]


def test_an_alphabet_that_we_lack_is_named(tmp_path):
    (path := tmp_path / "v.json").write_text(json.dumps(config_of(phoneme_type="thai")))
    with pytest.raises(ModelError, match="needs 'thai' phonemes"):
        _read_config(path)


@pytest.mark.parametrize(
    "given, voice, expected",
    [
        (Pronunciation("ipa", "ʃɪ.'vɔ:n"), "en-us", "ʃɪvˈɔːn"),
        (Pronunciation("ipa", "ˈgreɪt͡ʃ"), "en-us", "ɡɹˈeɪtʃ"),
        (Pronunciation("pinyin", "ma1"), "en-us", ""),
        (Pronunciation("pinyin", "ma1"), "cmn", "mˈɑ5"),
    ],
)
def test_a_pronunciation_is_written_as_espeak_would(given, voice, expected):
    assert as_espeak(given, voice) == expected


@pytest.mark.models
@pytest.mark.parametrize("voice", ["en-us", "cmn"])
@pytest.mark.parametrize("word", ["AWS,", ".NET,", "C++,", "重庆，", "Москва,"])
def test_given_sounds_replace_all_of_a_word(word, voice):
    before, after = ("We use", "it is") if voice == "en-us" else ("我在", "很好")
    to_phonemes = functools.partial(phonemize, espeak_voice=voice)
    read = PhonemizedWords([before, word, after], to_phonemes, {1: "XYZ"})
    assert read.phonemes == f"{to_phonemes(before)} XYZ, {to_phonemes(after)}"


def test_a_word_is_said_as_its_ipa():
    voice, given = PiperVoice("en_US-john-medium"), {3: Pronunciation("ipa", "ˈɛlɪfənt")}
    blocks = [
        *voice.synthesize(
            Phrase(["I", "saw", "an", "Xq", "at", "the", "zoo."], pronunciations=given)
        )
    ]
    assert "elephant" in transcribe(np.concatenate([one.pcm for one in blocks]), voice.rate)
    assert len(blocks[1].word_times) == 7


@pytest.mark.models
def test_a_pinyin_voice_loads_and_times_its_words(tmp_path, chinese):
    """No such voice could be had, so an English network runs on its ids, and says nonsense."""
    (path := tmp_path / "zh.onnx").symlink_to(find_voice("en_US-john-medium"))
    config = config_of("zh", chinese.PHONEME_TO_ID, phoneme_type="pinyin")
    (tmp_path / "zh.onnx.json").write_text(json.dumps(config))
    voice, given = PiperVoice(str(path)), {1: Pronunciation("pinyin", "ma1 ma5")}
    first, second, *_ = voice.synthesize(Phrase(["你好，", "世界。"], pronunciations=given))
    assert (voice.language, voice.scripts, len(second.word_times)) == ("zh", {"CJK"}, 2)
    assert [viseme.shape for viseme in first.visemes][-5:] == ["PP", "aa", "PP", "aa", "sil"]
