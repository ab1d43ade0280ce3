"""Runs the docs' session of OpenAI's Agents SDK with a microphone and a speaker."""

import asyncio
import logging

from harness import Microphone, Speaker, load_example, report


async def main():
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%F %T")
    example, server, key = load_example()
    microphone, speaker = Microphone(), Speaker()

    async def talk():
        async for frame in microphone.frames():
            await session.send_audio(frame)

    async def listen():
        async for event in session:
            if event.type == "audio":
                await speaker.play(event.audio.data)
            elif event.type == "error":
                report("error", message=str(event.error))
            elif event.type == "tool_end":
                report("tool", text=event.output)

    async with await example["voxline_session"](server, key) as session:
        tasks = [asyncio.create_task(job()) for job in (talk, listen)]
        await microphone.until_hang_up()
        for task in tasks:
            task.cancel()


asyncio.run(main())
