"""Real speech, the real VAD and the turn machine, in a simulated room on a virtual clock."""

import numpy as np
import pytest
import soxr
from room import Room

from support.conversation import SteppedConversation
from support.fakes import speak_with
from support.speech import clip, steady_voice
from voxline.agent import events
from voxline.media.audio import HEAR_RATE, SEND_FRAME, SEND_RATE
from voxline.media.vad import SileroModel

pytestmark = pytest.mark.models

TEXT = "The lighthouse stood at the end of a long pier, and its keeper never missed a night. " * 2
SILENCE = np.zeros(SEND_FRAME, np.float32)


@pytest.fixture
async def line(models):
    models.vad = SileroModel()
    speak_with(models, steady_voice("en_US-ljspeech-medium"))
    line = SteppedConversation(models)
    line.controls.say(TEXT)
    yield line
    await line.close()


async def play(line, room, frames, echo=1.0):
    for own in frames:
        last = line.frames[-1] if line.frames and line.frames[-1] is not None else SILENCE
        await line.run(20, soxr.resample(room.echo(last) * echo + own, SEND_RATE, HEAR_RATE))


@pytest.mark.parametrize("delay_ms", [80, 300])
async def test_the_agent_neither_yields_to_nor_answers_its_own_echo(line, delay_ms):
    await play(line, Room(delay_ms), [SILENCE] * 750)
    assert line.outcomes() == [("completed", TEXT.strip())]
    assert len(line.of(events.ReplyHeld)) <= 2 and not line.of(events.TurnStarted)


@pytest.mark.parametrize("echoing", [["Bob"], ["Ada", "Bob"]])
async def test_each_speaker_in_an_sfus_room_has_an_echo_of_their_own(line, echoing):
    rooms = {"Ada": Room(80), "Bob": Room(300)}
    for own in [*[SILENCE] * 400, *clip("Hold on.").frames, *[SILENCE] * 40]:
        last = line.frames[-1] if line.frames and line.frames[-1] is not None else SILENCE
        heard = {name: room.echo(last) * (name in echoing) for name, room in rooms.items()}
        heard["Ada"] = heard["Ada"] + own
        await line.run(20, {k: soxr.resample(v, SEND_RATE, HEAR_RATE) for k, v in heard.items()})
    [turn], cut = line.of(events.TurnStarted), line.of(events.ReplyEnded)[0]
    assert (turn.speaker, cut.outcome) == ("Ada", "turn_detected") and cut.played_ms > 7000


async def test_a_gap_in_the_callers_audio_does_not_uncover_the_echo(line):
    room = Room(80)
    for _ in range(3):
        await play(line, room, [SILENCE] * 135)
        for _ in range(15):  # The caller's frames of these 300 ms never come.
            room.echo(SILENCE if line.frames[-1] is None else line.frames[-1])
            line.frames.append(line.next_frame())
    await play(line, room, [SILENCE] * 100)
    assert len(line.of(events.ReplyHeld)) <= 2 and not line.of(events.TurnStarted)


async def test_a_voice_over_the_echo_interrupts(line):
    await play(line, Room(160), [*[SILENCE] * 150, *clip("Hold on.").frames, *[SILENCE] * 30])
    assert line.outcomes()[0][0] == "turn_detected"


async def test_an_echo_that_begins_in_mid_call_is_learned(line, models):
    room, models.stt.text = Room(160), ""
    await play(line, room, [SILENCE] * 150, echo=0)
    await play(line, room, [SILENCE] * 700)
    assert line.outcomes() == [("completed", TEXT.strip())]
    assert len(line.of(events.ReplyHeld)) <= 2 * 3


async def test_with_headphones_a_quiet_voice_interrupts(line):
    quiet = [frame * np.float32(0.08) for frame in clip("Stop.").frames]
    await play(line, Room(80), [*[SILENCE] * 50, *quiet, *[SILENCE] * 30], echo=0)
    assert line.outcomes()[0][0] == "turn_detected"


@pytest.mark.parametrize(("echo", "voice", "turns"), [(0, 0.05, 1), (1, 0, 0)])
async def test_after_a_reply_too_short_to_learn_from_a_quiet_voice_is_heard_and_an_echo_is_not(
    line, echo, voice, turns
):
    room, quiet = Room(240), [frame * np.float32(voice) for frame in clip("Seven.").frames]
    while not line.of(events.ReplyAudible):
        await play(line, room, [SILENCE], echo)
    await play(line, room, [SILENCE] * 10, echo)
    line.controls.cancel()
    await play(line, room, [*[SILENCE] * 5, *quiet[clip("Seven.").first :], *[SILENCE] * 9], echo)
    assert len(line.of(events.TurnStarted)) == turns
