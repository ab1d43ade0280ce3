"""An answer that began too soon stops, and the caller's two parts get one answer."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from support.conversation import QUIET, VOICE
from support.tool_scripts import once, results
from voxline.agent import Agent, events
from voxline.agent.speaker.false_start import has_barely_begun
from voxline.agent.turn_models.protocol import TurnModel, Verdict
from voxline.llm import ToolCall
from voxline.stt import SttError

LONG = "One two three four five six seven eight."
BOTH = "A table? For two?"


class ByText(TurnModel):
    """Stands in for a turn model, whose verdicts on these words are not under test."""

    def guess(self, sound, transcript):
        text = transcript.text
        return Verdict(0.99 if text == "Um" else 0.05, text not in ("", "Um", "Okay."))


@pytest.fixture(autouse=True)
def _scripted(models):
    models.turn_model, models.stt.text, models.llm.script = ByText(), "A table?", [LONG]


async def hear_words(conversation, count, speaks=VOICE, quiet=QUIET):
    """Ask, and listen until so many words of the answer have begun."""
    before = len(conversation.of(events.WordPlayed))
    await conversation.run(400, speaks)
    for _ in range(200):
        if len(conversation.of(events.WordPlayed)) >= before + count:
            return
        await conversation.run(20, quiet)
    raise AssertionError("The answer did not play.")


async def go_on(conversation, text, ms=300):
    conversation.models.stt.text, conversation.models.llm.script = text, ["Done."]
    await conversation.run(ms, VOICE)
    await conversation.run(2400)


def said(conversation):
    return [message["content"] for message in conversation.call.history]


@pytest.mark.parametrize("words", [1, 3])
async def test_the_parts_become_one_turn_with_one_answer(open_conversation, models, words):
    await hear_words(conversation := open_conversation(), words)
    await go_on(conversation, "For two?")
    assert said(conversation) == [BOTH, "Done."]
    # The answer that was begun ahead is the one that is used.
    assert [prompt[1:] for prompt in models.llm.prompts[1:]] == [
        [{"role": "user", "content": BOTH}]
    ]
    assert [(one["text"], one.get("joined")) for one in conversation.call.transcript] == [
        ("A table?", False),
        (" ".join(LONG.split()[:words]), None),
        ("For two?", True),
        ("Done.", None),
    ]


async def test_respond_and_the_hooks_see_the_join_however_many_parts(open_conversation):
    async def respond(turn):
        turns.append((turn.text, [message["content"] for message in turn.history]))
        yield LONG

    async def on_event(call, event):
        joins.extend([event["joined"]] if event["type"] == "turn" else [])

    turns, joins = [], []
    conversation = open_conversation(Agent(respond=respond, on_event=on_event))
    for conversation.models.stt.text, words in [("A?", 2), ("B?", 2), ("C?", 8), ("D?", 1)]:
        await hear_words(conversation, words)
    assert turns[:3] == [(text, [text]) for text in ("A?", "A? B?", "A? B? C?")]
    assert turns[3] == ("D?", ["A? B? C?", LONG, "D?"]) and joins == [False, True, True, False]


@pytest.mark.parametrize("barge_in", ["pause", "duck"])
async def test_it_falls_silent_at_once_and_is_cancelled_before_a_second_of_voice(
    open_conversation, barge_in
):
    await hear_words(conversation := open_conversation(barge_in=barge_in), 2)
    await conversation.run(600, VOICE)
    assert all(frame is None for frame in conversation.frames[-28:])
    assert conversation.outcomes() == [("turn_detected", "One two")]


async def test_a_hesitation_keeps_it_from_resuming(open_conversation):
    await hear_words(conversation := open_conversation(), 2)
    conversation.models.stt.text = "Um"
    await conversation.ask(600)
    await go_on(conversation, "Um, for two?")
    assert said(conversation) == ["A table? Um, for two?", "Done."]


@pytest.mark.parametrize("text", ["Okay.", ""])
async def test_after_a_backchannel_or_a_cough_it_goes_on(open_conversation, models, text):
    await hear_words(conversation := open_conversation(), 2)
    await go_on(conversation, text, 400)
    assert said(conversation) == ["A table?", LONG] and len(models.llm.prompts) == 1


async def test_after_a_long_cough_the_question_is_answered_afresh(open_conversation):
    await hear_words(conversation := open_conversation(), 2)
    await go_on(conversation, "", 700)
    assert said(conversation) == ["A table?", "Done."] and not conversation.of(events.TurnJoined)


@pytest.mark.parametrize("text", ["Stop.", "No, no, wait!", "Stop, please.", "Hold on."])
async def test_a_bare_objection_is_a_turn_of_its_own(open_conversation, text):
    async def respond(turn):
        texts.append(turn.text)
        async for part in turn.llm():
            yield part

    texts = []
    await hear_words(conversation := open_conversation(Agent(respond=respond, speculate=True)), 2)
    await go_on(conversation, text)
    assert said(conversation) == ["A table?", "One two", text, "Done."] and texts[-1] == text


async def test_a_correction_joins(open_conversation):
    await hear_words(conversation := open_conversation(), 2)
    await go_on(conversation, "No, a booth.")
    assert said(conversation) == ["A table? No, a booth.", "Done."]


async def test_words_that_are_lost_leave_the_history_as_it_was_heard(open_conversation):
    await hear_words(conversation := open_conversation(), 2)
    await go_on(conversation, SttError("It is down."))
    assert said(conversation) == ["A table?", "One two"]


@pytest.mark.parametrize(
    ("answer", "words", "heard"),
    [(LONG, 4, "One two three four"), ("Yes.", 1, "Yes."), (f"Inside? {LONG}", 2, "Inside? One")],
)
async def test_more_words_a_whole_answer_or_a_question_stay(
    open_conversation, models, answer, words, heard
):
    models.llm.script = [answer]
    await hear_words(conversation := open_conversation(), words)
    await go_on(conversation, "For two?")
    assert said(conversation) == ["A table?", heard, "For two?", "Done."]


@pytest.mark.parametrize(
    ("heard", "is_few"), [("好的，我来帮您", True), ("好的，我来帮您查一下", False)]
)
def test_two_chinese_characters_count_as_a_word(heard, is_few):
    config, spoken = SimpleNamespace(spoken=True), SimpleNamespace(marks=[(0, 1)])
    reply = SimpleNamespace(played_text=heard, config=config, spoken=spoken)
    assert has_barely_begun(reply) == is_few


async def test_nothing_joins_once_a_tool_has_begun(open_conversation, models):
    async def book():
        return "Booked."

    call = once(ToolCall("1", "book"))
    models.llm.script = lambda prompt: [LONG] if results(prompt) else call(prompt)
    await hear_words(conversation := open_conversation(Agent(tools=[book])), 2)
    await go_on(conversation, "For two?")
    assert said(conversation) == ["A table?", "", "Booked.", "One two", "For two?", "Done."]


async def test_a_tool_that_was_called_but_had_not_begun_leaves_no_trace(open_conversation, models):
    async def book():
        raise AssertionError("It must not run.")

    async def respond(turn):
        await has_gone_on.wait()
        async for text in turn.llm():
            yield text

    has_gone_on, models.llm.script = asyncio.Event(), [ToolCall("1", "book")]
    await (conversation := open_conversation(Agent(respond=respond, tools=[book]))).ask(500)
    await conversation.run(40, VOICE)
    has_gone_on.set()
    await conversation.run(100, VOICE)
    assert conversation.dialogue.tools.is_awaited
    await go_on(conversation, "For two?")
    assert said(conversation) == [BOTH, "Done."]


@pytest.mark.parametrize(
    ("who", "history"), [("Ada", [BOTH]), ("Bob", ["A table?", "One two", "For two?"])]
)
async def test_in_a_room_only_the_one_who_asked_goes_on(open_conversation, models, who, history):
    conversation, quiet = open_conversation(), {"Ada": QUIET, "Bob": QUIET}
    await hear_words(conversation, 2, quiet | {"Ada": VOICE}, quiet)
    models.stt.text, models.llm.script = "For two?", ["Done."]
    await conversation.run(400, quiet | {who: VOICE})
    await conversation.run(1500, quiet)
    assert said(conversation) == [*history, "Done."]


async def test_a_press_of_the_talk_button_is_a_new_turn(open_conversation, models):
    conversation = open_conversation()
    conversation.configure(replace(conversation.config, push_to_talk=True))
    for models.stt.text in ("A table?", "For two?"):
        conversation.controls.clear_input()
        await conversation.run(100, VOICE)
        conversation.controls.commit_input(is_complete=True)
        conversation.controls.answer()
        await conversation.run(200)
    assert conversation.outcomes()[0][0] == "turn_detected"
    assert said(conversation)[::2] == ["A table?", "For two?"]


async def test_with_barge_in_off_the_answer_plays_out(open_conversation):
    await hear_words(conversation := open_conversation(barge_in="off"), 2)
    await go_on(conversation, "For two?")
    assert said(conversation) == ["A table?", LONG, "For two?", "Done."]


@pytest.mark.parametrize("is_typed", [False, True])
async def test_a_greeting_or_the_answer_to_typed_words_stays(open_conversation, is_typed):
    conversation = open_conversation(Agent(greeting=None if is_typed else LONG))
    if is_typed:
        conversation.controls.add_typed_turn("Hello.")
        conversation.controls.answer()
    await conversation.run(300)
    await go_on(conversation, "For two?")
    assert said(conversation)[-3:] == ["One two", "For two?", "Done."]
