"""Tools, state and hanging up. It needs an LLM that can call tools. Run:

voxline serve --agent examples/concierge.py:concierge --llm-url URL --llm-model NAME
"""

from voxline.agent import Agent, Call


def book_table(guests: int, hour: int, call: Call) -> str:
    """Book a table for tonight. `hour` is on the 24-hour clock."""
    bookings = call.state.setdefault("bookings", [])
    bookings.append((guests, hour))
    return f"Booked for {guests} at {hour}:00. The reference is {len(bookings)}."


def end_call(call: Call) -> str:
    """Hang up, when the caller says goodbye."""
    call.hang_up()
    return "The call ends after your next words."


concierge = Agent(
    instructions="You take bookings for a restaurant. Answer in one short sentence.",
    greeting="Good evening. Would you like a table?",
    tools=[book_table, end_call],
)
