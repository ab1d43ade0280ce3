"""Adapts a recogniser that takes a whole utterance to the streaming protocol.

With time to spare, it is run while the caller speaks, and each result is the next run's draft. The
last such run starts as a pause begins, and is the final transcript if only silence has followed.
"""

import asyncio
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..media.audio import FRAME_MS, HEAR_RATE, Samples
from ..runtime.tasks import Tasks
from .copying import may_repeat, sound_alike
from .protocol import MAX_UTTERANCE_S, MIN_WORD_S, Stt, SttContext, SttError, SttStream, Transcript
from .segments import ends_in_dictation, ends_quietly, joined, quietest_cut, without_last_word

# The transcript of this much audio, up to a pause, is kept. Later flushes transcribe only the rest.
# A pause inside a number or a spelling is passed over, unless that leaves too much to transcribe.
SEGMENT_S, LONG_SEGMENT_S = 5, 20
# Less audio than this after a segment, as in "check|book", is misheard alone, so it is joined on.
SHORT_REST_S, JOINED_SEGMENT_S = 1, 10
PARTIAL_S = 7  # A partial is made from at most this much audio, to keep up with the caller.
RECORDING_S = 10  # A shorter upload costs no more than a turn, and is treated as one.
LANGUAGE_VOICE_S = 1  # A language that is detected in more speech than this holds for the call.


def came_at_once(audio_s: float, began_at: float) -> bool:
    """Tell whether this is long audio that came far faster than it could have been spoken."""
    return audio_s > RECORDING_S and audio_s > 2 * (time.monotonic() - began_at)


class UtteranceStt(Stt):
    """The base class of a recogniser that transcribes finished audio."""

    @abstractmethod
    async def transcribe(self, pcm: Samples, context: SttContext) -> Transcript:
        """Return the words in `pcm`, which is at 16 kHz. Raises SttError."""

    def has_spare_time(self, at_once: bool = False) -> bool:
        """Tell whether an extra run would cost nothing. One `at_once` replaces any partial."""
        return False

    async def transcribe_partial(self, pcm: Samples, context: SttContext) -> Transcript:
        """Return the words of speech that may go on. It may be rough, if that is quicker."""
        return await self.transcribe(pcm, context)

    def stream(self, on_partial: Callable[[Transcript], None]) -> SttStream:
        return _BufferedStream(self, on_partial)


@dataclass(frozen=True)
class _Kept:
    """The start of an utterance, whose transcript is not made again."""

    text: str = ""
    samples: int = 0
    voice_s: float = 0


class _Utterance:
    def __init__(self) -> None:
        self.frames = deque[Samples](maxlen=MAX_UTTERANCE_S * 1000 // FRAME_MS)
        self.began_at = time.monotonic()
        self.kept = _Kept()
        self.segment_task: asyncio.Task[None] | None = None
        self._last_segment: tuple[_Kept, str] | None = None  # What came before it, and its words.
        # The same for partials, which need no pause to keep a part, since they are only a guess.
        self.rough_text, self.rough_samples = "", 0
        self.draft = ""  # The latest guess at the words after `kept.text`.
        # The length of the audio at the start of a pause, and its transcript.
        self.early: tuple[int, asyncio.Task[Transcript | None]] | None = None

    @property
    def is_recording(self) -> bool:
        return came_at_once(len(self.frames) * FRAME_MS / 1000, self.began_at)

    def keep(self, text: str, samples: int, voice_s: float) -> None:
        """Keep `text` as the transcript of the segment that ends at `samples`."""
        self._last_segment = self.kept, text
        self._go_on_from(_Kept(joined(self.kept.text, text), samples, voice_s), draft="")

    def join_short_rest(self, samples: int) -> None:
        """Give up the last segment if too little follows it, up to `samples`, to be heard alone."""
        if self._last_segment and samples - self.kept.samples < SHORT_REST_S * HEAR_RATE:
            (before, text), self._last_segment = self._last_segment, None
            if samples - before.samples < JOINED_SEGMENT_S * HEAR_RATE:
                self._go_on_from(before, draft=text)

    def _go_on_from(self, kept: _Kept, draft: str) -> None:
        self.kept, self.draft = kept, draft
        self.rough_text, self.rough_samples = "", kept.samples

    def drop_early(self) -> None:
        if self.early:
            self.early[1].cancel()
            self.early = None


class _BufferedStream:
    def __init__(self, stt: UtteranceStt, on_partial: Callable[[Transcript], None]) -> None:
        self._stt, self._on_partial = stt, on_partial
        self._utterance, self._tasks = _Utterance(), Tasks()
        self._language: str | None = None
        self._segment_task: asyncio.Task[None] | None = None  # Later flushes need its language.
        self._partial_task: asyncio.Task[None] | None = None

    def push(self, frame: Samples) -> None:
        if not self._utterance.frames:
            self._utterance.began_at = time.monotonic()
        self._utterance.frames.append(frame)

    def request_partial(self, context: SttContext, in_pause: bool = False) -> None:
        utterance = self._utterance
        utterance.drop_early()
        is_free = in_pause or not self._partial_task or self._partial_task.done()
        is_live = utterance.frames and not utterance.is_recording
        if not (is_free and is_live and self._stt.has_spare_time(at_once=in_pause)):
            return
        self._cancel_partial()
        if not in_pause:
            self._partial_task = self._tasks.spawn(self._make_partial(context))
        elif not self._segment_task or self._segment_task.done():
            pcm = np.concatenate(utterance.frames)
            task = asyncio.create_task(self._transcribe_early(utterance, pcm, context))
            utterance.early = len(pcm), self._tasks.keep(task)

    def flush(self, context: SttContext) -> asyncio.Future[Transcript]:
        self._cancel_partial()
        utterance, result = self._utterance, asyncio.Future[Transcript]()
        pcm = np.concatenate(utterance.frames)

        async def resolve() -> None:
            if result.cancelled():
                return
            try:
                transcript = await self._transcribe(utterance, pcm, context)
                if not result.done():
                    result.set_result(transcript)
            except Exception as error:
                if not result.done():
                    result.set_exception(error)
                elif not isinstance(error, SttError):
                    raise  # Nobody waits for it any more, so it is only logged.

        def stop(_: object) -> None:
            # A segment is still worth finishing when the caller goes on, but not once its turn has
            # been given up: all later turns would wait for it.
            if task is not utterance.segment_task:
                task.cancel()
            if utterance.segment_task and utterance is not self._utterance:
                utterance.segment_task.cancel()

        task = self._tasks.spawn(resolve())
        result.add_done_callback(stop)
        return result

    def reset(self) -> None:
        self._cancel_partial()
        self._utterance = _Utterance()

    async def close(self) -> None:
        await self._tasks.close()

    def _cancel_partial(self) -> None:
        if self._partial_task:
            self._partial_task.cancel()

    async def _make_partial(self, context: SttContext) -> None:
        utterance, most = self._utterance, PARTIAL_S * HEAR_RATE
        start, before = utterance.rough_samples, utterance.rough_text
        if not len(new := np.concatenate(utterance.frames)[start:]):
            return
        if is_long := len(new) > most:
            new = new[: quietest_cut(new, most)]
        context = replace(
            context,
            earlier_text=joined(utterance.kept.text, before),
            draft=utterance.draft.removeprefix(before.rstrip(".")).lstrip(". "),
            voice_s=len(new) / HEAR_RATE,
            language=self._language,
        )
        part = await self._stt.transcribe_partial(new, context)
        if start != utterance.rough_samples:  # A transcript has overtaken it.
            return
        text = joined(before, part.text)
        if is_long:  # This text ends before the last partial did, so it is not shown by itself.
            utterance.rough_text, utterance.rough_samples = text, start + len(new)
        elif part.text:
            utterance.draft = text
            if words := without_last_word(part.text):
                shown = joined(utterance.kept.text, joined(before, words))
                self._on_partial(replace(part, text=shown))

    async def _transcribe_early(
        self, utterance: _Utterance, pcm: Samples, context: SttContext
    ) -> Transcript | None:
        if not self._has_new_words(utterance, context):
            return None
        utterance.join_short_rest(len(pcm))
        try:
            part = await self._transcribe_rest(utterance, pcm, context)
        except SttError:  # The final transcript will meet it too, and report it.
            return None
        if utterance is self._utterance and part.text:
            text = joined(utterance.kept.text, part.text)
            self._on_partial(replace(part, text=text, is_stable=True))
        return part

    async def _transcribe(
        self, utterance: _Utterance, pcm: Samples, context: SttContext
    ) -> Transcript:
        (heard, early), utterance.early = utterance.early or (0, None), None
        if self._segment_task:
            await asyncio.wait([self._segment_task])
        if not self._has_new_words(utterance, context):
            return Transcript(utterance.kept.text)
        utterance.join_short_rest(len(pcm))
        new, voice_s = pcm[utterance.kept.samples :], context.voice_s - utterance.kept.voice_s
        if len(new) >= SEGMENT_S * HEAR_RATE:
            self._segment_task = utterance.segment_task = asyncio.current_task()
        part = await early if early else None
        # A doubtful early transcript is made again, with the silence that has followed.
        doubtful = self._stt.capabilities.confidence.doubtful_end
        if not part or part.is_below(doubtful) or not ends_quietly(pcm, heard):
            part = await self._transcribe_rest(utterance, pcm, context)
        # The part's words are timed from its own start.
        words = None if utterance.kept.samples else part.words
        whole = replace(part, text=joined(utterance.kept.text, part.text), words=words)
        if voice_s > LANGUAGE_VOICE_S:
            self._language = part.language
        enough_s = LONG_SEGMENT_S if ends_in_dictation(part.text) else SEGMENT_S
        if len(new) >= enough_s * HEAR_RATE:
            utterance.keep(part.text, len(pcm), context.voice_s)
        if utterance is self._utterance and whole.text:
            self._on_partial(whole)
        return whole

    def _has_new_words(self, utterance: _Utterance, context: SttContext) -> bool:
        voice_s = round(context.voice_s - utterance.kept.voice_s, 3)
        return not utterance.kept.text or voice_s >= MIN_WORD_S

    async def _transcribe_rest(
        self, utterance: _Utterance, pcm: Samples, context: SttContext
    ) -> Transcript:
        """Transcribe what follows the kept text, with the latest guess as a draft."""
        rest = replace(
            context,
            voice_s=context.voice_s - utterance.kept.voice_s,
            language=context.language or self._language,
            earlier_text=utterance.kept.text,
            draft=utterance.draft,
            is_recording=utterance.is_recording,
        )
        part = await self._transcribe_checked(pcm[utterance.kept.samples :], rest)
        utterance.draft = part.text
        return part

    async def _transcribe_checked(self, pcm: Samples, context: SttContext) -> Transcript:
        """Transcribe, and keep words from the context only if the like is heard without it."""
        transcript, stated = await self._stt.transcribe(pcm, context), self._stt.capabilities
        if not (stated.copies_context and may_repeat(transcript, context, stated.confidence)):
            return transcript
        bare = replace(
            context, vocabulary=(), agent_text="", earlier_text="", draft=transcript.text
        )
        unprompted = await self._stt.transcribe(pcm, bare)
        return transcript if sound_alike(transcript.text, unprompted.text) else unprompted
