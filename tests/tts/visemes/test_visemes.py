import itertools

import numpy as np
import pytest

from support.fakes import WORD_S, ToneVoice, tone
from support.kokoro import voice_folder
from voxline.media.audio import level_db
from voxline.runtime.scheduler import Scheduler
from voxline.tts import Audio
from voxline.tts.load import load_voices
from voxline.tts.options import SpeechOptions
from voxline.tts.speech import SpeechStream
from voxline.tts.visemes.shapes import merged, visemes_of

RATE = 24_000


async def speak(voice, text, **how):
    voices = load_voices([voice], None, None, scheduler := Scheduler("tts"))
    speech = SpeechStream(SpeechOptions(voices.default, visemes=True, **how), RATE, pytest.fail)
    speech.write(text)
    speech.finish()
    pieces, at_s = [piece async for piece in speech.pieces()], 0
    await voices.close()
    scheduler.close()
    for piece in filter(lambda piece: len(piece.pcm) > RATE / 1000, pieces):
        edges = [at for viseme in piece.visemes for at in viseme[1:]]
        assert edges[1:-1:2] == pytest.approx(edges[2::2], abs=0.001)
        assert (edges[0], edges[-1]) == pytest.approx(
            (at_s, at_s + len(piece.pcm) / RATE), abs=0.003
        )
        at_s = edges[-1]
    return np.concatenate([p.pcm for p in pieces]), merged(v for p in pieces for v in p.visemes)


@pytest.mark.parametrize(
    "phonemes, shapes",
    [
        ("hˈæpi, mˈuːv.", "aa PP ih sil PP ou FF sil"),
        ("bˈI ðə", "PP aa ih TH E"),
        ("ʂɨ↘ ma→", "CH ih PP aa"),
        ("s.ˈi.5 mˈɑ1", "SS ih PP aa"),
    ],
)
def test_phonemes_become_shapes_with_no_gap(phonemes, shapes):
    visemes = visemes_of(phonemes, range(len(phonemes) + 1))
    assert [viseme.shape for viseme in visemes] == shapes.split()
    assert visemes[0].start_s == 0 and visemes[-1].end_s == len(phonemes)
    assert all(one.end_s == other.start_s for one, other in itertools.pairwise(visemes))


def test_a_closure_lasts_long_enough_to_be_drawn():
    visemes = visemes_of("aba", [0, 0.1, 0.112, 0.2])
    assert [viseme.end_s for viseme in visemes] == pytest.approx([0.1, 0.14, 0.2])
    assert visemes[2].start_s == visemes[1].end_s


class Untimed(ToneVoice):
    streams = False

    def synthesize(self, phrase):
        yield Audio(tone(WORD_S * len(phrase.words), self.rate))


@pytest.mark.parametrize("voice", [ToneVoice, Untimed])
@pytest.mark.parametrize(
    "text, second_s, last", [("Moo fee. Moo", WORD_S, "ou"), ("妈父。妈", WORD_S / 2, "aa")]
)
async def test_a_voice_without_phoneme_times_gets_estimates(voice, text, second_s, last):
    _, visemes = await speak(voice(), text)
    shapes = [viseme.shape for viseme in visemes]
    assert (shapes[0], shapes[2], shapes[-3:]) == ("PP", "FF", ["sil", "PP", last])
    assert visemes[2].start_s == pytest.approx(second_s, abs=0.04)


async def test_the_mouth_rests_in_a_pause_that_the_voice_did_not_announce():
    class Hesitant(ToneVoice):
        def synthesize(self, phrase):
            sound = tone(0.2, self.rate)
            yield Audio(np.concatenate([sound, 0 * sound, sound]), [(0, 0.6)])

    _, visemes = await speak(Hesitant(), "Ah")
    assert [viseme.shape for viseme in visemes] == ["aa", "sil", "aa"]


@pytest.mark.models
@pytest.mark.parametrize(
    "voice, text, speed",
    [
        ("en_US-john-medium", "Really? We were all wrapping linen.", 1),
        ("en_US-john-medium", "Really? We were all wrapping linen.", 0.6),
        ("af_heart", "Really? We were all wrapping linen.", 1),
        ("zf_xiaoxiao", "原来如此，我也要一杯牛奶。", 1),
    ],
)
async def test_a_real_voice_is_quiet_where_its_lips_close(voice, text, speed):
    voice = voice if "-" in voice else f"kokoro:{voice_folder() / voice}.bin"
    pcm, visemes = await speak(voice, text, speed=speed)
    [closed] = [viseme for viseme in visemes if viseme.shape == "PP"]
    near = pcm[round((closed.start_s - 0.05) * RATE) : round((closed.end_s + 0.05) * RATE)]
    quietest = min(level_db(near[at : at + 240]) for at in range(0, len(near) - 240, 120))
    assert quietest < level_db(pcm) - 10
