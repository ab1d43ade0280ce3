"""The public agent API: `Agent`, `Turn` and `Call`."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal, Protocol, get_args

from ..languages.english import ENGLISH
from ..llm.protocol import Llm, Message
from ..stt.protocol import Stt
from .turns.endpointing import MAX_SILENCE_MS, Eagerness

DEFAULT_INSTRUCTIONS = ENGLISH.instructions

Event = dict[str, Any]
"""Something that has happened in a call. It has a `type` and a `start_ms`, and is valid as JSON."""
Dictation = Literal["digits", "spelling"]
EndReason = Literal[
    "caller_hung_up",
    "agent_hung_up",
    "hung_up_by_request",
    "connection_lost",
    "idle",
    "too_long",
    "room_empty",
    "shutdown",
    "failed",
]


class CallRefusedError(Exception):
    """A setup function raises this to refuse a call. The client gets the message."""


class Call(Protocol):
    """One caller's call."""

    id: str
    metadata: dict[str, Any]
    """What a holder of the API key has said about this call. The client never sees it."""
    client_data: dict[str, Any]
    """What the client itself sent, which is not to be trusted."""
    state: dict[str, Any]
    """A dict for the agent's own use, which starts empty and lasts as long as the call."""
    end_reason: EndReason | None

    @property
    def history(self) -> list[Message]:
        """The whole conversation as OpenAI chat messages, the last reply included."""
        ...

    @property
    def transcript(self) -> list[Event]:
        """This call's turns, replies, tool calls and hand-offs, with their times."""
        ...

    def say(self, text: str, *, interruptible: bool = True) -> None:
        """Speak `text` after what is queued, once the caller is quiet and has been answered.

        Raises ValueError if the text is too long or the queue is full.
        """
        ...

    def generate_reply(self, instructions: str = "") -> None:
        """Have the language model speak, queued as `say` is. `instructions` hold for it alone."""
        ...

    def send(self, data: Any) -> None:
        """Send `data`, which must be valid as JSON, to the front end. Raises ValueError."""
        ...

    def expect(
        self,
        dictation: Dictation | None = None,
        *,
        length: int | None = None,
        vocabulary: Sequence[str] = (),
    ) -> None:
        """Say what the caller's next turn will hold, so that it is heard well and to its end."""
        ...

    def hang_up(self) -> None:
        """End the call once all that is being said or is queued has been heard."""
        ...


class Turn(Protocol):
    """What the caller has said, and is waiting for an answer to."""

    @property
    def text(self) -> str: ...

    @property
    def speaker(self) -> str | None:
        """Who said it, in a room whose streams come apart."""
        ...

    @property
    def history(self) -> list[Message]:
        """The conversation up to and including `text`, as OpenAI chat messages."""
        ...

    @property
    def call(self) -> Call: ...

    def llm(self, instructions: str | None = None) -> AsyncGenerator[str, None]:
        """Yield the answer of the call's language model, which may use the agent's tools."""
        ...


class ToolServer(Protocol):
    """What offers an agent tools of its own, as an `McpServer` does."""

    async def wait_for_tools(self) -> None: ...


Respond = Callable[[Turn], AsyncIterator[str]]
Hook = Callable[[Call], Awaitable[None]]


@dataclass(frozen=True, kw_only=True)
class Agent:
    """What answers a call."""

    respond: Respond | None = None
    """An async generator that yields what to say. Without one, the language model answers."""
    instructions: str = DEFAULT_INSTRUCTIONS
    greeting: str | None = None
    apology: str | None = None
    """Said when a turn can't be answered. None is the built-in one, and "" is none at all."""
    wait_notice: str | None = None
    """Said when the caller has waited 4 s in silence. None and "" are as for `apology`."""
    tools: Sequence[Callable[..., Any] | ToolServer] = ()
    locked: bool = True
    """Whether instructions, tools and history are kept from the client."""
    client_tools: bool = False
    """Whether a locked agent's client may add tools that it runs itself."""
    voice: str | None = None
    """The name of one of the server's voices."""
    pronunciations: Mapping[str, str] | str | PathLike[str] | None = None
    """A respelling, /IPA/ or pinyin for each word, or the path of a lexicon that lists them."""
    history: Sequence[Mapping[str, Any]] = ()
    """Earlier messages, such as the `history` of the caller's last call."""
    vocabulary: Sequence[str] = ()
    llm: Llm | None = None
    stt: Stt | None = None
    answers_to: Sequence[str] = ()
    """If there are any, a spoken turn is answered only if it holds one of these names."""
    eagerness: Eagerness = "auto"
    """How soon it takes a pause for the end of a turn. "low" leaves the caller more time."""
    silence_ms: int | None = None
    """No turn with words ends on less silence than this."""
    speculate: bool | None = None
    """Whether an answer may begin before the turn has ended. By default, only without `respond`."""
    on_call: Hook | None = None
    """A coroutine function that starts when a call connects, and is cancelled when it ends."""
    on_event: Callable[[Call, Event], Awaitable[None]] | None = None
    on_idle: Hook | None = None
    """This runs each time that neither side has spoken for `idle_seconds`."""
    idle_seconds: float = 10
    on_end: Hook | None = None

    def __post_init__(self) -> None:
        if self.respond is not None and not _is_kind(self.respond, inspect.isasyncgenfunction):
            raise TypeError(
                f"{self.respond!r:.80} is not an Agent or an async generator function: "
                "write `async def respond(turn):` and `yield` the text."
            )
        if not isinstance(self.locked, bool):
            raise TypeError("locked is True or False.")
        for name in ("apology", "wait_notice"):
            if not isinstance(getattr(self, name), str | None):
                raise TypeError(f'{name} is the text to say, or "" for none.')
        for name in ("on_call", "on_event", "on_idle", "on_end"):
            hook = getattr(self, name)
            if hook is not None and not _is_kind(hook, inspect.iscoroutinefunction):
                raise TypeError(f"{name} must be an `async def` function that takes the call.")
        for name in ("vocabulary", "answers_to"):
            if not is_word_list(getattr(self, name)):
                raise TypeError(f"{name} is a list of words or short phrases.")
        if not isinstance(self.llm, Llm | None):
            raise TypeError("llm is an instance of a subclass of voxline.llm.Llm.")
        if not isinstance(self.stt, Stt | None):
            raise TypeError("stt is an instance of a subclass of voxline.stt.UtteranceStt or Stt.")
        if not isinstance(self.voice, str | None):
            raise TypeError("voice is the name of a voice that the server has loaded.")
        if not isinstance(self.pronunciations, Mapping | str | PathLike | None):
            raise TypeError("pronunciations is a dict of words, or the path of a lexicon.")
        if not self.idle_seconds > 0:
            raise ValueError("idle_seconds must be more than 0.")
        _check_patience(self.eagerness, self.silence_ms)


Setup = Callable[[Call], Awaitable[Agent | Respond]]
AnyAgent = Agent | Respond | Setup | None


def as_agent(agent: Agent | Respond | None) -> Agent:
    """None is the built-in agent, which is open so that a client can bring its own prompt."""
    return agent if isinstance(agent, Agent) else Agent(respond=agent, locked=agent is not None)


def is_setup(agent: AnyAgent) -> bool:
    return _is_kind(agent, inspect.iscoroutinefunction)


def is_word_list(words: Any) -> bool:
    is_list = isinstance(words, Sequence) and not isinstance(words, str)
    return is_list and all(isinstance(one, str) and one.strip().isprintable() for one in words)


def _check_patience(eagerness: Any, silence_ms: Any) -> None:
    if eagerness not in get_args(Eagerness):
        raise ValueError(f'eagerness is "low", "medium", "high" or "auto", not {eagerness!r:.40}.')
    if isinstance(silence_ms, bool) or not isinstance(silence_ms, int | None):
        raise TypeError("silence_ms is a whole number of milliseconds, such as 800, or None.")
    if silence_ms is not None and not 0 <= silence_ms <= MAX_SILENCE_MS:
        raise ValueError(f"silence_ms must be from 0 to {MAX_SILENCE_MS}, not {silence_ms}.")


def _is_kind(function: Any, is_kind: Callable[[Any], bool]) -> bool:
    forms = function, type(function).__call__  # A function, or an object like one.
    return any(is_kind(form) or is_kind(inspect.unwrap(form)) for form in forms if callable(form))
