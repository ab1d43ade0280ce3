"""Feeds the caller's utterances to the recogniser, and decides when to ask it for a partial."""

import asyncio
from collections.abc import Callable

from ...media.audio import FRAME_S, HEAR_FRAME, HEAR_RATE
from ...media.inbound import SILENT_FRAME
from ...stt.protocol import Stt, SttContext, Transcript
from ...stt.utterance import RECORDING_S
from .recent import RecentAudio
from .stages.background import BackgroundStage

PARTIAL_EVERY_FRAMES = 10  # Of voice, and also whenever a pause begins or ends.
# An utterance is pushed again if hindsight has changed its mind about more frames than this. A long
# one is not, since the caller would wait for all of it to be recognised anew.
MAX_MISJUDGED_FRAMES = 8


class Transcriber:
    def __init__(self, stt: Stt, on_partial: Callable[[int, Transcript], None]) -> None:
        """`on_partial` gets the number of the utterance, and its words so far."""
        self.capabilities = stt.capabilities
        self._turn = self._streamed_until = self._pushed = self._voiced_frames = 0
        self._left_out: set[int] = set()  # Where the frames begin that hold only a background.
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
        if turn != self._turn:
            self._turn, self._voiced_frames = turn, 0
            self._begin(start)
        # Only what comes after a background's voice shows how much of it to leave out.
        if not turn or (background.is_sounding and not to_the_end):
            return
        if to_the_end:
            out = _left_out_since(start, audio, background)
            changed = [at for at in out ^ self._left_out if start <= at < self._streamed_until]
            is_short = audio.now - start < RECORDING_S * HEAR_RATE
            if len(changed) > MAX_MISJUDGED_FRAMES and is_short:
                self._begin(start)
        new = audio.since(self._streamed_until)
        if len(new) > 1:
            self._left_out |= _left_out_since(self._streamed_until, audio, background)
        for ago, frame in zip(range(len(new), 0, -1), new, strict=True):
            is_out = audio.now - ago * HEAR_FRAME in self._left_out
            # Silence stands in for a background, since the turn model listens for the pause.
            if self._pushed or not is_out:
                self._stream.push(SILENT_FRAME if is_out else frame)
                self._pushed += 1
        self._streamed_until = audio.now

    def begin_again(self) -> None:
        """Have the next `feed` push the utterance from its start, since its audio has changed."""
        self._turn = 0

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

    def _begin(self, start: int) -> None:
        self._stream.reset()
        self._streamed_until, self._pushed, self._left_out = start, 0, set()


def _left_out_since(start: int, audio: RecentAudio, background: BackgroundStage) -> set[int]:
    """Return where each frame begins that holds only a background."""
    is_out = background.left_out((audio.now - start) // HEAR_FRAME)
    return {audio.now - ago * HEAR_FRAME for ago, out in enumerate(is_out[::-1], 1) if out}
