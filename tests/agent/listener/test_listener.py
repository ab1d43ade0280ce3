"""What a conversation asks of its recogniser."""

import asyncio
from dataclasses import replace

import pytest

from support.conversation import QUIET, VOICE
from support.fakes import settle
from voxline.agent import events
from voxline.agent.turn_models.smart_turn import WithSmartTurn
from voxline.stt.protocol import Stt, Transcript


class WordCounter(Stt):
    """A streaming recogniser, and its one stream, which hears a word in each 200 ms of sound."""

    def __init__(self):
        self.loud_frames, self.is_closed = 0, False

    def stream(self, on_partial):
        self._on_partial = on_partial
        return self

    def push(self, frame):
        if frame.any():
            self.loud_frames += 1
            if self.loud_frames % 10 == 0:
                self._on_partial(Transcript(self._words()))

    def request_partial(self, context, in_pause=False):
        pass

    def flush(self, context):
        (final := asyncio.Future()).set_result(Transcript(f"{self._words()}?"))
        return final

    def reset(self):
        self.loud_frames = 0

    async def close(self):
        self.is_closed = True

    def _words(self):
        return " ".join(["word"] * (self.loud_frames // 10))


async def test_a_streaming_recogniser_hears_each_turn_while_it_is_spoken(models, open_conversation):
    models.stt = WordCounter()
    conversation = open_conversation()
    await conversation.run(640, VOICE)
    partials = [event.text for event in conversation.of(events.PartlyTranscribed)]
    assert partials == ["word", "word word", "word word word"]
    assert not conversation.of(events.TurnEnded)

    await conversation.run(1500)
    await conversation.ask(1500)
    finals = [event.text for event in conversation.of(events.Transcribed)]
    assert finals == ["word word word?", "word word?"]
    assert models.llm.prompts[-1][-1]["content"] == "word word?"

    await conversation.close()
    assert models.stt.is_closed


async def test_captions_are_made_only_while_a_turn_is_spoken(models, open_conversation):
    models.stt.caption, conversation = "Why is it", open_conversation()
    await conversation.run(900, VOICE)
    assert [event.text for event in conversation.of(events.PartlyTranscribed)] == ["Why is"]
    made = models.stt.captions
    await conversation.run(1500)
    kinds = [type(event) for event in conversation.events]
    assert events.PartlyTranscribed not in kinds[kinds.index(events.TurnEnded) :]
    assert models.stt.captions == made == 3


async def test_a_backchannel_gets_no_caption(models, open_conversation):
    models.stt.text = models.stt.caption = "Uh huh."
    (conversation := open_conversation()).controls.say("word " * 30)
    await conversation.run(400)
    await conversation.run(800, VOICE)
    await conversation.run(800)
    assert models.stt.seconds and not models.stt.captions
    assert not conversation.of(events.PartlyTranscribed)


@pytest.mark.parametrize("ends", ["clear", "mode"])
async def test_a_running_caption_of_discarded_audio_is_not_shown(models, open_conversation, ends):
    async def slowly(*_):
        await may_end.wait()
        return Transcript("Why is it")

    may_end, conversation = asyncio.Event(), open_conversation()
    models.stt.transcribe_partial = slowly
    conversation.configure(replace(conversation.config, push_to_talk=True))
    conversation.controls.clear_input()
    await conversation.run(1000, VOICE)
    if ends == "clear":
        conversation.controls.clear_input()
    else:
        conversation.configure(replace(conversation.config, push_to_talk=False))
    may_end.set()
    await settle()
    assert not conversation.of(events.PartlyTranscribed)


@pytest.mark.parametrize("is_socket", [False, True])
async def test_under_push_to_talk_captions_need_the_button(models, open_conversation, is_socket):
    models.stt.caption, conversation = "Why is it", open_conversation()
    if is_socket:
        conversation.leave_playout_to_client(lambda frame: None)
    conversation.configure(replace(conversation.config, push_to_talk=True))
    await conversation.run(1000, VOICE)
    assert not models.stt.captions
    conversation.controls.clear_input()
    await conversation.run(3000)  # The caller thinks first.
    await conversation.run(1000, VOICE)
    assert [event.text for event in conversation.of(events.PartlyTranscribed)] == ["Why is"]


async def test_a_pause_that_is_already_over_costs_no_transcription(models, open_conversation):
    conversation = open_conversation()
    for frame in ([VOICE] * 20 + [QUIET] * 8) * 3 + [VOICE] * 20:  # As one burst of packets.
        conversation.hear(frame)
    await conversation.run(1000)
    assert len(models.stt.seconds) == 1


@pytest.mark.parametrize(
    ("text", "said", "is_turn"),
    [
        ("Shall I book it? It leaves at nine and takes about two hours.", "Yes.", True),
        ("Shall I book it? It leaves at nine and takes about two hours.", "Hmm.", False),
        ("I can book it. It leaves at nine and takes two hours. Shall I?", "Yes.", False),
    ],
)
async def test_assent_is_a_turn_once_the_reply_has_asked_something(
    models, open_conversation, text, said, is_turn
):
    models.stt.text, conversation = said, open_conversation()
    conversation.controls.say(text)
    await conversation.run(1400)
    await conversation.ask(1000)
    assert [event.text for event in conversation.of(events.Transcribed)] == [said] * is_turn
    assert bool(models.llm.prompts) == is_turn


async def test_the_recogniser_is_told_the_vocabulary_and_what_the_agent_said(
    models, open_conversation
):
    models.vocabulary = ["mocha"]
    conversation = open_conversation()
    conversation.configure(replace(conversation.config, transcription_prompt="Siobhan"))
    conversation.controls.say("Your order?")
    await conversation.run(1500)
    await conversation.ask(300)
    [context] = models.stt.contexts
    assert (context.vocabulary, context.agent_text) == (["Siobhan", "mocha"], "Your order?")


@pytest.mark.logs_error("Smart Turn raised")
async def test_a_fault_in_smart_turn_does_not_lose_the_transcript(models, open_conversation):
    models.turn_model = WithSmartTurn(lambda pcm: 1 / 0, models.turn_scheduler)
    conversation = open_conversation()
    await conversation.ask(1500)
    assert [event.text for event in conversation.of(events.Transcribed)] == ["Why?"]
    assert conversation.outcomes() == [("completed", "An answer.")]


async def test_wait_keeps_the_floor_for_what_follows(models, open_conversation):
    models.stt.text, conversation = "Wait.", open_conversation()
    conversation.controls.say("word " * 30)
    await conversation.run(400)
    await conversation.ask(1400)
    assert not conversation.of(events.TurnEnded) and not models.llm.prompts
    models.stt.text = "Wait, can I go?"
    await conversation.ask(400)
    assert [event.text for event in conversation.of(events.Transcribed)] == ["Wait, can I go?"]
