"""Runs the docs' Pipecat pipeline on a transport that is a microphone and a speaker."""

import asyncio
import sys

from harness import RATE, Microphone, Speaker, load_example, report

# isort: split
from loguru import logger
from pipecat.frames.frames import InputAudioRawFrame
from pipecat.transports.base_input import BaseInputTransport
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import BaseTransport, TransportParams
from pipecat.workers.runner import WorkerRunner

PARAMS = TransportParams(
    audio_in_enabled=True,
    audio_in_sample_rate=RATE,
    audio_out_enabled=True,
    audio_out_sample_rate=RATE,
)


class Input(BaseInputTransport):
    def __init__(self, microphone):
        super().__init__(PARAMS)
        self._microphone = microphone

    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)
        self._capturing = self.create_task(self._capture())

    async def cleanup(self):
        await self.cancel_task(self._capturing)
        await super().cleanup()

    async def _capture(self):
        async for audio in self._microphone.frames():
            await self.push_audio_frame(InputAudioRawFrame(audio, RATE, 1))


class Output(BaseOutputTransport):
    def __init__(self):
        super().__init__(PARAMS)
        self._speaker = Speaker()

    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def write_audio_frame(self, frame):
        await self._speaker.play(frame.audio)
        return True


class Transport(BaseTransport):
    def __init__(self, microphone):
        super().__init__()
        self._input, self._output = Input(microphone), Output()

    def input(self):
        return self._input

    def output(self):
        return self._output


async def main():
    logger.remove()
    logger.add(sys.stderr, level="WARNING", format="{time:YYYY-MM-DD HH:mm:ss} {level} {message}")
    example, server, key = load_example()
    microphone = Microphone()
    worker = await example["voxline_worker"](Transport(microphone), server, key)
    [pipeline] = [one for one in worker.pipeline.processors if one.processors]
    _, _, user, _, _, assistant, _ = pipeline.processors

    @user.event_handler("on_user_turn_message_added")
    def on_question(_, message):
        report("user", text=message.content)

    @assistant.event_handler("on_assistant_turn_stopped")
    def on_answer(_, message):
        if message.content:
            report("assistant", text=message.content)

    @worker.event_handler("on_pipeline_error")
    def on_error(_, frame):
        report("error", message=frame.error)

    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(runner.run())
        await microphone.until_hang_up()
        await worker.cancel()


asyncio.run(main())
