"""Has the turn model judge each transcript, and turns its verdicts into evidence."""

import asyncio
import logging
import math
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from ...runtime.tasks import Tasks
from ...stt.protocol import SttError, Transcript
from ..expectation import Expectation
from ..turn_models.interruption import is_callers, is_plain_backchannel
from ..turn_models.protocol import Sound, TurnModel, Verdict
from ..turns.interpretation import Interpretation
from .evidence import BackchannelBegun, Caption, DraftReady, PostEvidence, StablePartial

log = logging.getLogger(__name__)

CERTAIN = 1e-6  # No probability is taken to be nearer than this to 0 or 1.


@dataclass
class Draft:
    """The transcript of a sound that may yet go on, or turn out to be no turn."""

    seconds: float
    pending: list[asyncio.Future] = field(default_factory=list)
    failure: str | None = None


class Judge:
    def __init__(self, model: TurnModel, post: PostEvidence) -> None:
        self._model, self._post, self._tasks = model, post, Tasks()
        self._drafts: dict[int, Draft] = {}
        self.expected = Expectation()
        self._partial_sound: Sound | None = None
        self._glimpse: asyncio.Future[Transcript] | None = None

    def expect_partial(self, sound: Sound) -> None:
        """Note what is known of the sound, for the partial that has been asked for."""
        self._partial_sound = sound

    def take_partial(self, turn: int, transcript: Transcript) -> None:
        self._post(Caption(turn, transcript.text))
        if transcript.is_stable and (sound := self._partial_sound):
            guess = self._model.guess(sound, transcript)
            self._post(StablePartial(turn, self._interpret(guess, sound, transcript)))

    def begin_glimpse(self, turn: int, sound: Sound, words: asyncio.Future[Transcript]) -> None:
        """Report it if a sound's first `words` are a backchannel, unless its draft begins first."""
        self._glimpse = words
        self._tasks.spawn(self._judge_glimpse(turn, sound, words))

    def begin_draft(
        self, turn: int, sound: Sound, final: asyncio.Future[Transcript] | None, seconds: float
    ) -> None:
        """Judge the sound once its transcript has come. Without one, it has no words."""
        if self._glimpse:
            self._glimpse.cancel()
        draft = self._drafts[turn] = Draft(seconds)
        if final:
            # Cancelling `final` itself keeps a recogniser that has not begun from ever doing so.
            draft.pending = [self._tasks.spawn(self._judge(turn, sound, final)), final]
        else:
            self._post(DraftReady(turn, Interpretation("")))

    def end_draft(self, turn: int) -> Draft:
        draft = self._drafts.pop(turn)
        for work in draft.pending:
            work.cancel()
        return draft

    async def close(self) -> None:
        await self._tasks.close()

    async def _judge_glimpse(
        self, turn: int, sound: Sound, words: asyncio.Future[Transcript]
    ) -> None:
        with suppress(SttError):  # The draft will meet it too, and report it.
            transcript = await words
            if is_plain_backchannel(transcript, self._model.guess(sound, transcript), sound):
                self._post(BackchannelBegun(turn))

    async def _judge(self, turn: int, sound: Sound, final: asyncio.Future[Transcript]) -> None:
        try:
            async with aclosing(self._model.judge(sound, final)) as verdicts:
                async for verdict in verdicts:
                    result = self._interpret(verdict, sound, await final)
                    self._post((DraftReady if verdict.is_final else StablePartial)(turn, result))
        except Exception as error:
            if not isinstance(error, SttError):
                log.exception("Transcription raised")
                error = f"Transcription failed ({type(error).__name__})."
            # Whatever the caller said, they should not be talked over, and should hear of this.
            self._drafts[turn].failure = str(error)
            self._post(DraftReady(turn, Interpretation("", interrupts=True, has_failed=True)))

    def _interpret(self, verdict: Verdict, sound: Sound, transcript: Transcript) -> Interpretation:
        """Add what the application knows, which goes before what the model thinks."""
        if verdict.is_garbled:
            return Interpretation("", interrupts=True, is_garbled=True)
        lists = sound.language_of(transcript).turn_words
        goes_on = self.expected.odds_of_going_on(transcript.text, lists)
        is_expected = goes_on is not None
        goes_on = _log_odds(verdict.goes_on) if goes_on is None else goes_on
        interrupts = verdict.interrupts > 0.5
        is_own = is_callers(transcript.text, sound, lists)
        return Interpretation(
            transcript.text,
            interrupts,
            goes_on,
            is_expected=is_expected,
            is_callers=is_own,
            is_faint=sound.is_faint,
        )


def _log_odds(probability: float) -> float:
    """It is rounded, so that odds which a model has set at a threshold are not just below it."""
    probability = min(max(probability, CERTAIN), 1 - CERTAIN)
    return round(math.log(probability / (1 - probability)), 9)
