"""What was sent on a dead connection leaves the history, whichever protocol the call has."""

from types import SimpleNamespace

import pytest

from voxline.agent import events


@pytest.fixture
async def conversation(open_conversation, monkeypatch):
    conversation = open_conversation()
    clock = SimpleNamespace(monotonic=lambda: len(conversation.frames) * 0.02)
    monkeypatch.setattr("voxline.agent.speaker.reply.time", clock)
    return conversation


def said(conversation):
    return [one["content"] for one in conversation.call.history]


async def test_replies_are_cut_at_the_word_and_the_one_that_plays_is_stopped(conversation):
    for text in ("One two three.", "Four five.", "word " * 30):
        conversation.controls.say(text)
    await conversation.run(2000)
    conversation.forget_unheard(since=conversation.call.transcript[0]["start_ms"] / 1000 + 0.3)
    assert said(conversation) == ["One two"]
    assert conversation.outcomes()[-1][0] == "client_cancelled"
    assert [round(one.heard_ms) for one in conversation.of(events.ReplyUnheard)] == [300, 0, 0]


async def test_what_was_heard_stays(conversation):
    conversation.controls.say("One two three.")
    await conversation.run(1000)
    conversation.forget_unheard(since=1.0)
    assert said(conversation) == ["One two three."] and not conversation.of(events.ReplyUnheard)


async def test_a_reply_that_a_client_has_cut_does_not_grow_back(conversation):
    conversation.controls.say("One two three four.")
    await conversation.run(1200)
    [started] = conversation.of(events.ReplyStarted)
    conversation.history.set_text(started.message, "One")
    conversation.forget_unheard(since=0.55)
    assert said(conversation) == ["One"]
