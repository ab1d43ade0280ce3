"""The public agent API: `Agent`, `Turn` and `Call`."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ..llm.protocol import Message

DEFAULT_INSTRUCTIONS = (
    "You are a friendly voice assistant. "
    "Your words are spoken aloud, so answer in one or two short, plain sentences."
)


class Call(Protocol):
    """One caller's call."""

    state: dict[str, Any]
    """A dict for the agent's own use, which starts empty and lasts as long as the call."""

    def say(self, text: str, *, interruptible: bool = True) -> None:
        """Speak `text` after what is queued, once the caller is quiet.

        Raises ValueError if the text is too long or the queue is full.
        """
        ...

    def hang_up(self) -> None:
        """End the call once all that is being said or is queued has been heard."""
        ...


class Turn(Protocol):
    """What the caller has said, and is waiting for an answer to."""

    @property
    def text(self) -> str: ...

    @property
    def history(self) -> list[Message]:
        """The conversation up to and including `text`, as OpenAI chat messages."""
        ...

    @property
    def call(self) -> Call: ...

    def llm(self, instructions: str | None = None) -> AsyncGenerator[str, None]:
        """Yield the answer of the server's language model, which may use the agent's tools."""
        ...


Respond = Callable[[Turn], AsyncIterator[str]]


@dataclass(frozen=True, kw_only=True)
class Agent:
    """What answers the calls."""

    respond: Respond | None = None
    """An async generator that yields what to say. Without one, the language model answers."""
    instructions: str = DEFAULT_INSTRUCTIONS
    greeting: str | None = None
    apology: str | None = None
    """Said when a turn can't be answered. None is the built-in one, and "" is none at all."""
    tools: Sequence[Callable[..., Any]] = ()
    on_call: Callable[[Call], Awaitable[None]] | None = None
    """A coroutine function that starts when a call connects, and is cancelled when it ends."""
    speculate: bool | None = None
    """Whether an answer may begin before the turn has ended. By default, only without `respond`."""

    def __post_init__(self) -> None:
        forms = self.respond, type(self.respond).__call__  # A function, or an object like one.
        unwrapped = (inspect.unwrap(form) for form in forms if callable(form))
        if self.respond is not None and not any(map(inspect.isasyncgenfunction, unwrapped)):
            raise TypeError(
                f"{self.respond!r:.80} is not an Agent or an async generator function: "
                "write `async def respond(turn):` and `yield` the text."
            )
        if not isinstance(self.apology, str | None):
            raise TypeError('apology is the text to say, or "" for none.')
        if self.on_call is not None and not inspect.iscoroutinefunction(self.on_call):
            raise TypeError("on_call must be an `async def` function that takes the call.")


def as_agent(agent: Agent | Respond | None) -> Agent:
    return agent if isinstance(agent, Agent) else Agent(respond=agent)
