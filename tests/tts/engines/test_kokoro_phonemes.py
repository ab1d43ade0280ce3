"""Kokoro learned its Mandarin from misaki's phonemes, which these are."""

import sys

import pytest

from voxline.tts import Phrase
from voxline.tts.engines.kokoro.phonemes import mandarin_phonemizer


@pytest.mark.parametrize(
    ("word", "phonemes"),
    [("中国", "ꭧʊ→ŋkwo↗"), ("四十七", "sɨ↘ʂɨ↗ʨʰi→"), ("吃的", "ꭧʰɨ→tɤ"), ("女子", "ny↓ʦɨ↓")],
)
def test_mandarin_needs_no_extra(word, phonemes, monkeypatch):
    monkeypatch.setitem(sys.modules, "misaki.zh", None)
    assert mandarin_phonemizer()(Phrase([word])) == [f"{phonemes} "]
