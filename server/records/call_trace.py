"""Turns one call's events into an OpenTelemetry trace."""

import time
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import Span, StatusCode, Tracer

from ...agent import events
from ...agent.call.agent_call import AgentCall
from ...agent.turns.turn_end import end_fields


class CallTrace:
    """A `turn` lasts from the caller's first word to the end of its answer, and is the parent of
    the work that is done for it. Work that no turn has asked for belongs to the `call`."""

    def __init__(self, tracer: Tracer, call: AgentCall, has_words: bool) -> None:
        self._tracer, self._call, self._has_words = tracer, call, has_words
        began = _ns(call.record.began_at)
        self._root = tracer.start_span("call", Context(), trace.SpanKind.SERVER, start_time=began)
        self._root.set_attribute("gen_ai.conversation.id", call.id)
        self._turn: Span | None = None  # The newest, until it has been answered.
        self._answered: Span | None = None  # The turn whose answer is under way.
        self._parent = self._root  # Of the newest reply's work, which may outlast the reply.
        self._speech: Span | None = None
        self._recognitions: dict[int, Span] = {}
        self._tools: dict[object, Span] = {}
        self._config: Any = None

    def report(self, event: object) -> None:
        match event:
            case events.TurnStarted(speaker=speaker, ago_ms=ago_ms):
                self._open_turn(time.monotonic() - ago_ms / 1000, speaker=speaker)
            case events.TextReceived(text):
                self._open_turn(time.monotonic(), text=text)
            case events.TurnEnded(turn, end=end, ago_ms=ago_ms):
                if self._turn:
                    known = (one for one in end_fields(end).items() if one[1] is not None)
                    self._turn.set_attributes({f"voxline.{name}": value for name, value in known})
                spoke_until = time.monotonic() - ago_ms / 1000
                self._recognitions[turn] = self._start("stt", self._turn, spoke_until)
            case events.TurnJoined() if self._turn:
                self._turn.set_attribute("voxline.joined", True)
            case events.Transcribed(turn, text, seconds):
                self._end(self._recognitions.pop(turn), {"voxline.audio_s": seconds}, text=text)
            case events.TranscriptionFailed(turn):
                self._end(self._recognitions.pop(turn), error="stt_failed")
            case events.LlmAnswered():
                self._report_llm(event)
            case events.ToolStarted(key, name, arguments):
                span = self._tools[key] = self._start(f"execute_tool {name}", self._parent)
                tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
                span.set_attributes(tool | self._words(arguments=arguments))
            case events.ToolEnded(key, result) if key in self._tools:
                error = "tool_failed" if result.startswith("Error:") else None
                self._end(self._tools.pop(key), error=error, result=result)
            case events.HandedOff(tool):
                self._root.add_event("hand_off", {"gen_ai.tool.name": tool})
            case _:
                self._report_reply(event)

    def end(self) -> None:
        for span in (*self._recognitions.values(), *self._tools.values(), self._turn):
            if span:
                span.end()
        self._tools.clear()
        reason = self._call.end_reason or "failed"
        self._end(self._root, {"voxline.end_reason": reason}, "failed" * (reason == "failed"))

    def _report_reply(self, event: object) -> None:
        match event:
            case events.ReplyStarted(is_answer=is_answer, config=config):
                if is_answer:
                    self._answered, self._turn = self._turn, None
                self._parent, self._config = self._answered or self._root, config
            case events.ReplyText() if self._config.spoken and not self._speech:
                self._speech = self._start("tts", self._parent)
                self._speech.set_attribute("voxline.voice", self._config.speech.runner.voice.name)
            case events.ReplyAudible(stages_ms) if self._speech:
                self._speech.add_event("first_audio")
                stages = {f"voxline.{stage}_ms": ms for stage, ms in stages_ms.items()}
                (self._answered or self._speech).set_attributes(stages)
            case events.ReplyFailed(code, lost=True):
                for span in filter(None, [self._answered, self._speech]):
                    _mark_failed(span, code)
            case events.ReplyEnded(outcome, text, played_ms):
                played = {"voxline.outcome": outcome, "voxline.played_ms": played_ms}
                if self._speech:
                    self._end(self._speech, played, text=text)
                if self._answered:
                    self._end(self._answered, {"voxline.outcome": outcome})
                self._speech = self._answered = None

    def _report_llm(self, request: events.LlmAnswered) -> None:
        span = self._start(f"chat {request.model}", self._parent, request.began_at)
        facts: dict[str, Any] = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": request.model,
            "gen_ai.usage.input_tokens": request.usage.input_tokens,
            "gen_ai.usage.output_tokens": request.usage.output_tokens,
        }
        if first_at := request.first_part_at:
            facts["voxline.first_token_ms"] = round((first_at - request.began_at) * 1000)
        self._end(span, facts, request.error, request.ended_at, text=request.text)

    def _open_turn(self, began_at: float, **words: str | None) -> None:
        if self._turn:  # It got no answer of its own.
            self._turn.end()
        self._turn = self._start("turn", self._root, began_at)
        self._turn.set_attributes(self._words(**words))

    def _start(self, name: str, parent: Span | None, at: float | None = None) -> Span:
        context = trace.set_span_in_context(parent or self._root)
        return self._tracer.start_span(name, context, start_time=_ns(at) if at else None)

    def _end(
        self,
        span: Span,
        facts: dict[str, Any] | None = None,
        error: str | None = None,
        at: float | None = None,
        **words: str,
    ) -> None:
        span.set_attributes((facts or {}) | self._words(**words))
        if error:
            _mark_failed(span, error)
        span.end(_ns(at) if at else None)

    def _words(self, **words: str | None) -> dict[str, str]:
        return {f"voxline.{name}": text for name, text in words.items() if text and self._has_words}


def _mark_failed(span: Span, kind: str) -> None:
    span.set_status(StatusCode.ERROR)
    span.set_attribute("error.type", kind)


def _ns(at: float) -> int:
    """Convert a monotonic time to nanoseconds since the epoch."""
    return time.time_ns() - round((time.monotonic() - at) * 1e9)
