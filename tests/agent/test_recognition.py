"""What a conversation asks of its recogniser."""

import asyncio

from support.conversation import QUIET, VOICE
from voxline.agent import events
from voxline.stt.protocol import Transcript


class WordCounter:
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


async def test_a_pause_that_is_already_over_costs_no_transcription(models, open_conversation):
    conversation = open_conversation()
    for frame in ([VOICE] * 20 + [QUIET] * 8) * 3 + [VOICE] * 20:  # As one burst of packets.
        conversation.hear(frame)
    await conversation.run(1000)
    assert len(models.stt.seconds) == 1
