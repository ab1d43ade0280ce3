"""Turns instructions and a history into the messages that chat templates accept."""

from .protocol import Message


def build_prompt(instructions: str, history: list[Message]) -> list[Message]:
    """Return the messages with a single system message, at the start, as many templates need."""
    if history and history[0]["role"] == "system":
        instructions, history = f"{instructions} {history[0]['content']}", history[1:]
    messages = [Message(role="system", content=instructions)]
    for message in history:
        if message["role"] == "system":
            message = Message(role="user", content=f"(System: {message['content']})")
        if message["role"] == messages[-1]["role"] == "user":
            joined = f"{messages.pop()['content']} {message['content']}"
            message = Message(role="user", content=joined)
        messages.append(message)
    return messages
