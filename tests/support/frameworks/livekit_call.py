"""Runs the docs' LiveKit session with a microphone and a speaker in place of a room."""

import asyncio
import logging
import time

from harness import BYTES_PER_S, RATE, Microphone, Speaker, load_example, report

# isort: split
from livekit import rtc
from livekit.agents.voice import io
from livekit.agents.voice.transcription import TranscriptSynchronizer


class Input(io.AudioInput):
    def __init__(self, microphone):
        super().__init__(label="microphone")
        self._frames = microphone.frames()

    async def __anext__(self):
        audio = await anext(self._frames)
        return rtc.AudioFrame(audio, RATE, 1, len(audio) // 2)


class Output(io.AudioOutput):
    """Queues each reply's audio, and tells the session how much of it was played."""

    def __init__(self):
        capabilities = io.AudioOutputCapabilities(pause=False)
        super().__init__(label="speaker", capabilities=capabilities, sample_rate=RATE)
        self._playing = None

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        if not self._playing:
            self._queue, self._played_s = asyncio.Queue(), 0
            self._playing = asyncio.create_task(self._play())
            self.on_playback_started(created_at=time.time())
        self._queue.put_nowait(bytes(frame.data))

    def flush(self):
        super().flush()
        if self._playing:
            self._queue.put_nowait(None)

    def clear_buffer(self):
        if self._playing:
            self._playing.cancel()
            self._finish(interrupted=True)

    async def _play(self):
        speaker = Speaker()
        while (audio := await self._queue.get()) is not None:
            self._played_s += len(audio) / BYTES_PER_S
            await speaker.play(audio)
        self._finish(interrupted=False)

    def _finish(self, interrupted):
        self._playing = None
        self.on_playback_finished(playback_position=self._played_s, interrupted=interrupted)


async def main():
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%F %T")
    example, server, key = load_example()
    session, microphone = example["voxline_session"](server, key), Microphone()
    # A room's output has this too. It paces the captions, and guesses where a reply was cut.
    synchronizer = TranscriptSynchronizer(next_in_chain_audio=Output(), next_in_chain_text=None)
    session.input.audio = Input(microphone)
    session.output.audio = synchronizer.audio_output
    session.output.transcription = synchronizer.text_output

    @session.on("conversation_item_added")
    def on_item(event):
        if event.item.type == "message":
            report(event.item.role, text=event.item.text_content)

    session.on("error", lambda event: report("error", message=str(event.error)))
    await example["start"](session)
    await microphone.until_hang_up()
    await session.aclose()
    await synchronizer.aclose()
    await session.llm.aclose()


asyncio.run(main())
