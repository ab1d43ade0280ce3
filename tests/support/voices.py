"""Real people's voices, as the frames that a server hears."""

import acoustics
import numpy as np
from people_trials import is_held_out

from support.speech import people
from voxline.media.audio import HEAR_FRAME, HEAR_RATE

CALLER_DB = -22


def held_out(folder):
    """Return the speech of the people whom no shipped voiceprint was fitted on."""
    return [
        pcm[round(labels.start_ms) * 16 : round(labels.end_ms) * 16]
        for labels, pcm in people(folder)
        if is_held_out(labels.file)
    ]


def at(pcm, below_db=0):
    return acoustics.at_level(pcm, CALLER_DB - below_db)


def silence(seconds):
    return np.zeros(round(seconds * HEAR_RATE), np.float32)


def talk(seconds, below_db, first=0):
    """Return people who read aloud by turns, with no long pause."""
    parts = [
        at(acoustics.without_pauses(pcm, 5), below_db) for pcm in held_out("accents")[first:][:8]
    ]
    return np.resize(np.concatenate(parts), round(seconds * HEAR_RATE))


def frames_of(*parts):
    pcm = np.concatenate(parts)
    return np.pad(pcm, (0, -len(pcm) % HEAR_FRAME)).reshape(-1, HEAR_FRAME)
