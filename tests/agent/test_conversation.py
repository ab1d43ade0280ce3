"""A conversation stepped frame by frame, on fake models."""

import asyncio
import weakref
from dataclasses import replace

import numpy as np
import pytest

from support.conversation import QUIET, VOICE
from support.fakes import skip_time
from voxline.agent import Agent, events
from voxline.agent.config import MAX_QUEUED_REPLIES, MAX_TEXT_CHARS
from voxline.agent.speaker import speaker
from voxline.agent.speaker.speculation import MAX_DISCARDED
from voxline.agent.turn_models.smart_turn import WithSmartTurn
from voxline.agent.turns import thresholds


@pytest.fixture
async def conversation(open_conversation):
    return open_conversation()


async def test_a_question_gets_a_spoken_answer(conversation, models):
    await conversation.run(1000)
    await conversation.ask(1500)
    assert conversation.outcomes() == [("completed", "An answer.")]
    assert [word.text for word in conversation.of(events.WordPlayed)] == ["An", "answer."]
    assert models.llm.prompts[0][1:] == [{"role": "user", "content": "Why?"}]
    assert models.stt.seconds == [pytest.approx(0.3 + 0.4 + 0.1)]
    assert conversation.of(events.ReplyAudible)[0].stages_ms["endpoint"] == pytest.approx(
        260, abs=19
    )


async def test_many_calls_are_scored_together_and_yield_in_the_same_frame(
    open_conversation, models, monkeypatch
):
    conversations, sizes, score = [open_conversation() for _ in range(5)], [], models.vad.score
    for conversation in conversations:
        conversation.controls.say("low " * 50)
        await conversation.run(300, VOICE / 100)
    monkeypatch.setattr(type(models.vad), "is_busy", True)
    monkeypatch.setattr(
        models.vad, "score", lambda *args: (sizes.append(len(args[0])), score(*args))
    )
    for conversation in conversations:
        conversation.hear(VOICE)
    assert not sizes
    fading = [conversation.next_frame() for conversation in conversations]
    assert sizes == [5] and not any(frame[240:].any() for frame in fading)


async def test_barge_in_ends_the_llm_the_synthesis_and_the_queue(conversation, models):
    models.llm.script = ["low " * 50 + "low. ", None]
    conversation.controls.answer()
    conversation.controls.say("low low")
    await conversation.run(500)
    assert conversation.pitches() == {300}
    models.llm.script, voice = ["high high."], conversation.config.response.speech.runner.voice
    await conversation.run(1020, VOICE)
    assert conversation.pitches() == set() and models.llm.open == 0
    windows = voice.windows
    assert windows <= (0.5 + 4) / 0.2  # What was played, and the look-ahead.
    await conversation.run(1500)
    assert conversation.pitches() == {1500} and voice.windows == windows + 2
    assert conversation.outcomes() == [
        ("turn_detected", "low low low"),
        ("completed", "high high."),
    ]
    assert models.llm.prompts[1][2] == {"role": "assistant", "content": "low low low"}


@pytest.mark.parametrize(
    ("script", "outcome"),
    [(["low " * 5], "completed"), (["low " * 50 + "low. ", None], "turn_detected")],
)
async def test_a_reply_that_has_ended_is_freed_at_once(
    conversation, models, no_collector, script, outcome
):
    models.llm.script = script
    await conversation.ask(700)
    reply, models.llm.script = weakref.ref(conversation.speaker.reply), ["high."]
    await conversation.run(1020, VOICE if outcome == "turn_detected" else QUIET)
    await conversation.ask(1500)
    assert conversation.outcomes()[0][0] == outcome and reply() is None


@pytest.mark.parametrize("ms", [60, 400])
async def test_a_blip_or_a_backchannel_pauses_and_the_broken_word_is_said_again(
    conversation, models, ms
):
    models.stt.text = "Uh-huh."
    conversation.controls.say("one two three four")
    await conversation.run(300)
    await conversation.run(ms, VOICE)
    await conversation.run(1500)
    assert conversation.of(events.ReplyHeld) == [events.ReplyHeld(True), events.ReplyHeld(False)]
    assert conversation.of(events.ReplyEnded) == [
        events.ReplyEnded("completed", "one two three four", 800)
    ]
    assert not conversation.of(events.TurnStarted) and not conversation.of(events.Transcribed)
    assert [word.text for word in conversation.of(events.WordPlayed)] == [
        "one",
        "two",
        "three",
        "four",
    ]
    sounding = [frame for frame in conversation.frames if frame is not None and frame.std() > 0.15]
    assert 40 + 2 <= len(sounding) <= 40 + 5


async def test_ducking_lowers_the_voice_and_keeps_going(open_conversation, models):
    conversation, models.stt.text = open_conversation(barge_in="duck"), "Okay."
    conversation.controls.say("word " * 20)
    await conversation.run(700)
    await conversation.run(400, VOICE)
    ducked = conversation.frames[-1].std()
    await conversation.run(400)
    assert ducked == pytest.approx(0.2 * conversation.frames[-1].std(), rel=0.05)
    assert all(frame is not None for frame in conversation.frames[10:])
    models.stt.text = "Stop."
    await conversation.ask(200)
    assert conversation.outcomes()[0][0] == "turn_detected"


async def test_the_same_yeah_is_an_answer_while_listening_or_over_the_last_word(
    conversation, models
):
    models.stt.text = "Yeah."
    await conversation.ask(1500)
    conversation.controls.say("Shall I book it?")
    await conversation.run(700)
    await conversation.ask(1500)
    assert len(models.llm.prompts) == 2 and len(conversation.of(events.Transcribed)) == 2


@pytest.mark.parametrize(("sound", "ms"), [("Okay.", 300), ("(coughs)", 300), ("", 1200)])
async def test_a_sound_between_question_and_answer_never_loses_the_answer(
    conversation, models, sound, ms
):
    models.llm.script = ["A rather longer answer."]
    await conversation.run(400, VOICE)
    await conversation.run(260)
    models.stt.text = sound
    await conversation.run(ms, VOICE)
    await conversation.run(2000)
    assert conversation.outcomes()[-1] == ("completed", "A rather longer answer.")
    assert models.llm.prompts[-1][-1] == {"role": "user", "content": "Why?"}


async def test_an_answer_is_made_ahead_and_one_that_is_thrown_away_leaves_no_trace(
    conversation, models
):
    models.stt.text, models.llm.script = "I need a table.", ["low low."]
    await conversation.ask(600)
    assert (
        conversation.config.response.speech.runner.voice.chunks == ["low low."]
        and conversation.pitches() == set()
    )
    kinds = [type(event) for event in conversation.events]
    assert kinds == [events.TurnStarted, events.PartlyTranscribed]
    models.stt.text, models.llm.script = "I need a table for two.", ["high."]
    await conversation.ask(2000)
    assert conversation.pitches() == {1500} and len(models.llm.prompts) == 2
    assert [m["content"] for m in conversation.history.messages()] == [
        models.stt.text,
        "high.",
    ]
    assert models.llm.prepared[1:] == conversation.history.messages()


async def test_an_answer_made_ahead_is_not_used_once_the_conversation_has_changed(
    conversation, models
):
    models.stt.text, models.llm.script = "I need a table.", ["low."]
    await conversation.ask(500)
    response = replace(conversation.config.response, instructions="Be brief.")
    conversation.configure(replace(conversation.config, response=response))
    models.llm.script = ["high."]
    await conversation.run(1500)
    assert conversation.pitches() == {1500}


@pytest.mark.parametrize(
    ("tail", "final", "transcripts", "requests"),
    [(0, "Why is it?", 1, 1), (0.04, "Why is it?", 2, 1), (0.04, "Why is Italy?", 2, 2)],
)
async def test_a_stable_partial_begins_the_answer_and_is_final_if_silence_follows(
    conversation, models, tail, final, transcripts, requests
):
    models.stt.text, models.stt.starts_early = "Why is it?", True
    await conversation.run(800, VOICE)
    assert models.llm.is_warm and not models.llm.prompts
    await conversation.run(80, VOICE * (tail / VOICE.max()))  # Too soft for the VAD.
    assert len(models.llm.prompts) == 1
    models.stt.text = final
    await conversation.run(1500)
    assert (len(models.stt.seconds), len(models.llm.prompts)) == (transcripts, requests)
    assert models.llm.prompts[-1][-1]["content"] == final
    assert conversation.outcomes() == [("completed", "An answer.")]


@pytest.mark.parametrize("pause_ms", [80, 180])
async def test_few_answers_are_discarded_however_often_the_caller_pauses(
    conversation, models, pause_ms
):
    models.stt.starts_early, models.stt.text, models.llm.script = True, "I see it.", [None]
    for _ in range(8):
        await conversation.run(600, VOICE)
        assert not models.llm.open
        await conversation.run(pause_ms)
    assert len(models.llm.prompts) == MAX_DISCARDED
    models.llm.script = ["An answer."]
    await conversation.run(2000)
    assert conversation.outcomes() == [("completed", "An answer.")]


@pytest.mark.parametrize(
    ("is_own", "speculate", "is_early"),
    [(False, None, True), (False, False, False), (True, None, False), (True, True, True)],
)
async def test_speculation_can_be_turned_off_and_an_own_agent_opts_in(
    models, open_conversation, is_own, speculate, is_early
):
    async def respond(turn):
        async for text in turn.llm():
            yield text

    models.stt.text = "I need a table."
    conversation = open_conversation(
        Agent(respond=respond if is_own else None, speculate=speculate)
    )
    await conversation.ask(500)
    assert len(models.llm.prompts) == is_early and not conversation.of(events.TurnEnded)
    await conversation.run(1500)
    assert len(models.llm.prompts) == 1 and conversation.outcomes() == [("completed", "An answer.")]


async def test_smart_turn_has_a_say_in_when_a_statement_ends(open_conversation, models):
    models.stt.text, closed = "I need a table.", []
    for sounds_done in (0.98, 0.1):
        models.turn_model = WithSmartTurn(lambda pcm, p=sounds_done: p, models.turn_scheduler)
        conversation = open_conversation()
        await conversation.ask(400)
        closed.append(bool(conversation.of(events.TurnEnded)))
        await conversation.run(2000)
    assert closed == [True, False]


async def test_a_long_turn_is_read_once_and_only_its_new_part_again(conversation, models):
    for models.stt.text, ms in [("First part and", 6000), ("the", 1000), ("the end?", 1000)]:
        await conversation.run(ms, VOICE)
        await conversation.run(300)
    await conversation.run(200)
    assert [event.text for event in conversation.of(events.Transcribed)] == [
        "First part and the end?"
    ]
    assert models.stt.seconds == pytest.approx([6.1, 1.3, 2.6])


async def test_a_cancel_fades_out(conversation):
    conversation.controls.say("one two three")
    await conversation.run(200)
    assert conversation.controls.cancel() and not conversation.controls.cancel()
    last = conversation.next_frame()
    assert last[:30].any() and not last[120:].any() and conversation.next_frame() is None


async def test_texts_are_spoken_in_order_and_appended_text_is_one_reply(conversation):
    conversation.controls.say("First.")
    conversation.controls.append("Sec")
    conversation.controls.say("Third.")
    conversation.controls.append("ond one.")
    conversation.controls.flush()
    await conversation.run(1500)
    assert [text for _, text in conversation.outcomes()] == ["First.", "Second one.", "Third."]
    assert "".join(e.delta for e in conversation.of(events.ReplyText)) == "First.Second one.Third."


async def test_the_rest_of_an_interrupted_text_is_dropped_until_its_flush(conversation, models):
    conversation.controls.append("low low low low. ")
    await conversation.run(200)
    await conversation.ask(1500)
    conversation.pitches()
    conversation.controls.append("low low. ")
    conversation.controls.flush()
    conversation.controls.append("high.")
    conversation.controls.flush()
    await conversation.run(1000)
    assert conversation.pitches() == {1500}


async def test_text_that_is_never_flushed_is_spoken_in_the_end(conversation, monkeypatch):
    monkeypatch.setattr(speaker, "APPEND_TIMEOUT_S", 0.001)
    conversation.controls.append("Left hanging")
    await skip_time(speaker.APPEND_TIMEOUT_S)
    await conversation.run(800)
    assert conversation.outcomes() == [("completed", "Left hanging")]


async def test_an_llm_that_never_stops_is_cut_off(conversation, models):
    models.llm.script = iter(lambda: "more words. ", None)
    conversation.controls.answer()
    await conversation.run(100)
    assert sum(len(event.delta) for event in conversation.of(events.ReplyText)) == MAX_TEXT_CHARS
    assert models.llm.open == 0


async def test_queued_text_is_bounded(conversation):
    with pytest.raises(events.RequestError, match="characters at most"):
        conversation.controls.say("a" * (MAX_TEXT_CHARS + 1))
    for _ in range(MAX_QUEUED_REPLIES + 1):
        conversation.controls.say("Hello.")
    with pytest.raises(events.RequestError, match="already waiting"):
        conversation.controls.say("Hello.")


async def test_without_an_agent_it_still_yields(models, open_conversation):
    models.stt = models.llm = None
    conversation = open_conversation()
    conversation.controls.say("one two three four")
    await conversation.run(100)
    await conversation.ask(1000)
    assert conversation.outcomes() == [("turn_detected", "one")] and not conversation.of(
        events.Transcribed
    )
    assert not np.any([frame is not None for frame in conversation.frames[8:]])


async def test_a_client_with_its_own_player_has_time_to_say_where_the_cut_fell(
    open_conversation, models
):
    conversation, release = open_conversation(), asyncio.Event()
    conversation.leave_playout_to_client(len)
    transcribe = models.stt.transcribe

    async def slowly(*arguments, **options):
        await release.wait()
        return await transcribe(*arguments, **options)

    models.stt.transcribe = slowly
    conversation.controls.say("low " * 50)
    await conversation.run(100)
    await conversation.ask(600)
    release.set()
    await conversation.run(100)
    assert (
        conversation.outcomes()[0][0] == "turn_detected"
        and len(conversation.of(events.ReplyStarted)) == 1
    )
    await conversation.run(100)
    assert len(conversation.of(events.ReplyStarted)) == 2


async def test_an_answer_in_text_lasts_as_long_as_it_is_being_written(
    open_conversation, monkeypatch
):
    async def slow(turn):
        for _ in range(10):
            yield "word "
            await written.wait()
            written.clear()

    monkeypatch.setattr(thresholds, "REPLY_TIMEOUT", 300 * thresholds.MS)
    conversation, written = open_conversation(slow), asyncio.Event()
    conversation.controls.answer(lambda config: replace(config, spoken=False))
    for _ in range(11):
        await conversation.run(100)
        written.set()
    assert conversation.outcomes() == [("completed", "word " * 10)]


async def test_a_clearing_before_a_request_does_not_hold_the_answer_up(open_conversation):
    conversation = open_conversation()
    conversation.leave_playout_to_client(len)
    conversation.configure(replace(conversation.config, push_to_talk=True))
    conversation.controls.clear_input()
    conversation.controls.answer()
    assert conversation.of(events.ReplyStarted)


async def test_a_long_press_of_the_talk_button_loses_nothing(open_conversation, monkeypatch):
    monkeypatch.setattr("voxline.agent.turns.thresholds.MAX_TURN", 16_000)
    conversation = open_conversation()
    conversation.configure(replace(conversation.config, push_to_talk=True))
    conversation.controls.clear_input()
    await conversation.run(2500, VOICE)
    conversation.controls.commit_input(is_complete=True)
    await conversation.run(200)
    assert sum(turn.seconds for turn in conversation.of(events.Transcribed)) >= 2.5
    assert not conversation.of(events.ReplyStarted)
