"""Feeds the caller's utterances to the recogniser, and decides when to ask it for a partial."""

import asyncio
from collections.abc import Callable

from ...media.audio import FRAME_S
from ...stt.protocol import Stt, SttContext, Transcript
from .recent import RecentAudio
from .stages.background import BackgroundStage

PARTIAL_EVERY_FRAMES = 10  # Of voice, and also whenever a pause begins or ends.


class Transcriber:
    def __init__(self, stt: Stt, on_partial: Callable[[int, Transcript], None]) -> None:
        """`on_partial` gets the number of the utterance, and its words so far."""
        self.capabilities = stt.capabilities
        self._turn = self._streamed_until = self._pushed = self._voiced_frames = 0
        self._is_filtered = False  # Whether the background was known when the utterance began.
        self._was_voiced = False
        self.requests = 0
        """How many final transcripts the recogniser has been asked for."""
        self._stream = stt.stream(lambda transcript: on_partial(self._turn, transcript))

    @property
    def voice_s(self) -> float:
        """How much voice the utterance has had."""
        return self._voiced_frames * FRAME_S

    def feed(
        self,
        turn: int,
        start: int,
        audio: RecentAudio,
        background: BackgroundStage,
        to_the_end: bool = False,
    ) -> None:
        """Push the new audio of the utterance `turn`, which is 0 if there is none."""
        has_background = background.is_present
        # An utterance begins again once a background is noticed, so that its words are left out.
        if turn != self._turn or (turn and has_background and not self._is_filtered):
            self._stream.reset()
            self._voiced_frames *= turn == self._turn
            self._turn, self._streamed_until, self._pushed = turn, start, 0
            self._is_filtered = has_background
        # Over a background, only what comes next shows whether a soft frame is the caller's.
        if turn and (to_the_end or not has_background or background.is_near(audio.newest)):
            new = audio.since(self._streamed_until)
            for frame in background.removed_from(new, follow_caller=self._pushed > 0):
                self._stream.push(frame)
                self._pushed += 1
            self._streamed_until = audio.now

    def count(self, is_voiced: bool) -> bool:
        """Count the newest frame, and tell whether a partial is due with it."""
        was_voiced, self._was_voiced = self._was_voiced, is_voiced
        self._voiced_frames += is_voiced
        count, rest = divmod(self._voiced_frames, PARTIAL_EVERY_FRAMES)
        # The first is passed over, since less than two words would show nothing.
        is_due = (is_voiced and count > 1 and not rest) or was_voiced != is_voiced
        return is_due and self.capabilities.partials

    def request_partial(self, context: SttContext) -> None:
        self._stream.request_partial(context, in_pause=not self._was_voiced)

    def flush(self, context: SttContext) -> asyncio.Future[Transcript] | None:
        """Ask for the transcript of all that was pushed. Return None if nothing was."""
        if not self._pushed:
            return None
        self.requests += 1
        return self._stream.flush(context)

    async def close(self) -> None:
        await self._stream.close()
