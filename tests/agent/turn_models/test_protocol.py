"""A turn model of any kind decides when a turn ends and what interrupts."""

from dataclasses import replace

import pytest

from voxline.agent import events
from voxline.agent.turn_models.learned import LearnedTurnModel
from voxline.agent.turn_models.protocol import Sound, TurnModel, Verdict
from voxline.stt.engines.whisper.capabilities import WHISPER
from voxline.stt.protocol import SttCapabilities, Transcript


class Fixed(TurnModel):
    def __init__(self, goes_on, interrupts=1.0):
        self.verdict = Verdict(goes_on, interrupts)

    def guess(self, sound, transcript):
        return self.verdict


@pytest.mark.parametrize(
    ("goes_on", "has_ended"), [(0, True), (0.02, True), (0.9, False), (1, False)]
)
async def test_no_word_rule_overrules_it(models, open_conversation, goes_on, has_ended):
    models.turn_model, models.stt.text = Fixed(goes_on), "And" if has_ended else "Why?"
    await (conversation := open_conversation()).ask(400)
    assert bool(conversation.of(events.TurnEnded)) == has_ended


@pytest.mark.parametrize(("interrupts", "outcome"), [(0.1, "completed"), (0.9, "turn_detected")])
async def test_it_says_what_interrupts(models, open_conversation, interrupts, outcome):
    models.turn_model, models.stt.text = Fixed(0.5, interrupts), "Stop."
    (conversation := open_conversation()).controls.say("word " * 5)
    await conversation.run(200)
    await conversation.ask(2000)
    assert conversation.outcomes()[0][0] == outcome


async def test_what_the_agent_expects_goes_before_it(models, open_conversation):
    models.turn_model, models.stt.text = Fixed(goes_on=0), "Four one."
    (conversation := open_conversation()).call.expect("digits", length=4)
    await conversation.ask(1500)
    assert not conversation.of(events.TurnEnded)


def test_the_default_model_goes_by_what_the_recogniser_states():
    def verdicts(transcript):
        sound = Sound(voice_s=0.4, recogniser=WHISPER)
        sounds = sound, replace(sound, recogniser=SttCapabilities())
        return [LearnedTurnModel().guess(one, transcript) for one in sounds]

    whisper, other = verdicts(Transcript("I need a taxi", confidence=-1.2))
    assert whisper.goes_on > other.goes_on
    assert (whisper.interrupts, other.interrupts) == (0, 1)
