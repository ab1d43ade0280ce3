"""Each turn says why it ended when it did, and an agent can set how long that takes."""

from dataclasses import replace

import pytest

from support.conversation import VOICE
from support.tool_scripts import once
from voxline.agent import Agent, events
from voxline.agent.turn_models.protocol import TurnModel, Verdict
from voxline.agent.turns.endpointing import Endpointer, Patience
from voxline.agent.turns.interpretation import Interpretation
from voxline.agent.turns.thresholds import FAINT_SILENCE, MS
from voxline.agent.turns.turn_end import end_after
from voxline.llm import ToolCall
from voxline.stt import SttError


class Sure(TurnModel):
    def guess(self, sound, transcript):
        return Verdict(goes_on=0.05, interrupts=1)


@pytest.fixture(autouse=True)
def _sure(models):
    models.turn_model = Sure()


def ending(conversation):
    turn = conversation.call.transcript[0]
    return turn["ended_by"], turn["required_silence_ms"], turn["goes_on"]


def reasons(conversation):
    return [one.end.by for one in conversation.of(events.TurnEnded)]


async def test_the_turn_models_wait_reaches_the_answers_metrics(open_conversation):
    await (conversation := open_conversation()).ask(1500)
    conversation.controls.say("Bye.")
    await conversation.run(200)
    answer, text = (one.turn_end for one in conversation.of(events.ReplyAudible))
    assert ending(conversation) == ("turn_model", round(answer.silence / MS), 0.05) and not text


async def test_an_expectation_that_decides_is_named(open_conversation, models):
    conversation, models.stt.text = open_conversation(), "1234"
    conversation.call.expect("digits", length=4)
    await conversation.ask(1500)
    assert reasons(conversation) == ["expect"]


async def test_an_agents_silence_holds_the_turn_open_and_is_named(open_conversation):
    await (conversation := open_conversation(Agent(silence_ms=2000))).ask(1980)
    assert not reasons(conversation)
    await conversation.run(60)
    assert ending(conversation) == ("silence_ms", 2000, 0.05)


@pytest.mark.parametrize(("text", "by"), [("", "no_words"), (SttError("No."), "failed_transcript")])
async def test_a_turn_without_words_has_no_probability(open_conversation, models, text, by):
    models.stt.text = text
    await (conversation := open_conversation()).ask(600)
    [ended] = conversation.of(events.TurnEnded)
    assert (ended.end.by, ended.end.silence, ended.end.goes_on) == (by, 500 * MS, None)


@pytest.mark.parametrize(("after_ms", "goes_on"), [(1200, 0.05), (4000, None)])
async def test_a_late_transcript_is_named(open_conversation, models, after_ms, goes_on):
    models.stt.may_answer.clear()
    await (conversation := open_conversation()).ask(after_ms)
    models.stt.may_answer.set()
    await conversation.run(100)
    assert ending(conversation)[::2] == ("late_transcript", goes_on)


async def test_the_length_limit_and_a_commit_need_no_silence(open_conversation, monkeypatch):
    monkeypatch.setattr("voxline.agent.turns.thresholds.MAX_TURN", 1000 * MS)
    await (conversation := open_conversation()).run(1400, VOICE)
    conversation.controls.commit_input(is_complete=True)
    await conversation.run(100)
    assert reasons(conversation) == ["length_limit", "commit"]
    assert ending(conversation) == ("length_limit", 0, None)


@pytest.mark.parametrize(
    "wrong",
    [
        {"eagerness": "slow"},
        {"eagerness": None},
        {"silence_ms": 0.8},
        {"silence_ms": True},
        {"silence_ms": "800"},
        {"silence_ms": -1},
        {"silence_ms": 10_001},
    ],
)
def test_a_wrong_patience_is_refused_by_name(wrong):
    with pytest.raises((TypeError, ValueError), match=f"^{next(iter(wrong))} "):
        Agent(**wrong)


@pytest.mark.parametrize(
    ("successor", "clients_ms", "expected"),
    [
        (Agent(eagerness="high"), 700, Patience("high")),
        (Agent(), None, Patience()),
        (Agent(), 700, Patience("auto", 700)),
    ],
)
async def test_patience_follows_a_hand_off(
    open_conversation, models, successor, clients_ms, expected
):
    async def transfer():
        return successor

    models.llm.script = once(ToolCall("1", "transfer"))
    conversation = open_conversation(Agent(tools=[transfer], eagerness="low"))
    assert conversation.machine.endpointer.patience == Patience("low")
    conversation.configure(replace(conversation.config, patience=Patience("low", clients_ms)))
    conversation.controls.answer()
    await conversation.run(300)
    assert conversation.of(events.HandedOff)
    assert conversation.machine.endpointer.patience == expected


def silence_after(endpointer, **result):
    return end_after(Interpretation("A latte.", **result), 0, endpointer).silence


def test_a_faint_turn_waits_for_a_television_to_show_itself():
    usual, faint = (silence_after(Endpointer(), goes_on=-4, is_faint=one) for one in (False, True))
    assert usual < faint == FAINT_SILENCE


def test_a_background_shortens_the_turn_models_wait_and_not_the_agents():
    (noisy := Endpointer()).note_pause(1500 * MS)
    noisy.note_background(True)
    assert silence_after(noisy) < silence_after(Endpointer())
    assert silence_after(noisy, is_expected=True) == silence_after(Endpointer())
