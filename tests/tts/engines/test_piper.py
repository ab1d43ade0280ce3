import copy
import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from support.speech import steady_voice, transcribe, words
from voxline.media.audio import level_db
from voxline.runtime.models.convert import converted
from voxline.runtime.models.files import ModelError
from voxline.tts import Phrase
from voxline.tts.engines import piper_encoder, piper_model
from voxline.tts.engines.piper import MAX_PHONEMES, PiperVoice, find_voice
from voxline.tts.espeak import phonemize, word_spans
from voxline.tts.growing import NEEDS_WORDS, GrowingPhrase
from voxline.tts.voice import PhraseTooLongError

VOICES = ["en_US-ljspeech-medium", "en_US-john-medium", "en_US-norman-medium", "en_GB-cori-high"]
SENTENCE = "The children walked to school together, and then it started to rain."


def whole(path, inputs):
    return onnxruntime.InferenceSession(path).run(None, inputs)[0].ravel()


def exported_encoder(path):
    folder = converted("voxline.tts.engines.piper_split", path, path.stem)
    return onnxruntime.InferenceSession(folder / "encoder.onnx")


def windows_of(model, inputs):
    (rendering := model.start()).encode(inputs)
    return list(rendering.windows())


def grown(voice, text, step):
    """Returns the audio and word times of a phrase that gets `step` more words at a time."""
    said, pcm, times = text.split(), [], []
    phrase = GrowingPhrase(said[:2], following=said[2:4])
    for audio in voice.synthesize(phrase):
        if audio is NEEDS_WORDS:
            end = len(phrase.words) + step
            phrase.extend(said[end - step : end], {}, said[end : end + 2])
        pcm.append(audio.pcm)
        times = audio.word_times or times
    return np.concatenate(pcm), times


def assert_windows_equal_whole(voice, path):
    """Noise is off, since two runs would not draw the same."""
    inputs, _ = voice.inputs(phonemize(SENTENCE, "en-us"))
    inputs["scales"] = np.array([0, 1, 0], np.float32)
    model, expected = copy.copy(voice._model), whole(path, inputs)
    # The rebuilt encoder rounds in other places, and the vocoder magnifies that.
    rebuilt = np.concatenate(windows_of(model, inputs))
    assert level_db(expected) - level_db(rebuilt - expected) > 70
    model._encoder = exported_encoder(path)
    streamed = np.concatenate(windows := windows_of(model, inputs))
    assert len(windows) > 2 and len(streamed) == len(expected)
    assert np.abs(streamed - expected).max() < 1e-4  # Three steps of 16-bit audio.
    assert 10 * np.log10(np.sum(expected**2) / (np.sum((streamed - expected) ** 2) + 1e-20)) > 90


@pytest.mark.models
@pytest.mark.parametrize("name", VOICES)
def test_windowed_synthesis_equals_whole_synthesis(name):
    assert_windows_equal_whole(voice := steady_voice(name), find_voice(name))
    assert "-encoder-" in voice._model._encoder._model_path and len(voice._model.flow) == 4


@pytest.mark.models
def test_the_rebuilt_encoder_equals_its_export_at_every_length():
    voice, export = steady_voice(VOICES[0]), exported_encoder(find_voice(VOICES[0]))
    for count in (*range(1, 11), 723):
        ids = np.random.default_rng(count).integers(100, size=(1, count))
        inputs = {"input": ids, "input_lengths": np.array([count]), **voice._settings}
        runs = export.run(None, inputs), voice._model._encoder.run(None, inputs)
        for expected, got in zip(*runs, strict=True):
            np.testing.assert_allclose(got, expected, atol=1e-4)


def test_a_full_disk_is_not_cached_as_a_fault_of_the_encoder(tmp_path, monkeypatch):
    monkeypatch.setattr("onnx.load", lambda _: Path("/dev/full").write_text("x"))
    with pytest.raises(OSError):
        piper_encoder.convert(tmp_path / "voice.onnx", tmp_path)
    assert not (tmp_path / "kept.txt").exists()


@pytest.mark.models
def test_an_encoder_that_would_come_out_differently_is_kept(tmp_path, own_cache):
    def change(graph):
        next(node for node in graph.node if node.op_type == "Relu").op_type = "Softplus"

    voice = PiperVoice(str(path := altered(tmp_path, change)))
    assert "output differs" in next(tmp_path.glob("cache/*/kept.txt")).read_text()
    assert_windows_equal_whole(voice, path)


@pytest.mark.models
@pytest.mark.parametrize("name", VOICES)
def test_speech_is_understood_and_evenly_loud(name):
    voice = steady_voice(name)
    pcm = np.concatenate([window.pcm for window in voice.synthesize(Phrase(SENTENCE.split()))])
    assert transcribe(pcm, voice.rate).split() == words(SENTENCE)
    assert -26 < level_db(pcm) < -16


@pytest.mark.models
def test_word_times_cut_the_audio_between_the_right_words():
    voice = steady_voice(VOICES[0])
    text = "She paid 125 for one of the tickets and then went home through the park."
    windows = list(voice.synthesize(Phrase(text.split())))
    pcm, times = np.concatenate([window.pcm for window in windows]), windows[1].word_times
    assert list(itertools.chain(*times)) == sorted(itertools.chain(*times))
    cut = round(times[text.split().index("and")][0] * voice.rate)
    assert transcribe(pcm[:cut], voice.rate).endswith("one of the tickets")
    assert transcribe(pcm[cut:], voice.rate) == "and then went home through the park"


@pytest.mark.models
@pytest.mark.parametrize("word", ["987654321", "wwwwwwwww", "你好你好你好"])
def test_text_that_swells_when_read_aloud_does_not_reach_the_encoder(word):
    with pytest.raises(PhraseTooLongError):
        next(steady_voice(VOICES[0]).synthesize(Phrase([word] * 29)))


@pytest.mark.models
@pytest.mark.parametrize("name", [VOICES[0], VOICES[3]])
def test_frames_that_are_joined_leave_no_seam(name):
    voice = steady_voice(name)
    inputs, _ = voice.inputs(phonemize(SENTENCE, "en-us"))
    rendering, joined, first_id = voice._model.start(), [], 0
    for end_id in (3, 25, 26, 70, None):
        rendering.encode(inputs, first_id)
        joined, first_id = [*joined, *rendering.windows(end_id)], end_id
    expected = np.concatenate(windows_of(voice._model, inputs))
    np.testing.assert_allclose(np.concatenate(joined), expected, atol=1e-4)


@pytest.mark.models
@pytest.mark.parametrize("step", [1, 4, 50])
def test_a_phrase_that_grows_is_understood_and_its_word_times_are_true(step):
    voice = steady_voice(VOICES[0])
    pcm, times = grown(voice, SENTENCE, step)
    assert list(itertools.chain(*times)) == sorted(itertools.chain(*times))
    cut = round(times[SENTENCE.split().index("and")][0] * voice.rate)
    assert transcribe(pcm[:cut], voice.rate) == "the children walked to school together"
    assert transcribe(pcm[cut:], voice.rate) == "and then it started to rain"


@pytest.mark.models
def test_an_awaited_sentence_is_begun_on_its_first_words_and_is_whole(monkeypatch):
    voice, read = steady_voice(VOICES[0]), []
    monkeypatch.setattr(voice, "inputs", lambda p: read.append(p) or PiperVoice.inputs(voice, p))
    blocks = list(voice.synthesize(GrowingPhrase(SENTENCE.split(), is_awaited=True)))
    assert len(read) == 2 and len(read[0]) < len(read[1]) / 2
    pcm = np.concatenate([block.pcm for block in blocks])
    assert transcribe(pcm, voice.rate) == SENTENCE.lower().replace(",", "").rstrip(".")
    assert max(len(block.word_times or ()) for block in blocks) == len(SENTENCE.split())


@pytest.mark.models
def test_an_awaited_phrase_that_is_too_long_is_refused_before_any_sound():
    phrase = GrowingPhrase(("The code is now " + "98765 " * 8).split(), is_awaited=True)
    with pytest.raises(PhraseTooLongError):
        next(steady_voice(VOICES[0]).synthesize(phrase))


@pytest.mark.models
def test_a_phrase_that_grows_by_much_is_encoded_in_parts(monkeypatch):
    voice, sizes = steady_voice(VOICES[0]), []
    monkeypatch.setattr(
        voice, "inputs", lambda p: sizes.append(len(p)) or PiperVoice.inputs(voice, p)
    )
    _, times = grown(voice, "The code is now " + "98765 " * 8, 50)
    assert len(times) == 12 and len(sizes) > 2 and max(sizes) <= MAX_PHONEMES


def altered(tmp_path, change, **settings):
    source, path = find_voice(VOICES[0]), tmp_path / "mine.onnx"
    model = onnx.load(source)
    change(model.graph)
    onnx.save(model, path)
    config = json.loads(source.with_suffix(".onnx.json").read_bytes()) | settings
    path.with_suffix(".onnx.json").write_text(json.dumps(config))
    return path


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VOXLINE_CACHE", str(tmp_path / "cache"))
    yield
    shutil.rmtree(tmp_path)


@pytest.mark.models
def test_cuts_are_found_under_other_names_and_past_a_speaker_input(tmp_path, own_cache):
    def change(graph):
        """Adds a speaker's vector to the vocoder, where a multi-speaker export has it."""
        for tensor in graph.initializer:  # A single-speaker export gives this name to a weight.
            tensor.name = "weight" if tensor.name == "sid" else tensor.name
        for node in graph.node:
            node.input[:] = ["weight" if name == "sid" else name for name in node.input]
        index = next(i for i, n in enumerate(graph.node) if n.name == "/dec/conv_pre/Conv")
        joined, graph.node[index].output[0] = graph.node[index].output[0], "plain"
        table = np.random.default_rng(0).normal(0, 0.1, (2, 256, 1)).astype("f")
        graph.initializer.append(numpy_helper.from_array(table, "speakers"))
        graph.input.append(helper.make_tensor_value_info("sid", onnx.TensorProto.INT64, [1]))
        graph.node.insert(index + 1, helper.make_node("Add", ["plain", "speaker"], [joined]))
        graph.node.insert(0, helper.make_node("Gather", ["speakers", "sid"], ["speaker"]))
        for node in graph.node:
            node.name = ""
            for names in (node.input, node.output):
                names[:] = [name[::-1] if name.startswith("/") else name for name in names]

    path = altered(tmp_path, change, num_speakers=2, speaker_id_map={"ann": 0, "bo": 1})
    voices = [PiperVoice(str(path), speaker) for speaker in ("", "bo", "1")]
    assert [voice._settings["sid"] for voice in voices] == [0, 1, 1] and voices[1].name == "mine-bo"
    assert_windows_equal_whole(voices[1], path)
    with pytest.raises(ModelError, match="up to 1, or a name such as ann, bo"):
        PiperVoice(str(path), "2")


@pytest.mark.models
def test_a_graph_that_cannot_be_cut_is_synthesised_whole(tmp_path, own_cache, caplog):
    def change(graph):
        """Spells ceil(x) as -floor(-x), which hides the durations."""
        index, node = next((i, n) for i, n in enumerate(graph.node) if n.op_type == "Ceil")
        steps = [("Neg", node.input[0], "x"), ("Floor", "x", "y"), ("Neg", "y", node.output[0])]
        del graph.node[index]
        for kind, source, result in reversed(steps):
            graph.node.insert(index, helper.make_node(kind, [source], [result]))

    voice = PiperVoice(str(altered(tmp_path, change)))
    assert "mine can't be streamed (no Ceil node" in caplog.text
    voice._settings["scales"] = np.array([0, 1, 0], np.float32)
    windows = list(voice.synthesize(Phrase(SENTENCE.split())))
    assert len(windows[1].word_times) == len(SENTENCE.split())
    assert transcribe(np.concatenate([w.pcm for w in windows]), voice.rate).split() == words(
        SENTENCE
    )


def test_words_are_found_where_espeak_joins_or_expands_them():
    text = ["one", "of", "the", "", "21", "cats."]
    phonemes = phonemize(" ".join(text), "en-us")
    sounds = [
        phonemes[start:end].strip()
        for start, end in word_spans(text, phonemes, lambda word: phonemize(word, "en-us"))
    ]
    assert sounds == ["wˈʌn", "ʌv", "ðə", "", "twˈɛnti wˈʌn", "kˈæts"]


@pytest.mark.parametrize(("cost", "context"), [(0.02, 11), (0.06, 11), (0.2, 14), (0.35, 14)])
def test_each_window_is_ready_before_the_earlier_ones_have_played(cost, context):
    sizes = list(itertools.islice(piper_model.window_sizes(cost, context), 12))
    ahead = sizes[0]
    for size in sizes[1:]:
        ahead -= (size + 2 * context) * cost
        assert ahead > 0
        ahead += size
    assert sizes == sorted(sizes) and piper_model.WINDOW <= sizes[-1] <= piper_model.MAX_WINDOW
    assert cost > 0.1 or sizes[0] == piper_model.FIRST_WINDOW


@pytest.mark.parametrize(
    ("name", "cause"), [("alloy", "Unknown voice 'alloy'"), ("/no/such.onnx", "does not exist")]
)
def test_an_unknown_voice_is_named(name, cause):
    with pytest.raises(ModelError, match=cause):
        PiperVoice(name)
