"""The packages' real loading and streaming code, on random weights: so noise, and not speech."""

import threading
from functools import partial

import numpy as np
import pytest

from support.fakes import tone
from voxline.media.files import wav_writer
from voxline.runtime.models.files import ModelError
from voxline.tts import Phrase
from voxline.tts.load import load_voices

pytestmark = pytest.mark.torch
HELLO = Phrase(["Hello."])


def load(voice):
    return load_voices([voice], None, None, None).default


async def stretches(runner, phrase=HELLO):
    made = [audio.pcm async for audio in runner.render(phrase, float, 300)]
    await runner.close()
    assert all(pcm.dtype == np.float32 and pcm.ndim == 1 for pcm in made)
    return [pcm for pcm in made if pcm.any()]


@pytest.fixture(scope="module")
def voxcpm(tmp_path_factory):
    from support.tiny_torch import voxcpm_folder

    return {v: voxcpm_folder(tmp_path_factory.mktemp("voxcpm"), v) for v in (1.5, 2)}


@pytest.fixture
def recording(tmp_path):
    with wav_writer(path := tmp_path / "me.wav", 16_000) as write:
        write(tone(1, 16_000))
    return path


@pytest.mark.parametrize(
    ("version", "options", "rate", "takes_style"),
    [
        (2, "", 48_000, True),
        (2, "#reference={}", 48_000, True),
        (2, "#reference={}&text=Hello there.", 48_000, False),
        (1.5, "", 44_100, False),
        (1.5, "#reference={}&text=Hello there.", 44_100, False),
    ],
)
async def test_voxcpm_streams_after_one_reference(
    voxcpm, recording, version, options, rate, takes_style
):
    runner = load(f"voxcpm:{voxcpm[version]}{options.format(recording)}")
    assert (runner.voice.rate, runner.voice.takes_style) == (rate, takes_style)
    assert runner.voice._prompt and len(await stretches(runner)) > 5


def test_voxcpm_takes_a_style_and_stops_when_it_is_closed(voxcpm, recording, monkeypatch):
    voice, texts, steps = load(f"voxcpm:{voxcpm[2]}#reference={recording}").voice, [], []
    tokenize = voice._model.text_tokenizer
    monkeypatch.setattr(voice._model, "text_tokenizer", lambda t: texts.append(t) or tokenize(t))
    voice._model.stop_head.register_forward_hook(lambda *_: steps.append(1))
    next(made := voice.synthesize(Phrase(["Hello."], style="calm (very)")))
    made.close()
    assert texts[0] == "(calm very)Hello." and len(steps) <= 1
    assert len(list(voice.synthesize(HELLO))) > 5


async def test_voxcpm_runs_on_the_thread_that_loaded_it(voxcpm, monkeypatch):
    from voxcpm.modules.minicpm4 import MiniCPMModel

    def forward_step(*arguments):
        threads.append(threading.current_thread())
        return original(*arguments)

    threads, original = [], MiniCPMModel.forward_step
    monkeypatch.setattr(MiniCPMModel, "forward_step", forward_step)
    runner = load(f"voxcpm:{voxcpm[2]}")
    while_loading = len(threads)
    await stretches(runner)
    assert 0 < while_loading < len(threads) and len(set(threads)) == 1


def test_what_voxcpm_cannot_use_is_named(voxcpm, recording, tmp_path):
    (junk := tmp_path / "junk.wav").write_text("junk")
    for voice, cause in [
        (f"{voxcpm[1.5]}#reference={recording}", "needs the words"),
        (f"{voxcpm[2]}#reference={junk}", "Could not use"),
        (f"{voxcpm[2]}#reference=none.wav", "does not exist"),
        (tmp_path, "Could not load"),
    ]:
        with pytest.raises(ModelError, match=cause):
            load(f"voxcpm:{voice}")


@pytest.mark.logs_error("check models in custom path")
async def test_chattts_streams_with_a_speaker_that_its_seed_fixes(tmp_path, monkeypatch):
    from ChatTTS import Chat

    from support.tiny_torch import chattts_folder

    voice = f"chattts:7#model={chattts_folder(tmp_path)}"
    with pytest.raises(ModelError, match="unchanged"):
        load(voice)
    monkeypatch.setattr("ChatTTS.core.check_all_assets", lambda *_, **__: True)  # Its checksums.
    never_ends_early = partial(Chat.InferCodeParams, min_new_token=120)
    monkeypatch.setattr(Chat, "InferCodeParams", never_ends_early)
    other, again, runner = load(voice.replace(":7", ":8")), load(voice), load(voice)
    assert runner.voice._speaker == again.voice._speaker != other.voice._speaker
    assert len(await stretches(runner)) > 2
