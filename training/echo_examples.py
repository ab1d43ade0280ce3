"""Runs made-up calls through the echo canceller, and keeps what its suppressor would be shown."""

import itertools
import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soxr
from loudspeaker import FRAMES, Call, Loudspeakers
from people_trials import is_held_out
from room import devices

from voxline.agent.listener.echo.canceller import MATCH_FRAMES, EchoCanceller
from voxline.agent.listener.echo.suppressor import Bands, Suppressor, features_of
from voxline.media.audio import AUDIBLE_DB, HEAR_FRAME, HEAR_RATE, SEND_RATE, Samples, level_db
from voxline.media.files import read_audio
from voxline.probe import script
from voxline.probe.clips import read_clips
from voxline.tts import Phrase
from voxline.tts.engines.piper import PiperVoice

VOICES, SENTENCES = ("en_US-john-medium", "en_US-ljspeech-medium"), 60
TALKERS, REMARKS = ("bank", "coffee", "accents"), ("words", "meetings")


def loudspeakers(people: Path, rooms: Path) -> Loudspeakers:
    """Gather the tuning half of the people, and every second device."""
    talk, voices = _recorded(people, TALKERS), _synthetic()
    return Loudspeakers(
        agents=talk + voices,
        callers=talk + 2 * _recorded(people, REMARKS) + voices[::4],
        noises=[read_audio(path, HEAR_RATE, 600) for path in sorted(rooms.glob("noise/*"))],
        paths=[read_audio(path, HEAR_RATE, 5) for path in devices(rooms)[::2]],
    )


def examples_of(call: Call) -> list[np.ndarray]:
    """Return a table for each echo that was found. A row has one frame's features, the power in
    each band of what was not echo, and whether the caller spoke."""
    heard, played, own = (
        one.reshape(FRAMES, HEAR_FRAME) for one in (call.heard, call.played, call.own)
    )
    place, tables = {frame.tobytes(): at for at, frame in enumerate(heard)}, []

    class Noting(Suppressor):
        def __init__(self) -> None:
            self._all, self._rows = Bands(6), []
            tables.append(self._rows)

        def clean(self, signals: Sequence[Samples]) -> tuple[Samples, float]:
            at = place.get(signals[1].tobytes())  # None is the silence before the call.
            powers = self._all.add([*signals, signals[1] if at is None else own[at]])
            self._rows.append(np.append(features_of(powers), at is not None and call.speaks[at]))
            return signals[0], 0

    canceller = EchoCanceller(Noting)
    for at in range(FRAMES):
        canceller.process(heard[at], [played[at]])
        # These are the frames that a VAD would take for a voice.
        is_uncancelled = not canceller.has_echo or 4 < at - call.jump < 30 or call.speaks[at]
        if is_uncancelled and at % 3 == 0 and level_db(heard[at]) > AUDIBLE_DB:
            canceller.look()
    return [np.array(rows, np.float16) for rows in tables if len(rows) > MATCH_FRAMES + 10]


def _recorded(people: Path, folders: Sequence[str]) -> list[Samples]:
    clips = (clip for folder in folders for clip in read_clips(people / folder))
    takes = (clip.read() for clip in clips if not is_held_out(clip.labels.file))
    speech = (np.concatenate(take.frames[take.first : take.last + 1]) for take in takes)
    return [soxr.resample(pcm, SEND_RATE, HEAR_RATE) for pcm in speech]


def _synthetic() -> list[Samples]:
    takes, texts = [], script.sentences(random.Random(2))
    for voice in map(PiperVoice, VOICES):
        for text in itertools.islice(texts, SENTENCES):
            pcm = np.concatenate([part.pcm for part in voice.synthesize(Phrase(text.split()))])
            takes.append(soxr.resample(pcm, voice.rate, HEAR_RATE))
    return takes
