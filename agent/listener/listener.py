"""Listens to one call's caller, or to a room, and gives the turn machine its evidence.

    microphone: cancel echo > find voice > rule out what is left of the echo
    then, of whoever has the floor: follow the caller > recognise > judge

In a room each participant has a microphone, and `participants.py` picks whose frames go on.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ...languages.english import ENGLISH
from ...media.audio import FRAME_S, HEAR_RATE, Samples
from ...media.inbound import SILENT_FRAME
from ...media.mixer import MAX_VOICES
from ...runtime.endpoint_errors import for_caller
from ...stt.protocol import SttCapabilities, SttContext
from .. import events
from ..expectation import Expectation
from ..models.shared import Models
from ..turn_models.protocol import Sound
from ..turns.decisions import Follow, Transcribe
from ..turns.thresholds import WORD_VOICE
from .evidence import PostEvidence
from .judge import Judge
from .microphone import Microphone, usual_stages
from .participants import Participants
from .played import PlayedAudio
from .recent import RecentAudio
from .stages.background import BackgroundStage
from .stages.stage import HeardFrame
from .transcriber import Transcriber

log = logging.getLogger(__name__)


class Listener:
    def __init__(self, models: Models, post: PostEvidence, emit: events.Emit) -> None:
        self._emit, self._server_vocabulary = emit, models.vocabulary
        self.played, self.recent = PlayedAudio(), RecentAudio()
        self.microphone = Microphone(usual_stages(models.vad))
        self.room = Participants(partial(usual_stages, models.vad))
        self._judge = Judge(models.turn_model, post)
        self._transcriber = models.stt and Transcriber(models.stt, self._judge.take_partial)
        self._begun = self._newest = HeardFrame(SILENT_FRAME)
        self._background, self._ignores_background = BackgroundStage(), True
        self._backgrounds: dict[str | None, BackgroundStage] = {}  # Of the other participants.
        self._contested = 0  # The last sound that had to be judged before it could be a turn.
        self.participant: str | None = None
        """Who is being listened to, in a room whose streams come apart."""
        self.vocabulary: Sequence[str] = ()
        self.language = ENGLISH
        """The call's language, which holds unless the recogniser detects another."""

    @property
    def transcripts_requested(self) -> int:
        return self._transcriber.requests if self._transcriber else 0

    @property
    def has_background(self) -> bool:
        return self._background.is_present

    def expect(self, expectation: Expectation) -> None:
        self._judge.expected = expectation

    def ignore_background(self, on: bool) -> None:
        if on != self._ignores_background:
            self._ignores_background, self._background = on, BackgroundStage()

    def turn_to(self, participant: str | None) -> None:
        """Take the next frames as this participant's, whose voice is no measure of another's."""
        if participant != self.participant:
            self._backgrounds[self.participant] = self._background
            self._background = self._backgrounds.pop(participant, None) or BackgroundStage()
            self.participant = participant
            if len(self._backgrounds) > MAX_VOICES:
                del self._backgrounds[next(iter(self._backgrounds))]

    def begin(self, pcm: Samples) -> bool:
        """Take the caller's next 20 ms. Return True if `finish` should wait for other calls."""
        self._begun = HeardFrame(pcm, self.played.read())
        return self.microphone.begin(self._begun)

    def finish(self) -> HeardFrame:
        self.microphone.finish(self._begun)
        return self._begun

    def hear_room(self, frames: Mapping[str, Samples], may_switch: bool) -> Iterator[HeardFrame]:
        """Take each participant's next 20 ms, and return the frames that may be heard now."""
        self.room.add(frames, self.played.read(), may_switch)
        self.turn_to(self.room.current)
        return self.room.take()

    def score(self, frame: HeardFrame, needed_from: int) -> float:
        """Return the probability that the frame is the caller's speech, and keep its audio."""
        if self._ignores_background:
            self._background.process(frame)
        self._newest = frame
        self.recent.add(frame, needed_from)
        if frame.echoed:
            self.recent.erase(frame.echoed)
            if self._transcriber:
                self._transcriber.begin_again()
        return frame.voice

    def follow(self, sound: Follow) -> bool:
        """Pass the newest frame on to the recogniser, and tell whether a partial is due."""
        if not (transcriber := self._transcriber):
            return False
        transcriber.feed(sound.turn, sound.start, self.recent, self._background)
        looks_again = sound.looks_again and transcriber.capabilities.features
        return (transcriber.count(self._newest.is_voiced) or looks_again) and sound.has_floor

    def request_partial(self, agent_text: str) -> None:
        if transcriber := self._transcriber:
            self._judge.expect_partial(sound := self._sound(transcriber.voice_s, agent_text))
            transcriber.request_partial(self._context(sound))

    def glimpse(self, sound: Follow, agent_text: str) -> None:
        """Have the beginning of a sound recognised, if that is quick and can be trusted."""
        transcriber = self._transcriber
        if not (transcriber and transcriber.capabilities.features):
            return
        so_far = self._sound(transcriber.voice_s, agent_text, over_reply=True)
        is_clear = not self.recent.was_over_echo(sound.start)
        if is_clear and (words := transcriber.flush(self._context(so_far))):
            self._judge.begin_glimpse(sound.turn, so_far, words)

    def transcribe(self, request: Transcribe, agent_text: str) -> None:
        """Start a draft transcript of the utterance, up to the newest frame."""
        frames, final = self.recent.since(request.start), None
        background = self._background
        background.reconsider(len(frames))
        are_out = background.left_out(len(frames))
        own = [frame for frame, is_out in zip(frames, are_out, strict=True) if not is_out]
        sound = self._sound(request.voice / HEAR_RATE, agent_text, own, request.contested)
        self._contested = request.turn if request.contested else self._contested
        over_echo = request.turn == self._contested and self.recent.was_over_echo(request.start)
        sound = replace(sound, is_faint=background.is_faint(len(frames)), over_echo=over_echo)
        if transcriber := self._transcriber:
            transcriber.feed(request.turn, request.start, self.recent, background, True)
            if min(request.voice, self.recent.voice_since(request.start)) >= WORD_VOICE:
                final = transcriber.flush(self._context(sound))
        self._judge.begin_draft(request.turn, sound, final, len(frames) * FRAME_S)

    def discard(self, turn: int) -> None:
        self._judge.end_draft(turn)

    def accept(self, turn: int, text: str | None) -> None:
        """Report a closed turn's transcript. Until now it was a draft, which leaves no trace."""
        draft = self._judge.end_draft(turn)
        if text:
            self.expect(Expectation())
        if text is None:
            message = draft.failure or "Transcription took too long: the server is overloaded."
            log.warning("A turn was lost: %s", message)
            self._emit(events.TranscriptionFailed(turn, for_caller(message)))
        elif self._transcriber:
            self._emit(events.Transcribed(turn, text, draft.seconds))

    async def close(self) -> None:
        await self._judge.close()
        if self._transcriber:
            await self._transcriber.close()

    def _sound(
        self,
        voice_s: float,
        agent_text: str,
        frames: Sequence[Samples] = (),
        over_reply: bool = False,
    ) -> Sound:
        return Sound(
            frames=frames,
            voice_s=voice_s,
            agent_text=agent_text,
            language=self.language,
            recogniser=self._transcriber.capabilities if self._transcriber else SttCapabilities(),
            over_reply=over_reply,
        )

    def _context(self, sound: Sound) -> SttContext:
        return SttContext(
            vocabulary=[
                *self._judge.expected.vocabulary,
                *self.vocabulary,
                *self._server_vocabulary,
            ],
            agent_text=sound.agent_text,
            voice_s=sound.voice_s,
            expects_digits=self._judge.expected.dictation == "digits",
            over_reply=sound.over_reply,
        )
