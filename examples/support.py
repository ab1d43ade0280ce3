"""A support line: it finds an order by phone number, and hands refunds to a second agent. Run:

voxline serve --agent examples/support.py:support --llm-url URL --llm-model NAME --record calls

Its tests are in test_support.py.
"""

import asyncio
import json
from pathlib import Path

from voxline.agent import Agent, Call, tool

TRANSCRIPTS = Path("transcripts")
ORDERS = {"4155550123": {"item": "a blue kettle", "arrives": "on Friday", "price": "$40"}}
BRIEFLY = "Your words are spoken aloud, so answer in one or two short sentences."


@tool(filler="One moment, I'll look that up.", timeout_seconds=8)
async def find_order(phone: str, call: Call) -> dict[str, str] | str:
    """Find the caller's order by their phone number."""
    await asyncio.sleep(2)  # Your order system takes its time.
    if not (order := ORDERS.get("".join(filter(str.isdigit, phone)))):
        call.expect("digits", length=10)
        return "There is no such order. Ask for the number again."
    call.state["order"] = order
    call.send({"order": order})  # The front end can show it.
    return order


async def transfer_to_refunds(call: Call) -> Agent | str:
    """Hand the call to the refunds desk, if the caller wants their money back."""
    return refunds if "order" in call.state else "Find their order first."


async def refund_order(call: Call) -> str:
    """Refund the caller's order, once they have confirmed it."""
    # The code decides which order and how much, so the model can't be talked into another.
    call.state["refunded"] = call.state["order"]["price"]
    return f"Refunded {call.state['refunded']}."


async def end_call(call: Call) -> str:
    """Hang up, when the caller says goodbye."""
    call.hang_up()
    return "The call ends after your next words."


async def expect_phone_number(call: Call) -> None:
    call.expect("digits", length=10)


async def save_transcript(call: Call) -> None:
    text = json.dumps({"ended": call.end_reason, "transcript": call.transcript}, indent=2)
    await asyncio.to_thread(TRANSCRIPTS.mkdir, exist_ok=True)
    await asyncio.to_thread((TRANSCRIPTS / f"{call.id[:28]}.json").write_text, text)


refunds = Agent(
    instructions=f"You handle refunds for Acme. Refund an order only after a yes. {BRIEFLY}",
    greeting="This is the refunds desk. Shall I refund that order?",
    voice="en_US-john-medium",
    tools=[refund_order, end_call],
)

support = Agent(
    instructions=f"You help Acme's customers with their orders. {BRIEFLY}",
    greeting="Welcome to Acme. What is your phone number?",
    tools=[find_order, transfer_to_refunds, end_call],
    on_call=expect_phone_number,
    on_end=save_transcript,
)
