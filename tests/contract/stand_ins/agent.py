"""This agent does what the caller's last word asks, so that tests can see the Python interface."""

import asyncio
import json

from voxline.agent import Agent


async def on_call(call):
    call.state["connected"] = True


async def respond(turn):
    match turn.text.split()[-1]:
        case "crash":
            raise RuntimeError("This fails on purpose.")
        case "describe":
            turn.call.state["turns"] = turn.call.state.get("turns", 0) + 1
            seen = {"text": turn.text, "history": turn.history, "state": turn.call.state}
            yield json.dumps(seen | {"turn": dir(turn), "call": dir(turn.call)})
        case "leave":
            await asyncio.to_thread(turn.call.say, "Second.", interruptible=False)
            turn.call.hang_up()
            yield "First."
        case "ponder":
            await asyncio.Event().wait()
        case "overflow":
            try:
                turn.call.say("a" * 10_001)
            except ValueError:
                yield "Refused."
        case _:
            async for text in turn.llm(instructions="Be brief."):
                yield text


agent = Agent(
    respond=respond, instructions="Be kind.", wait_notice="Hold on.", on_call=on_call, locked=False
)
