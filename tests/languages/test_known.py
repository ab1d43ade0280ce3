"""A language takes one file and one line, and a language without a file still works."""

import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.fakes import ToneVoice
from voxline.agent import Agent
from voxline.agent.config import ResponseConfig
from voxline.agent.history import History
from voxline.agent.prepared import AgentFlags, PreparedAgent
from voxline.agent.speaker.apology import Apologies
from voxline.agent.turn_models.learned import LearnedTurnModel
from voxline.agent.turn_models.protocol import Sound
from voxline.languages import known
from voxline.languages.english import ENGLISH
from voxline.languages.known import language_for, language_of
from voxline.languages.mandarin import MANDARIN
from voxline.llm.prompt import build_prompt
from voxline.stt import Transcript
from voxline.stt.engines.whisper import files as whisper_files
from voxline.tts import load
from voxline.tts.options import SpeechOptions
from voxline.tts.running.runner import VoiceRunner
from voxline.tts.text.chunker import chunks_of
from voxline.tts.voice_set import Voices


@pytest.fixture
def toy(monkeypatch):
    """Does what putting toy.py in languages/, and its name in `MODULES`, would do."""
    module = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("toy.py"))))
    monkeypatch.setitem(sys.modules, "voxline.languages.toy", module)
    monkeypatch.setattr(known, "MODULES", [*known.MODULES, "toy"])


def spoken(text, language):
    return " ".join(chunk.spoken for chunk in chunks_of(text, language))


def runner_of(language):
    (voice := ToneVoice(language)).language = language
    return VoiceRunner(voice)


def apology(voice_language, heard=""):
    runner = runner_of(voice_language)
    apologies = Apologies(Voices([runner]), lambda event: None)
    apologies.typed(heard)
    return apologies.for_lost_turn(ResponseConfig(SpeechOptions(runner), "")).text


def test_a_new_language_reads_its_own_text(toy):
    assert spoken("Haviŋ 1 & 2.", "tok_TO") == "Haviŋ uŋ eŋ doŋ."
    assert spoken('<say-as interpret-as="digits">12</say-as>', "tok") == "uŋ doŋ"
    assert spoken("Take 1 & 2.", "en") == "Take one and two."


@pytest.mark.parametrize(("code", "is_toy"), [("tok", True), ("de", False)])
def test_a_new_language_has_its_own_turn_words(toy, code, is_toy):
    guess, sound = LearnedTurnModel().guess, Sound(voice_s=1)
    assert guess(sound, Transcript("Jaŋ.", language=code)).interrupts != is_toy
    assert (guess(sound, Transcript("Uŋ eŋ.", language=code)).goes_on > 0.5) == is_toy


async def test_a_new_language_apologises_in_its_own_words(toy):
    assert apology("tok_TO") == apology("en", heard="Helloŋ") == "Soriŋ."


def test_a_new_language_instructs_the_llm_in_its_own_words(toy):
    instructions = PreparedAgent(Agent(), AgentFlags(language="tok")).spec.instructions
    assert [one["content"] for one in build_prompt(instructions, [])] == ["Talkiŋ toy.", "(Begiŋ.)"]
    history = History(1000, [{"role": "user", "content": "Byeŋ."}])
    assert history.messages()[-1]["content"] == "Agaiŋ."


def test_a_new_language_has_its_own_default_models(toy, monkeypatch):
    monkeypatch.setattr(whisper_files, "locate", lambda *_: None)
    monkeypatch.setattr(load, "_load_engine", lambda spec, _: runner_of(spec.argument))
    assert whisper_files.default_whisper("tok") == "toys/whisper"
    assert load.load_voices([], None, "tok", None).default.voice.name == "tok_TO-toy-low"


async def test_a_language_without_a_module_is_left_to_its_voice():
    assert spoken("Es kostet 12 €.", "de_DE") == "Es kostet 12 €."
    assert apology("de_DE").startswith("Entschuldigung") and apology("fi") == ENGLISH.apology
    finnish = language_for("fi_FI")
    assert (finnish.code, finnish.voices, finnish.notes) == ("fi", (), ENGLISH.notes)


def test_a_language_is_found_by_its_locale_or_by_a_text():
    assert [*map(language_for, ["en_US", "zh-CN", "cmn"])] == [ENGLISH, MANDARIN, MANDARIN]
    assert [*map(language_of, ["Hello.", "我有 iPhone。", ""])] == [ENGLISH, MANDARIN, ENGLISH]


def test_finding_a_language_loads_no_rules_and_no_library():
    program = """if True:
        import sys
        from voxline.languages.known import known_languages
        known_languages()
        print(*sys.modules)
    """
    loaded = subprocess.check_output([sys.executable, "-P", "-c", program], text=True).split()
    assert not {"cn2an", "rjieba", "numpy", "voxline.languages.english.rules"} & set(loaded)
