"""The turn machine on a virtual clock."""

import pytest

from voxline.agent.turns.decisions import (
    Abandon,
    Accept,
    Apologize,
    Cancel,
    CloseTurn,
    Discard,
    Hold,
    OpenTurn,
    Prepare,
    StartAnswer,
    StartSpeech,
    Transcribe,
    Withdraw,
)
from voxline.agent.turns.interpretation import Interpretation
from voxline.agent.turns.machine import TurnMachine
from voxline.agent.turns.thresholds import MS
from voxline.agent.turns.turn_end import TurnEnd

ANSWER, SPEECH, CUT = StartAnswer(), StartSpeech("text"), Cancel("turn_detected")
QUESTION = Interpretation("why?", interrupts=True, goes_on=-5)
YEAH = Interpretation("yeah", interrupts=False, goes_on=-5)


def voice(machine, ms, probability=0.9):
    return [decision for _ in range(ms // 20) for decision in machine.hear(probability)]


def silence(machine, ms):
    return voice(machine, ms, 0.0)


def kinds(decisions):
    return [type(decision) for decision in decisions]


def replying(**options):
    machine = TurnMachine(**options)
    assert machine.request_answer() == [ANSWER]
    return machine


def test_a_question_is_transcribed_and_answered_ahead_and_released_when_the_turn_ends():
    machine = TurnMachine()
    silence(machine, 1000)
    assert voice(machine, 1000) == [OpenTurn(1, 700 * MS)]
    assert silence(machine, 100) == [Transcribe(1, 700 * MS, 2100 * MS, 1000 * MS, False)]
    assert machine.transcribed(1, QUESTION) + silence(machine, 140) == [Prepare("why?")]
    end = TurnEnd("turn_model", 260 * MS, pytest.approx(0.007, abs=0.001))
    assert silence(machine, 20) == [CloseTurn(1, 2000 * MS, end), Accept(1, "why?"), ANSWER]


@pytest.mark.parametrize(("goes_on", "ms"), [(-5, 260), (-2, 720), (0, 1760), (9, 3500)])
def test_the_wait_follows_the_meaning(goes_on, ms):
    machine = TurnMachine()
    voice(machine, 500), silence(machine, 100)
    ahead = machine.transcribed(1, Interpretation("words", goes_on=goes_on))
    assert bool(ahead) == (goes_on < 9)
    assert silence(machine, ms - 120) == [] and silence(machine, 20)[-1] == ANSWER


def test_a_reply_goes_on_under_a_backchannel_and_yields_again_if_more_follows():
    machine = replying()
    assert voice(machine, 180) == [Hold(True)] and not machine.follow().glimpses
    assert voice(machine, 20) == [] and machine.follow().glimpses
    assert machine.glimpsed_backchannel(1) + voice(machine, 400) == [Hold(False)]
    assert voice(machine, 20) == [Hold(True)] and machine.glimpsed_backchannel(1) == []


@pytest.mark.parametrize(("draft", "is_cut"), [(YEAH, False), (QUESTION, True)])
def test_the_draft_decides_whatever_the_glimpse_showed(draft, is_cut):
    machine = replying()
    voice(machine, 260), machine.glimpsed_backchannel(1), voice(machine, 200), silence(machine, 40)
    assert (CUT in machine.transcribed(1, draft) + silence(machine, 200)) == is_cut


def test_an_answer_that_a_garbled_word_has_cut_off_is_not_given_again():
    machine = replying()
    voice(machine, 300), silence(machine, 40)
    garbled = Interpretation("", interrupts=True, is_garbled=True)
    decisions = machine.transcribed(1, garbled) + silence(machine, 2000)
    assert CUT in decisions and ANSWER not in decisions and not machine.busy


def test_the_first_words_of_an_answer_are_not_glimpsed():
    machine = replying()
    machine.answer_is_new = True
    assert voice(machine, 200) == [Hold(True)] and not machine.follow().glimpses


def test_speech_that_goes_on_stays_one_turn_and_its_draft_is_dropped():
    machine = TurnMachine()
    voice(machine, 500), silence(machine, 600), machine.transcribed(1, Interpretation("I would"))
    assert voice(machine, 500) == [Discard(1)]
    assert silence(machine, 100) == [Transcribe(1, 0, 1700 * MS, 1000 * MS, False)]


def test_a_stable_partial_begins_an_answer_only_in_a_pause_and_ends_no_turn():
    machine = TurnMachine()
    voice(machine, 500)
    assert machine.partly_transcribed(1, QUESTION) == []
    silence(machine, 40)
    assert machine.partly_transcribed(1, QUESTION) == [Prepare("why?")]
    assert voice(machine, 100) == [Withdraw()]
    silence(machine, 40), machine.partly_transcribed(1, QUESTION)
    assert kinds(silence(machine, 1000)) == [Transcribe]


def test_the_first_voiced_frame_pauses_and_a_blip_resumes():
    machine = replying()
    assert voice(machine, 20) == [Hold(True)]
    assert voice(machine, 60) + silence(machine, 180) == []
    assert silence(machine, 20) == [Hold(False)]


def test_a_backchannel_resumes_and_is_never_a_turn():
    machine = replying()
    assert kinds(voice(machine, 500) + silence(machine, 100)) == [Hold, Transcribe]
    assert machine.transcribed(1, YEAH) == []
    assert silence(machine, 20) == [Discard(1), Hold(False)] and silence(machine, 2000) == []


def test_a_word_that_interrupts_cancels_the_reply_and_the_queue_and_is_the_next_turn():
    machine = replying()
    machine.queue_speech("text"), voice(machine, 200), silence(machine, 100)
    assert machine.transcribed(1, QUESTION) == [
        OpenTurn(1, 0, cuts_reply=True),
        Cancel("turn_detected", dropped=("text",)),
        Prepare("why?"),
    ]
    assert silence(machine, 160)[1:] == [Accept(1, "why?"), ANSWER]


def test_length_decides_for_a_long_sound_or_one_with_no_recogniser():
    assert voice(replying(), 1000)[-1] == CUT
    assert voice(replying(transcribes=False), 160)[-1] == CUT


@pytest.mark.parametrize(("result", "cancels"), [(YEAH, False), (QUESTION, True)])
def test_a_reply_goes_on_without_a_late_transcript_which_can_still_cancel_it(result, cancels):
    machine = replying()
    for _ in range(4):  # Together these are more voice than any one backchannel has.
        decisions = voice(machine, 400) + silence(machine, 1600)
        assert decisions[-1] == Hold(False) and CUT not in decisions
    assert (CUT in machine.transcribed(1, result)) == cancels


def test_the_callers_own_pauses_lengthen_the_wait_but_the_time_before_an_answer_does_not():
    machine = TurnMachine()
    usual = machine.endpointer.wait(0)
    voice(machine, 500), silence(machine, 100), machine.transcribed(1, QUESTION)
    silence(machine, 500), machine.reply_played(), silence(machine, 500), voice(machine, 1100)
    assert machine.endpointer.wait(0) == usual
    silence(machine, 1000), voice(machine, 100)
    assert machine.endpointer.wait(0) == usual + 400 * MS


def test_a_doubtful_end_is_heard_again_and_both_looks_count():
    machine = TurnMachine()
    voice(machine, 500), silence(machine, 100)
    machine.transcribed(1, Interpretation("words", goes_on=1))
    looks = [(silence(machine, 20), machine.follow().looks_again)[1] for _ in range(20)]
    assert looks == [at == 320 for at in range(120, 520, 20)]
    assert machine.partly_transcribed(1, Interpretation("Words.", goes_on=-5)) == []
    assert silence(machine, 200) == [] and silence(machine, 20)[-2:] == [Accept(1, "words"), ANSWER]


def test_a_second_look_overrules_neither_the_agent_nor_other_words():
    again = Interpretation("415", goes_on=-5)
    for first in (Interpretation("415", goes_on=5, is_expected=True), Interpretation("41")):
        assert first.with_second_look(again) == first


def test_an_echo_of_an_answers_first_words_does_not_carry_the_turn_on():
    assert Interpretation("The", goes_on=5).continues
    assert not Interpretation("The", goes_on=5, is_callers=False).continues


def test_an_end_that_is_near_is_not_heard_again():
    machine = TurnMachine()
    voice(machine, 500), silence(machine, 100)
    machine.transcribed(1, Interpretation("words", goes_on=-2.2))
    silence(machine, 220)
    assert machine.has_floor and not machine.follow().looks_again


def test_yeah_is_a_turn_while_listening_and_over_a_replys_last_word():
    assert kinds(voice(TurnMachine(), 100)) == [OpenTurn]
    machine = replying()
    machine.reply_played(ending=True)
    assert voice(machine, 100) == [OpenTurn(1, 0)]


def test_a_long_cough_does_not_lose_the_answer():
    machine = replying()
    assert CUT in voice(machine, 1200) + silence(machine, 500)
    assert machine.transcribed(1, Interpretation(""))[-1] == ANSWER


def test_a_cancel_during_transcription_stops_the_answer():
    machine = TurnMachine()
    voice(machine, 300), silence(machine, 1600)
    assert machine.busy and machine.cancel()
    assert machine.transcribed(1, QUESTION) == [Accept(1, "why?")]


def test_speech_queued_while_the_caller_talks_follows_their_answer():
    machine = TurnMachine()
    voice(machine, 300)
    assert machine.queue_speech("text") == []
    assert kinds(silence(machine, 1600)) == [Transcribe, CloseTurn]
    assert machine.transcribed(1, QUESTION)[-1] == ANSWER
    assert machine.reply_finished() == [SPEECH]


def test_speech_queued_during_a_turn_with_no_words_is_not_kept_waiting():
    machine = TurnMachine()
    voice(machine, 300), machine.queue_speech("text"), silence(machine, 1600)
    assert machine.transcribed(1, Interpretation(""))[-1] == SPEECH


def test_two_turns_get_one_answer_in_the_order_spoken():
    machine = TurnMachine()
    for _ in range(2):
        voice(machine, 300), silence(machine, 1600)
    assert machine.transcribed(2, Interpretation("b")) == []
    assert machine.transcribed(1, Interpretation("a")) == [Accept(1, "a"), Accept(2, "b"), ANSWER]


def test_an_endless_speech_is_cut_with_nothing_lost_and_keeps_the_floor():
    machine = TurnMachine()
    decisions = voice(machine, 200) + machine.queue_speech("text") + voice(machine, 129_800)
    decisions += silence(machine, 100)
    spans = [(d.start // MS, d.end // MS) for d in decisions if isinstance(d, Transcribe)]
    assert spans == [(0, 120_000), (120_000, 130_100)] and SPEECH not in decisions


def test_a_transcript_or_a_reply_that_never_comes_is_given_up():
    machine = TurnMachine()
    voice(machine, 300), silence(machine, 1600)
    assert silence(machine, 30_000) == [Accept(1, None), Apologize()]
    assert silence(replying(), 45_000) == [Abandon()]


def test_an_uninterruptible_text_outlives_the_reply_that_it_waited_behind():
    machine = replying()
    (
        machine.queue_speech("first"),
        machine.queue_speech("text", interruptible=False),
        voice(machine, 1000),
    )
    assert silence(machine, 1600)[-1] == SPEECH and machine.reply_finished() == []


def test_no_reply_starts_while_the_talk_button_is_down():
    machine = TurnMachine()
    machine.set_push_to_talk(True), machine.press()
    assert machine.request_answer() + voice(machine, 5000) == []
    assert silence(machine, 1600) == [ANSWER]


def test_under_push_to_talk_only_the_button_makes_a_turn():
    machine = replying()
    machine.set_push_to_talk(True)
    assert voice(machine, 2000) + machine.press() + machine.reply_finished() == []
    assert voice(machine, 300) + silence(machine, 3000) + voice(machine, 300) == []
    machine.release()
    assert machine.request_answer() == []
    opened, request, _ = silence(machine, 100)
    assert request == Transcribe(opened.turn, 1680 * MS, 5700 * MS, 600 * MS, False)
    assert machine.transcribed(opened.turn, YEAH) == [Accept(opened.turn, "yeah"), ANSWER]


def test_a_late_transcript_of_a_short_sound_holds_up_no_queued_text():
    machine = replying()
    machine.queue_speech("text"), voice(machine, 300), silence(machine, 1600)
    assert machine.reply_finished() == [SPEECH]
