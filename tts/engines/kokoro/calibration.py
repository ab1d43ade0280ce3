"""Predicts the statistics by which Kokoro's vocoder normalises a phrase, before it has run.

They follow from the vocoder's input, mostly through the phrase's share of silence. Each voice says
a few phrases once with the exact vocoder, and a ridge regression is fitted to those.
"""

import json
from pathlib import Path

import numpy as np

from ....media.audio import Samples
from ....runtime.hardware import most_threads
from ....runtime.models.cache import cache_folder
from ...postprocess import gain_for, speech_level
from ...voice import Phrase
from .layout import RATE
from .model import Encoded, StreamingModel
from .reference import ReferenceVocoder
from .speaker import KokoroSpeaker

RIDGE = 0.03  # This is relative to the variance of the predictors.
# Short phrases differ most from each other, and cost least.
_PHRASES = {
    "en": "No.|Okay,|Hi!|Sure.|Really?|Good evening,|That's it.|One moment, please.|"
    "I see what you mean,|Shall we start again?|It was such a lovely day!|we could also go by bus|"
    "First, switch it off and wait.|Your appointment is on Thursday at three,|"
    "Would you like me to send the details by email?|"
    "Most visitors come in summer, when the roads are open and the evenings are long.",
    "zh": "对。|嗯，|是 吗？|好 的。|谢谢！|晚上 好，|不 客气。|就是 这样，|请 等 一会儿。|"
    "要 重新 开始 吗？|真是 太 有意思 了！|也 可以 坐 地铁 去|首先，把 电源 关掉。|"
    "你 预约 的 是 周四 三点，|需要 我 把 详细 内容 发给 你 吗？|"
    "大多数 游客 夏天 才 来，那时 道路 畅通，白天 也 更 长。",
}


class Calibration:
    """A voice's fitted regression, and the gain that brings it to the usual loudness."""

    def __init__(self, folder: Path) -> None:
        with np.load(folder / "calibration.npz") as saved:
            predictors, statistics = saved["predictors"], saved["statistics"]
            self.gain = float(saved["gain"])
        self._centre, self._usual = predictors.mean(axis=0), statistics.mean(axis=0)
        self._departures, x = statistics - self._usual, predictors - self._centre
        gram = x @ x.T
        gram += RIDGE * gram.diagonal().mean() * np.eye(len(x))
        self._to_weights = np.linalg.solve(gram, x)

    def predict(self, encoded: Encoded) -> Samples:
        weights = np.einsum("pf,f->p", self._to_weights, _predictors(encoded) - self._centre)
        return self._usual + np.einsum("p,pkc->kc", weights.astype(np.float32), self._departures)


def convert(voice_file: Path, folder: Path, model_entry: str, language: str, ids: str) -> None:
    """Calibrate a voice. `model_entry` names the converted model's folder in the cache."""
    parts = cache_folder() / model_entry
    model, reference = StreamingModel(parts, most_threads()), ReferenceVocoder(parts)
    speaker = KokoroSpeaker(voice_file, language, json.loads(ids))
    predictors, statistics, levels = [], [], []
    for text in _PHRASES[language[:2]].split("|"):
        read = speaker.read(Phrase(text.split()))
        encoded = model.encode(read.ids, read.style)
        pcm, measured = reference.run(encoded, read.style)
        predictors.append(_predictors(encoded))
        statistics.append(measured)
        levels.append(speech_level(pcm, RATE))
    gain = gain_for(float(np.median(levels)))
    np.savez(folder / "calibration.npz", predictors=predictors, statistics=statistics, gain=gain)


def _predictors(encoded: Encoded) -> Samples:
    """Return each feature's mean and deviation over time, after the vocoder's first activation."""
    x = np.maximum(encoded.features, 0.1 * encoded.features)
    return np.concatenate([x.mean(axis=0), x.std(axis=0)])
