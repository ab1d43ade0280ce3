"""Whole conversations on the echo paths of real devices, on a virtual clock."""

import numpy as np
import pytest
import soxr
from room import Room

from support.conversation import SteppedConversation
from support.fakes import speak_with
from support.speech import clip, people, recordings, spoken, steady_voice, words
from voxline.agent import events
from voxline.agent.turn_models.learned import LearnedTurnModel
from voxline.media.audio import HEAR_RATE, SEND_FRAME, SEND_RATE
from voxline.media.pcm import frames_for_hearing
from voxline.media.vad import SileroModel
from voxline.probe.measure import Clip
from voxline.stt.engines.parakeet import recogniser

pytestmark = pytest.mark.models

TEXT = "The lighthouse stood at the end of a long pier, and its keeper never missed a night. " * 2
SILENCE = np.zeros(SEND_FRAME, np.float32)
WHOLE = [("completed", TEXT.strip())]


def room(device, delay_ms, clips=False):
    return Room(recordings(f"../rooms/echo/device{device}_*.wav")[0], delay_ms, clips)


class Line(SteppedConversation):
    def __init__(self, models):
        super().__init__(models)
        self._microphones = {}

    @property
    def last(self):
        return self.frames[-1] if self.frames else None

    def microphone(self, pcm, name=None):
        [frame] = self._microphones.setdefault(name, frames_for_hearing(SEND_RATE)).write(pcm)
        return frame

    async def play(self, room, frames, echo=1.0):
        for own in frames:
            await self.run(20, self.microphone(room.echo(self.last) * np.float32(echo) + own))

    @property
    def heard(self):
        return [word for event in self.of(events.Transcribed) for word in words(event.text)]

    @property
    def pauses(self):
        return len(self.of(events.ReplyHeld)) // 2


@pytest.fixture
async def line(models):
    models.vad = SileroModel()
    speak_with(models, steady_voice("en_US-ljspeech-medium"))
    yield (line := Line(models))
    await line.close()


@pytest.fixture
async def hearing_line(models, monkeypatch):
    """The same, with the real recogniser and turn model. Each frame waits for them."""
    monkeypatch.setattr(recogniser.Utterance, "is_upload", False)
    stt = recogniser.load("parakeet", "en", models.stt_scheduler)
    stt.soon = stt.spare_time.run = stt.at_once
    models.vad, models.stt, models.turn_model = SileroModel(), stt, LearnedTurnModel()
    speak_with(models, steady_voice("en_US-ljspeech-medium"))
    yield (line := Line(models))
    await line.close()


@pytest.mark.parametrize(
    ("device", "delay_ms", "clips"), [(1, 100, False), (3, 300, True), (7, 600, True)]
)
async def test_a_first_reply_neither_yields_to_nor_answers_its_echo(line, device, delay_ms, clips):
    line.controls.say(TEXT)
    await line.play(room(device, delay_ms, clips), [SILENCE] * 700)
    assert line.outcomes() == WHOLE and not line.pauses and not line.of(events.TurnStarted)


async def test_a_chance_match_gives_way_to_the_echo_of_a_room_that_rings(line):
    line.controls.say("You have checking and savings and a card that was opened early last winter.")
    await line.play(room(3, 200), [SILENCE] * 150)
    assert not line.of(events.TurnStarted)


async def test_the_echo_of_a_reply_that_has_ended_is_no_turn(line):
    line.controls.say("Hello.")
    await line.play(room(5, 600), [SILENCE] * 120)
    assert line.outcomes() == [("completed", "Hello.")] and not line.of(events.TurnStarted)


@pytest.mark.parametrize("jump_ms", [-160, 20, 240])
async def test_a_delay_that_jumps_is_followed_whatever_its_echo_seems_to_say(line, jump_ms):
    line.controls.say(TEXT)
    await line.play(device := room(5, 300), [SILENCE] * 170)
    device.delay_ms += jump_ms
    await line.play(device, [SILENCE] * 530)
    assert line.outcomes() == WHOLE and line.pauses <= 1 and not line.of(events.TurnStarted)


async def test_an_echo_that_begins_in_mid_call_is_no_turn(line):
    line.controls.say(TEXT)
    await line.play(device := room(1, 160), [SILENCE] * 150, echo=0)
    await line.play(device, [SILENCE] * 550)
    assert line.outcomes() == WHOLE and line.pauses <= 1 and not line.of(events.TurnStarted)


async def test_a_gap_in_the_callers_audio_does_not_uncover_the_echo(line):
    line.controls.say(TEXT)
    device = room(7, 100)
    for _ in range(3):
        await line.play(device, [SILENCE] * 135)
        await line.play(device, [SILENCE] * 15, echo=0)  # Silence is filled in for lost packets.
    await line.play(device, [SILENCE] * 100)
    assert not line.of(events.TurnStarted)


@pytest.mark.parametrize("echoing", [["Bob"], ["Ada", "Bob"]])
async def test_each_speaker_in_an_sfus_room_has_an_echo_of_their_own(line, echoing):
    line.controls.say(TEXT)
    rooms = {"Ada": room(1, 80), "Bob": room(5, 300)}
    for own in [*[SILENCE] * 400, *clip("Hold on.").frames, *[SILENCE] * 40]:
        heard = {name: one.echo(line.last) * (name in echoing) for name, one in rooms.items()}
        heard["Ada"] = heard["Ada"] + own
        await line.run(20, {name: line.microphone(pcm, name) for name, pcm in heard.items()})
    [turn], cut = line.of(events.TurnStarted), line.of(events.ReplyEnded)[0]
    assert (turn.speaker, cut.outcome) == ("Ada", "turn_detected") and cut.played_ms > 7000


async def test_an_order_over_a_loud_echo_has_its_words_and_none_of_the_agents(hearing_line):
    line, (labels, pcm) = hearing_line, people("coffee")[0]
    line.controls.say(TEXT)
    order = Clip.of(soxr.resample(pcm, HEAR_RATE, SEND_RATE)).frames
    await line.play(room(7, 300, clips=True), [*[SILENCE] * 100, *order, *[SILENCE] * 100])
    assert line.outcomes()[0][0] == "turn_detected"
    assert set(words(" ".join(labels.phrases))) & set(line.heard)
    assert not {"lighthouse", "stood", "long", "pier", "keeper"} & set(line.heard)


async def test_a_caller_who_repeats_the_agents_last_word_over_it_is_heard(hearing_line):
    line, device = hearing_line, room(7, 200)
    line.controls.say("You have checking and savings and a card that was opened early last winter.")
    while "savings" not in line.speaker.last_words() and not line.outcomes():
        await line.play(device, [SILENCE])
    await line.play(device, [*[SILENCE] * 20, *clip("Savings.").frames, *[SILENCE] * 100])
    assert line.heard == ["savings"]


@pytest.mark.parametrize("after_frames", [5, 20, 60])
@pytest.mark.parametrize("gain", [0.08, 1])
async def test_with_headphones_a_word_interrupts_a_first_reply_however_early_and_soft(
    line, after_frames, gain
):
    line.controls.say(TEXT)
    word = Clip.of(spoken("Stop.") * np.float32(gain)).frames
    await line.play(room(1, 80), [*[SILENCE] * after_frames, *word, *[SILENCE] * 30], echo=0)
    assert line.outcomes()[0][0] == "turn_detected"


@pytest.mark.parametrize(("word", "goes_on"), [("Right.", True), ("No.", False), ("Umm.", False)])
async def test_with_headphones_a_reply_goes_on_under_a_plain_backchannel_only(
    hearing_line, word, goes_on
):
    line, sound = hearing_line, clip(word)
    line.controls.say(TEXT)
    frames = [*[SILENCE] * 60, *sound.frames[: sound.first + 15]]
    await line.play(room(1, 80), frames, echo=0)
    assert [held.paused for held in line.of(events.ReplyHeld)] == [True, *[False] * goes_on]
