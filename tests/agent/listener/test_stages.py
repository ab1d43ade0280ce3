"""Each stage by itself on arrays, and a row of them."""

from unittest.mock import Mock

import pytest

from support.conversation import QUIET, VOICE
from voxline.agent import events
from voxline.agent.listener.microphone import Microphone, usual_stages
from voxline.agent.listener.stages.echo import EchoVoiceStage
from voxline.agent.listener.stages.stage import HeardFrame, Stage
from voxline.agent.listener.stages.voice import VoiceStage
from voxline.media.vad import Batcher


def through(stage, pcm, **known):
    frame = HeardFrame(pcm, **known)
    stage.begin(frame)
    stage.process(frame)
    return frame


async def test_the_voice_stage_scores_each_frame(models):
    stage = VoiceStage(models.vad)
    assert [through(stage, pcm).voice for pcm in (QUIET, VOICE, QUIET)] == [0, 1, 0]


@pytest.mark.parametrize(("reach_frames", "frames"), [(2, 40), (99, 6), (99, 40)])
def test_a_voice_that_was_held_back_and_is_no_echo_keeps_its_length(reach_frames, frames):
    canceller = Mock(caller_speaks=None, only_echo_frames=0, is_unsure=True, look=lambda: 0.25)
    canceller.is_caller_plain = canceller.is_settling = False
    stage, voiced = EchoVoiceStage(canceller), 0
    for at in range(100):
        canceller.is_in_reach = at < reach_frames
        voiced += through(stage, VOICE, voice=at < frames).is_voiced
    assert voiced >= min(frames - 1, 20)


class Noting(Stage):
    def __init__(self, name, steps, waits=False):
        self.name, self.steps, self.waits = name, steps, waits

    def begin(self, frame):
        self.steps.append(self.name.upper())
        return self.waits

    def process(self, frame):
        self.steps.append(self.name)


@pytest.mark.parametrize(("waiting", "begun"), [("", "AaBbCc"), ("b", "AaB"), ("ac", "A")])
def test_each_stage_runs_once_and_in_order_whichever_waits(waiting, begun):
    steps, frame = [], HeardFrame(VOICE)
    microphone = Microphone([Noting(name, steps, name in waiting) for name in "abc"])
    assert microphone.begin(frame) == bool(waiting) and "".join(steps) == begun
    microphone.finish(frame)
    assert "".join(steps) == "AaBbCc"


class Mute(Stage):
    def process(self, frame):
        frame.pcm = QUIET


@pytest.mark.parametrize("frame", [VOICE, {"Ada": VOICE}], ids=["call", "room"])
async def test_a_new_stage_runs_in_calls_and_rooms_alike(open_conversation, monkeypatch, frame):
    monkeypatch.setattr(
        "voxline.agent.listener.listener.usual_stages", lambda vad: [Mute(), *usual_stages(vad)]
    )
    await (conversation := open_conversation()).run(600, frame)
    assert not conversation.of(events.TurnStarted)


async def test_batched_frames_are_scored_together_with_no_outgoing_tick(
    open_conversation, models, monkeypatch
):
    monkeypatch.setattr(Batcher, "is_busy", True)
    score, sizes = models.vad.score, []
    models.vad.score = lambda streams, windows: (
        sizes.append(len(streams)),
        score(streams, windows),
    )
    calls = [open_conversation() for _ in range(3)]
    for _ in range(5):  # The last one makes a word.
        for call in calls:
            call.hear(VOICE)
        await models.turn_scheduler.run(int, 0)
    assert sizes[-4:] == [3] * 4 and all(call.of(events.TurnStarted) for call in calls)
