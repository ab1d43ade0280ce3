"""Makes each call's agent: a character who remembers the user, and speaks up after a silence."""

from collections.abc import Sequence
from itertools import accumulate, cycle

from voxline.agent import Agent, Call, CallRefusedError, Event
from voxline.llm import Message

from .characters import CHARACTERS, Script
from .memory import Memory, PastCall

MAX_RECALLED_MESSAGES, MAX_RECALLED_CHARS = 200, 200_000
BOTH_LANGUAGES = "Answer in English or in Mandarin, whichever your friend last used."


class Companion:
    def __init__(self, memory: Memory, mandarin_voices: Sequence[str], idle_seconds: float) -> None:
        self._memory, self._idle_seconds = memory, idle_seconds
        self._mandarin_voices = dict(zip(CHARACTERS, cycle(mandarin_voices), strict=False))

    async def agent_for(self, call: Call) -> Agent:
        """Make a call's agent. It is locked, so the page can't see the prompt.

        The metadata comes from `routes.new_call`. The page can neither read nor change it.
        """
        if "user_id" not in call.metadata:
            raise CallRefusedError("Please sign in first.")
        user_id, user_name = call.metadata["user_id"], call.metadata["user_name"]
        character = CHARACTERS[character_id := call.metadata["character"]]

        script, voice = character.english, character.voice
        mandarin_voice = self._mandarin_voices.get(character_id)
        # The page sends the browser's language, which only picks among our own scripts.
        if mandarin_voice and str(call.client_data.get("language")).startswith("zh"):
            script, voice = character.mandarin, mandarin_voice
        instructions = script.instructions.format(user=user_name)

        past = await self._memory.recall(user_id, character_id)
        history = newest_messages(past)
        row_id = await self._memory.begin_call(user_id, character_id)
        hooks = CallHooks(script, self._memory, row_id, len(history))
        return Agent(
            instructions=f"{instructions}\n{BOTH_LANGUAGES}" if mandarin_voice else instructions,
            greeting=(script.greeting if past else script.first_greeting).format(user=user_name),
            voice=voice,
            pronunciations=character.pronunciations,
            history=history,
            vocabulary=[character.name, user_name],
            idle_seconds=self._idle_seconds,
            on_idle=hooks.on_idle,
            on_event=hooks.on_event,
            on_end=hooks.on_end,
        )


def newest_messages(past: list[PastCall]) -> list[Message]:
    """Return as much of the past as leaves room in `call.history` for a new call."""
    messages = [message for one in past for message in one["messages"]][-MAX_RECALLED_MESSAGES:]
    totals = accumulate(len(message["content"]) for message in reversed(messages))
    return messages[sum(total > MAX_RECALLED_CHARS for total in totals) :]


class CallHooks:
    def __init__(self, script: Script, memory: Memory, row_id: int, recalled_count: int) -> None:
        self._script, self._memory, self._row_id = script, memory, row_id
        self._recalled_count = recalled_count  # `call.history` begins with the recalled messages.
        self._silences = 0

    async def on_idle(self, call: Call) -> None:
        if self._silences < len(self._script.speak_up):
            call.generate_reply(self._script.speak_up[self._silences])
            self._silences += 1
        else:
            call.say(self._script.goodbye)
            call.hang_up()

    async def on_event(self, call: Call, event: Event) -> None:
        if event["type"] == "turn":
            self._silences = 0
        # Words are saved as soon as they are known, so they outlive a crash and reach a redial.
        if event["type"] in ("turn", "reply"):
            await self._memory.save_call(self._row_id, call.history[self._recalled_count :])

    async def on_end(self, call: Call) -> None:
        await self._memory.end_call(self._row_id, call.history[self._recalled_count :])
