"""Turns timed phonemes into mouth shapes, in the 15 names of Oculus Lipsync."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..voice import Audio

SILENCE = "sil"
MIN_CLOSURE_S = 0.04  # A face that is drawn 25 times a second then shows it.
PAUSE = "|"  # This is how IPA writes one.
_PHONEMES = {
    SILENCE: PAUSE,
    "PP": "pbmɓʙ",
    "FF": "fvʋɸβɱ",
    "TH": "θð",
    "DD": "tdɾʈɖT",
    "kk": "kɡgŋxχɣqcɟʔ",
    "CH": "ʃʒʧʤɕʑʨʥʂʐꭧç",
    "SS": "szʦʣ",
    "nn": "nlɲɳɫɭɬʎ",
    "RR": "ɹrɻɽʁʀɚɝ",
    "aa": "aɑæɐʌ",
    "E": "eɛəɜɤɘᵊ",
    "ih": "iɪɨjᵻɯ",
    "oh": "oɔɒøœɵ",
    "ou": "uʊwyʏɥʉʍ",
}
_SHAPES = {phoneme: [shape] for shape, phonemes in _PHONEMES.items() for phoneme in phonemes}
# Kokoro writes each diphthong as one capital.
_SHAPES |= {"A": ["E", "ih"], "I": ["aa", "ih"], "W": ["aa", "ou"], "Y": ["oh", "ih"]}
_SHAPES |= {"O": ["oh", "ou"], "Q": ["oh", "ou"]}
# During these the mouth is already on its way to the next sound. Other marks prolong the last.
_BEFORE_A_SOUND = set("ˈˌhɦ ")
_PUNCTUATION = set(",.;:!?—…")


class Viseme(NamedTuple):
    shape: str
    start_s: float
    end_s: float

    def as_json(self, shift_ms: int = 0) -> dict[str, str | int]:
        start, end = (round(at_s * 1000) + shift_ms for at_s in (self.start_s, self.end_s))
        return {"viseme": self.shape, "start_ms": start, "end_ms": end}


@dataclass(frozen=True)
class TimedAudio(Audio):
    """Audio from a voice that knows when it says each phoneme."""

    visemes: Sequence[Viseme] = ()
    """The shapes that follow those given so far, from the phrase's start. They lead their audio."""


def visemes_of(phonemes: Sequence[str], edges_s: Sequence[float]) -> list[Viseme]:
    """Return the shapes of IPA phonemes. `edges_s` holds each one's start, and the last's end."""
    visemes, start_s = list[Viseme](), edges_s[0]
    following = [*phonemes[1:], " "]
    for phoneme, after, end_s in zip(phonemes, following, edges_s[1:], strict=False):
        shapes = [shape for letter in phoneme for shape in _SHAPES.get(letter, [])]
        is_pause = phoneme in _PUNCTUATION and after == " "  # eSpeak has "s." for Mandarin's sh.
        if is_pause or (phoneme == " " and visemes and visemes[-1].shape == SILENCE):
            shapes = [SILENCE]
        elif not shapes and (phoneme in _BEFORE_A_SOUND or not visemes):
            continue
        shapes = shapes or [visemes[-1].shape]
        each_s = (end_s - start_s) / len(shapes)
        for index, shape in enumerate(shapes):
            visemes.append(Viseme(shape, start_s + index * each_s, start_s + (index + 1) * each_s))
        start_s = end_s
    return _with_visible_closures(merged(visemes))


def _with_visible_closures(visemes: list[Viseme]) -> list[Viseme]:
    """Lengthen each closure that is too short to be drawn, by up to half of the next shape."""
    for at in range(len(visemes) - 1):
        (shape, start_s, end_s), after = visemes[at : at + 2]
        if shape == "PP" and end_s < start_s + MIN_CLOSURE_S:
            edge_s = min(start_s + MIN_CLOSURE_S, (end_s + after.end_s) / 2)
            visemes[at] = Viseme(shape, start_s, edge_s)
            visemes[at + 1] = Viseme(after.shape, edge_s, after.end_s)
    return visemes


def merged(visemes: Iterable[Viseme]) -> list[Viseme]:
    """Leave out the visemes that take no time, and join neighbours that have one shape."""
    joined = list[Viseme]()
    for viseme in visemes:
        is_instant = viseme.end_s - viseme.start_s < 0.001
        if joined and (is_instant or viseme.shape == joined[-1].shape):
            shape, start_s, end_s = joined[-1]
            joined[-1] = Viseme(shape, start_s, max(end_s, viseme.end_s))
        elif not is_instant:
            joined.append(viseme)
    return joined
