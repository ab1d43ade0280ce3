"""The real model, on real people."""

import itertools

import numpy as np
import pytest

from support.speech import parakeet, people, spoken
from voxline.media.audio import HEAR_FRAME, HEAR_RATE
from voxline.probe.words import has_phrase, word_errors
from voxline.stt.engines.parakeet.pieces import Vocabulary
from voxline.stt.protocol import HeardWord, SttContext

models = pytest.mark.models


async def heard(pcm, language="en", **context):
    return await parakeet(language).transcribe(pcm, SttContext(**context))


def error_rate(pairs):
    errors, words = np.sum([word_errors(*pair) for pair in pairs], axis=0)
    return errors / words


@models
async def test_telephone_speech_is_understood_and_timed():
    clips = people("bank")[:16]
    results = [await heard(pcm) for _, pcm in clips]
    assert (
        error_rate((one.text, result.text) for (one, _), result in zip(clips, results, strict=True))
        < 0.05
    )
    labels, first = clips[0][0], results[0]
    assert first.words[0].start_s == pytest.approx(labels.start_ms / 1000, abs=0.3)
    assert first.words[-1].end_s == pytest.approx(labels.end_ms / 1000, abs=0.4)
    assert all(one.start_s <= then.start_s for one, then in itertools.pairwise(first.words))
    assert -0.3 < first.confidence < 0


@models
async def test_a_long_turn_that_is_heard_as_it_is_spoken_loses_no_words():
    clips = people("bank")[:12]
    pcm = np.concatenate([pcm for _, pcm in clips])
    stream = parakeet().stream(lambda _: None)
    for count, frame in enumerate(
        pcm[: len(pcm) // HEAR_FRAME * HEAR_FRAME].reshape(-1, HEAR_FRAME)
    ):
        stream.push(frame)
        if count % 120 == 119:
            await stream.flush(SttContext())
    final = await stream.flush(SttContext())
    assert error_rate([(" ".join(labels.text for labels, _ in clips), final.text)]) < 0.07


@models
async def test_numbers_come_as_digits():
    [pcm] = [pcm for labels, pcm in people("bank") if labels.text.startswith("seven one five")]
    assert "".join(filter(str.isdigit, (await heard(pcm)).text)) == "7151390787"


@models
async def test_the_vocabulary_mends_a_word_and_adds_none():
    [order] = [pcm for labels, pcm in people("coffee") if "3abdea43" in labels.file]
    vocabulary = ["mocha", "americano", "iced", "ounce"]
    assert not has_phrase((await heard(order)).text, "mocha")
    assert has_phrase((await heard(order, vocabulary=vocabulary)).text, "iced mocha")
    for _, pcm in people("bank")[:6]:
        assert (await heard(pcm, vocabulary=vocabulary)).text == (await heard(pcm)).text


@models
async def test_lone_words_keep_to_the_script():
    for _, pcm in people("words")[::8]:
        assert (await heard(pcm)).text.isascii()


@models
async def test_german_has_its_own_letters():
    labels, pcm = people("german")[0]
    text = (await heard(pcm, "de")).text
    assert "ü" in text and error_rate([(labels.text, text)]) < 0.2


@models
@pytest.mark.parametrize("samples", [1, HEAR_FRAME, HEAR_RATE])
async def test_silence_has_no_words_and_no_confidence(samples):
    result = await heard(np.zeros(samples, np.float32), vocabulary=["mocha"])
    assert (result.text, result.confidence) == ("", None)


@models
async def test_a_question_has_its_mark():
    assert (await heard(spoken("What time is it?", HEAR_RATE))).text == "What time is it?"


def test_a_vocabulary_is_split_into_phrases_and_a_prompt_into_words():
    given = Vocabulary(
        ["Flat white, iPhone", "", "IT support", "The caller may ask about Node.js today."]
    )
    assert {" flat white", " iphone", " caller", " node.js"} <= given.phrases
    assert " flat" in given.beginnings - given.phrases
    words = [HeardWord(text, 0, 0, 0) for text in ("it", "Iphone,")]
    assert [word.text for word in given.spelled_as_given(words)] == ["it", "iPhone,"]
