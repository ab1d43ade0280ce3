import os
import subprocess
import sys

import pytest
from piper.phonemize_espeak import ESPEAK_DATA_DIR, EspeakPhonemizer

from voxline.tts.espeak import espeakbridge, phonemize


def test_espeaks_voice_is_set_only_when_it_changes_whoever_changes_it():
    american = phonemize("water", "en-us")
    before = espeakbridge.set_voice.cache_info().misses
    another = EspeakPhonemizer()  # A user's own voice may make one.
    assert phonemize("water", "en-us") == american
    assert espeakbridge.set_voice.cache_info().misses == before
    assert "".join(*another.phonemize("en-gb-x-rp", "water")) != american
    assert phonemize("water", "en-us") == american


SECOND_PHONEMIZER = """
import sys, threading
from piper.phonemize_espeak import EspeakPhonemizer
from voxline.tts.espeak import phonemize

# Another thread allocates elsewhere, so tables that are loaded again get a new address.
(thread := threading.Thread(target=phonemize, args=("I know.", "en-us"))).start()
thread.join()
EspeakPhonemizer(sys.argv[1])
assert phonemize("I know.", "en-us") == "aɪ nˈoʊ."
"""


@pytest.mark.parametrize("has_own_data", [False, True])
def test_a_second_phonemizer_leaves_espeak_no_freed_tables(has_own_data, tmp_path):
    (own_data := tmp_path / "espeak-ng-data").symlink_to(ESPEAK_DATA_DIR)
    folder = own_data if has_own_data else ESPEAK_DATA_DIR
    overwriting_freed_memory = os.environ | {"MALLOC_PERTURB_": "165"}
    command = [sys.executable, "-c", SECOND_PHONEMIZER, folder]
    assert subprocess.run(command, env=overwriting_freed_memory, timeout=120).returncode == 0
