"""Plays labelled clips to a server, and records what it does with each.

Every clip gets a call of its own, because a server may learn a caller's level, pauses and words.
The call is hung up as soon as the result is known.
"""

import asyncio
import contextlib
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from ..media.audio import FRAME_MS, FRAME_S
from ..media.files import AudioFileError
from . import script
from .base_caller import CallError
from .caller import LOCKED_ADVICE, QUIET_S, RESPONSE_TIMEOUT_S, Event
from .clip_caller import ClipCaller
from .clips import LabelledClip
from .measure import STOPPED_S, Clip, audible_times, longest_pause
from .outcomes import ClipOutcome

# A clip's speech starts this far into a reply, so that there is a reply to interrupt.
INTO_REPLY_S = (1.2, 1.8)
DECISION_S = 2.0  # A server that keeps talking gets this long after a clip to cancel its reply.
GIVEN_UP_S = 4.0  # A reply that is still silent this long after a clip does not go on.
TRANSCRIPT_WAIT_S = 5.0
SAME_LENGTH = (0.85, 1.2)  # A voice varies its pace, and may repeat a word when it resumes.
MAX_FAILURES_IN_A_ROW = 3

Trial = Callable[[ClipCaller, Clip, ClipOutcome], Awaitable[None]]
"""A trial plays the clip on an open call, and fills in the outcome."""


@dataclass
class ClipProbe:
    """Runs a trial for each clip against one server."""

    url: str
    addresses: Sequence[str] = ()
    key: str = field(default="", repr=False)
    setup: Sequence[Event] = ()
    """These events are sent at the start of each call."""
    parallel: int = 1
    new_caller: Callable[[str, Sequence[str], str], ClipCaller] = ClipCaller
    on_outcome: Callable[[ClipOutcome], None] = lambda outcome: None

    def __post_init__(self) -> None:
        self.errors: list[str] = []
        """This collects the error messages that the server sent."""
        self._must_settle, self.was_locked = True, False
        self._has_sent_transcript = False
        self._transcripts_missed = self._failures = 0
        self._reply_lengths: dict[str, float] = {}

    async def run(
        self, clips: Sequence[LabelledClip], trial: Trial | None = None
    ) -> list[ClipOutcome]:
        """Play every clip as its labels say, or with `trial`. Raises CallError if calls fail."""
        async with self._call() as caller:
            self.was_locked = caller.is_locked
            greets = any(packet.audible for packet in caller.heard)
            # A server that sends no events gives no sign of when it is ready to listen.
            self._must_settle = greets or not caller.arrived("session.created")
        outcomes = [_unplayed(clip) for clip in clips]
        waiting = zip(clips, outcomes, strict=True)

        async def work() -> None:
            for clip, outcome in waiting:
                await self._play(clip, outcome, trial)

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(self.parallel):
                    group.create_task(work())
        except* CallError as errors:
            raise errors.exceptions[0] from None
        for outcome in outcomes:
            if self._has_sent_transcript and outcome.heard is None and not outcome.error:
                outcome.heard = ""  # This server sends transcripts, so it heard nothing.
        return outcomes

    @contextlib.asynccontextmanager
    async def _call(self) -> AsyncIterator[ClipCaller]:
        async with self.new_caller(self.url, self.addresses, self.key) as caller:
            try:
                for event in self.setup:
                    caller.send(event)
                if self._must_settle:
                    await asyncio.sleep(QUIET_S)  # Give a greeting time to begin.
                    await caller.wait_reply_end()
                else:
                    await caller.until(lambda: caller.arrived("session.created"), QUIET_S)
                yield caller
            finally:
                self.errors = list(dict.fromkeys([*self.errors, *caller.errors()]))

    async def _play(self, clip: LabelledClip, outcome: ClipOutcome, trial: Trial | None) -> None:
        trial = trial or (self._take_turn if clip.labels.is_turn else self._talk_over_reply)
        try:
            audio = await asyncio.to_thread(clip.read)
            async with self._call() as caller:
                if clip.labels.after:
                    await caller.start_reply(clip.labels.after)
                    await caller.wait_reply_end()
                await trial(caller, audio, outcome)
                outcome.heard = caller.transcript()
            self._has_sent_transcript |= outcome.heard is not None
            self._failures = 0
        except (AudioFileError, CallError) as error:
            self._failures += 1
            if self._failures >= MAX_FAILURES_IN_A_ROW:
                raise CallError(f"{self._failures} calls in a row failed. {error}") from error
            outcome.error = str(error)
        self.on_outcome(outcome)

    async def _take_turn(self, caller: ClipCaller, clip: Clip, outcome: ClipOutcome) -> None:
        began = await time_answer(caller, clip, outcome)
        await self._wait_for_transcripts(caller)
        if began is not None and outcome.is_talked_over:
            outcome.heard_before = caller.transcript(before=began)

    async def _wait_for_transcripts(self, caller: ClipCaller) -> None:
        """Wait for the open turns' transcripts, unless this server has proved to send none."""
        if self._has_sent_transcript or self._transcripts_missed < MAX_FAILURES_IN_A_ROW:
            came = await caller.until(lambda: not caller.owes_transcript(), TRANSCRIPT_WAIT_S)
            self._transcripts_missed += not came

    async def _talk_over_reply(self, caller: ClipCaller, clip: Clip, outcome: ClipOutcome) -> None:
        text = script.statement(len(clip.frames) * FRAME_S + INTO_REPLY_S[1] + 2 * DECISION_S)
        began = await caller.start_reply(text)
        into_reply_s = random.Random(outcome.file).uniform(*INTO_REPLY_S)
        await asyncio.sleep(into_reply_s - clip.first * FRAME_S)
        start, end = await caller.speak(clip)
        if not any(at <= start for at in audible_times(caller.heard, start - INTO_REPLY_S[0] / 2)):
            problem = "The reply had fallen silent before the clip could be played over it."
            raise CallError(f"{problem} {LOCKED_ADVICE}" if caller.is_locked else problem)
        await caller.until(lambda: _is_decided(caller, began, end), GIVEN_UP_S)
        audible = audible_times(caller.heard, began)
        since = max((at for at in audible if at <= start), default=start)
        hole_s = longest_pause([at for at in audible if at >= since])
        if audible[-1] <= end + STOPPED_S and not audible_times(caller.heard, _ago(STOPPED_S)):
            cancelled = "completed" not in caller.reply_statuses(began)
        elif caller.reports_replies:
            cancelled = caller.has_cancelled(began)
        else:
            cancelled = hole_s >= STOPPED_S and not await self._is_said_whole(caller, text, began)
        outcome.cancelled = cancelled or caller.has_cancelled(began)
        if not outcome.cancelled:
            outcome.hole_ms = round(1000 * hole_s, 1)
        elif not outcome.interrupts:  # What the server heard explains its mistake.
            await self._wait_for_transcripts(caller)

    async def _is_said_whole(self, caller: ClipCaller, text: str, began: float) -> bool:
        """Tell a reply that resumed from a new answer, by the audio alone.

        A reply that resumed is audible for as long, in all, as when nobody talks over it.
        """
        heard_s = await _audible_s(caller, began)
        if text not in self._reply_lengths:
            async with self._call() as other:
                self._reply_lengths[text] = await _audible_s(other, await other.start_reply(text))
        return SAME_LENGTH[0] <= heard_s / self._reply_lengths[text] <= SAME_LENGTH[1]


async def time_answer(caller: ClipCaller, clip: Clip, outcome: ClipOutcome) -> float | None:
    """Play a turn, and note its wait or where it was talked over. Return when the answer began."""
    start, end = await caller.speak(clip)
    began = await caller.answer_began(start, RESPONSE_TIMEOUT_S)
    if began is not None and began <= end:
        outcome.talked_over_at_ms = round(clip.first * FRAME_MS + 1000 * (began - start))
        # The rest of the clip may become another turn, whose words count too.
        await caller.until(lambda: caller.arrived("response.created", end), DECISION_S)
    elif began is not None:
        outcome.voice_to_voice_ms = round(1000 * (began - end), 1)
    return began


def _is_decided(caller: ClipCaller, began: float, end: float) -> bool:
    """Return whether the reply has been cancelled, or is clearly going on after the clip's end."""
    if caller.has_cancelled(began):
        return True
    if caller.is_paused or not audible_times(caller.heard, max(end, _ago(3 * FRAME_S))):
        return False
    resumed = caller.arrived("speech.resumed", end, before=_ago(STOPPED_S))
    return bool(resumed) or time.monotonic() > end + DECISION_S


async def _audible_s(caller: ClipCaller, began: float) -> float:
    await caller.wait_reply_end()
    return FRAME_S * len(audible_times(caller.heard, began))


def _ago(seconds: float) -> float:
    return time.monotonic() - seconds


def _unplayed(clip: LabelledClip) -> ClipOutcome:
    labels = clip.labels
    phrases = [phrase for phrase in labels.phrases or () if phrase]
    return ClipOutcome(labels.file, labels.text, phrases, labels.interrupts, labels.is_spoken)
