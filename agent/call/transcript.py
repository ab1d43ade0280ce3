"""Turns a conversation's events into the public ones, and keeps its timed transcript."""

import bisect
from collections.abc import Callable
from typing import Any

from .. import events
from ..api import Event
from ..turns.turn_end import end_fields

MAX_ENTRIES, MAX_CHARS = 20_000, 2_000_000  # Days of talk. Beyond either, the oldest go.


class CallTranscript:
    """Times are in ms from `began_at`. An entry is added as it starts, and then filled in."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self.began_at = clock, clock()
        self.entries: list[Event] = []
        self.revision = 0
        """This grows whenever the entries change."""
        self._chars = 0
        self._turns: dict[int, Event] = {}
        self._tools: dict[object, Event] = {}
        self._reply: Event = {}
        self._reply_text, self._is_reply_listed, self._paused_at = "", False, None

    def now_ms(self, ago_ms: int = 0) -> int:
        return max(0, round((self._clock() - self.began_at) * 1000) - ago_ms)

    def follow(self, event: events.Event) -> Event | None:
        """Take the conversation's next event. Return the public one that it amounts to, if any."""
        match event:
            case events.TurnStarted(turn, ago_ms=ago_ms, speaker=speaker):
                start = {"start_ms": self.now_ms(ago_ms), "speaker": speaker}
                self._turns[turn] = self._new_turn(**start, end_ms=None, text="", typed=False)
                return self._new("turn.started", **start)
            case events.TurnEnded(turn, end=end, ago_ms=ago_ms):
                (entry := self._turns[turn]).update(end_fields(end))
                entry["end_ms"] = max(self.now_ms(ago_ms), entry["start_ms"])
            case events.TurnJoined(turn):
                self._turns[turn]["joined"] = True
            case events.Transcribed(turn, text):
                entry = self._turns.pop(turn) | {"text": text}
                return self._add(entry) if text else None
            case events.TranscriptionFailed(turn, message):
                del self._turns[turn]
                return self._new("error", code="stt_failed", message=message)
            case events.TextReceived(text):
                fields = {"speaker": None, "end_ms": self.now_ms(), "text": text, "typed": True}
                return self._add(self._new_turn(**fields))
            case events.ToolStarted(key, name, arguments):
                entry = self._new("tool", end_ms=None, name=name, arguments=arguments, result=None)
                self._add(self._tools.setdefault(key, entry))
                return self._new("tool.started", name=name, arguments=arguments)
            case events.ToolEnded(key, result) if key in self._tools:
                return self._change(self._tools.pop(key), end_ms=self.now_ms(), result=result)
            case events.HandedOff(tool):
                return self._add(self._new("hand_off", end_ms=self.now_ms(), name=tool))
            case events.MessageReceived(data):
                return self._new("message", data=data)
            case events.ReplyFailed(code, message, True):
                return self._new("error", code=code, message=message)
            case _:
                return self._follow_reply(event)

    def _follow_reply(self, event: events.Event) -> Event | None:
        match event:
            case events.ReplyStarted():
                self._reply = self._new("reply", end_ms=None, text="", interrupted=False)
                self._reply_text, self._is_reply_listed, self._paused_at = "", False, None
            case events.ReplyText(delta):
                self._reply_text += delta
            case events.ReplyAudible():
                self._reply["start_ms"] = self.now_ms()
                return self._new("reply.started")
            case events.WordPlayed(text_end=text_end):
                self._set_reply(text=self._reply_text[:text_end].strip())
            case events.ReplyHeld(paused):
                self._paused_at = self.now_ms() if paused else None
            case events.ReplyEnded(outcome, text) if text:
                is_cut = outcome not in ("completed", "failed")
                end_ms = self._paused_at or self.now_ms()
                return self._set_reply(text=text, end_ms=end_ms, interrupted=is_cut)

    def _set_reply(self, **fields: Any) -> Event:
        if not self._is_reply_listed:
            self._is_reply_listed = True
            self._add(self._reply)
        return self._change(self._reply, **fields)

    def _new(self, kind: str, /, **fields: Any) -> Event:
        return {"type": kind, "start_ms": self.now_ms(), **fields}

    def _new_turn(self, **fields: Any) -> Event:
        return self._new("turn", **fields, joined=False, **end_fields(None))

    def _add(self, entry: Event) -> Event:
        bisect.insort(self.entries, entry, key=lambda one: one["start_ms"])
        self._chars += _chars_of(entry)
        while len(self.entries) > MAX_ENTRIES or (self._chars > MAX_CHARS and self.entries[1:]):
            self._chars -= _chars_of(gone := self.entries.pop(0))
            self._tools = {key: one for key, one in self._tools.items() if one is not gone}
        return self._change(entry)

    def _change(self, entry: Event, **fields: Any) -> Event:
        self._chars -= _chars_of(entry)
        entry.update(fields)
        self._chars += _chars_of(entry)
        self.revision += 1
        return entry.copy()


def _chars_of(entry: Event) -> int:
    return sum(len(value) for value in entry.values() if isinstance(value, str))
