"""Steps that tests take with a person in an SFU's room."""

import time

import numpy as np

from support.fakes import pitch_of, sound
from support.waiting import WAIT_S, until
from voxline.media.audio import HEAR_RATE
from voxline.stt import Transcript, UtteranceStt


async def gets_an_answer(person):
    """It asks again, since the agent may not have found a newcomer yet."""
    for _ in range(10):
        _, end = await person.speak(sound(0.4))
        if await person.first_audible(end + 0.2, 3):
            await person.wait_quiet(0.3, WAIT_S)
            return round(pitch_of(person.audio(end, time.monotonic()), HEAR_RATE), -1) == 600
    return False


async def reaches(app, bridge, state):
    """Wait until the bridge is in this state. None is its end."""

    async def is_reached():
        response = await app.http.get(f"/v1/bridges/{bridge['id']}")
        return (await response.json()).get("state") == state

    return await until(is_reached)


class PitchStt(UtteranceStt):
    """Hears "Low?" in a tone of 200 Hz, "High?" in one of 1000 Hz, and both in a mix of them."""

    async def transcribe(self, pcm, context):
        power = np.abs(np.fft.rfft(pcm)) ** 2
        pitches = np.fft.rfftfreq(len(pcm), 1 / HEAR_RATE)
        shares = {
            word: power[abs(pitches - pitch) < 50].sum() / power.sum()
            for word, pitch in {"Low?": 200, "High?": 1000}.items()
        }
        return Transcript(" ".join(word for word, share in shares.items() if share > 0.02))
