"""Your own agent. Run: voxline serve --agent examples/parrot.py:parrot --llm-model none"""

from collections.abc import AsyncIterator

from voxline.agent import Turn


async def parrot(turn: Turn) -> AsyncIterator[str]:
    yield f"You said: {turn.text}"
