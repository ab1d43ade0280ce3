"""Decides who may speak now. It does no I/O, and counts time in the caller's samples.

The caller is in one of three states, and each has an exit:

    quiet --a voiced frame--> sound --it means something--> turn --silence, or too long--> quiet
                                `--a blip, a backchannel or noise--> quiet

A sound makes the reply give way at once. A turn cancels it; anything less lets it go on. One
reply plays at a time, and one starts only while the caller is quiet.

In the first words of an answer, the caller may just be going on with the turn that it answers. A
sound that begins there needs less to become a turn.
"""

from dataclasses import dataclass
from typing import Any

from ...media.audio import HEAR_FRAME
from . import thresholds as limit
from .decisions import (
    Accept,
    CloseTurn,
    Decision,
    Discard,
    Follow,
    OpenTurn,
    Prepare,
    Transcribe,
    Withdraw,
)
from .endpointing import Endpointer
from .interpretation import Interpretation
from .replies import Queued, ReplyQueue
from .turn_end import TurnEnd, end_after, end_without_transcript

_BY_CLIENT = TurnEnd("commit")


@dataclass
class _Sound:
    turn: int
    start: int
    voice_end: int
    contested: bool = False
    may_continue: bool = False
    """It began in the first words of an answer to the same caller."""
    voice: int = 0
    is_turn: bool = False
    has_stable_partial: bool = False
    seems_backchannel: bool = False
    excused_voice: int = 0
    """The voice after which the reply went on, because its transcript was late."""


@dataclass
class _Draft:
    result: Interpretation | None = None
    ready_at: int = 0
    """When its first result came."""
    deadline: int | None = None
    """Set when its turn closes."""
    wants_answer: bool = True


class TurnMachine:
    """Each method takes one event, and returns the decisions that follow from it."""

    def __init__(self, transcribes: bool = True) -> None:
        self.now = 0
        self.interruptible = True
        """Whether the caller can cut off replies that start from now on."""
        self.auto_answer = True
        """Whether a turn is answered without the client asking for it."""
        self.after_cut = 0
        """How long no reply starts after a turn has cancelled one."""
        self.has_waiting_speech = False
        """Whether somebody else has spoken, and is yet to be heard. No reply starts meanwhile."""
        self.answer_is_new = False
        """Whether the reply answers this caller, and has done too little to be worth keeping."""
        self.awaits_greeting = False
        """Whether a greeting will be queued when the call connects. Nothing starts before it."""
        self.takes_buffers = False
        """Whether the client sends its audio itself, and so may commit it without any press."""
        self.endpointer = Endpointer()
        self._transcribes = transcribes
        self._sound: _Sound | None = None
        self._sounds = 0
        self._last_turn_end = self._last_voice_end = 0
        self._drafts: dict[int, _Draft] = {}
        self._replies = ReplyQueue()
        self._pressed: _Sound | None = None  # Under push-to-talk, what the next commit will take.
        self._parts: dict[int, tuple[_Sound, _Draft]] = {}  # What came before it in a long press.
        self._commit_at: int | None = None
        self.is_button_down = False
        self._held_until = 0  # While the button is down and in use, no reply starts.
        self._free_at = 0

    @property
    def busy(self) -> bool:
        """Whether a reply is under way or waiting."""
        coming = any(draft.wants_answer for draft in self._closed_turns())
        return self._replies.is_busy or coming

    @property
    def push_to_talk(self) -> bool:
        return self._pressed is not None

    @property
    def has_input(self) -> bool:
        return bool(self._sound or self._pressed)

    @property
    def voiced_turn(self) -> int:
        """The number of the sound that the caller is making, or 0 if they have made none."""
        sound = self._sound or self._pressed
        return sound.turn if sound and sound.voice else 0

    @property
    def has_floor(self) -> bool:
        """Whether the caller is in a turn, or has spoken since they pressed the talk button."""
        if self._sound:
            return self._sound.is_turn
        return self.is_button_down and bool(self.voiced_turn)

    @property
    def is_speaking(self) -> bool:
        """Whether the caller is making a sound, or has just begun a push-to-talk turn."""
        if not ((sound := self._pressed) and sound.voice):
            return bool(self._sound)
        # A press may never be committed, so it must hold nothing up for long.
        is_recent = self.now - sound.voice_end < limit.HELD_SILENCE
        is_meant = self.is_button_down or self.takes_buffers
        return is_meant and is_recent and sound.voice < limit.UNCOMMITTED_VOICE

    @property
    def is_voiced(self) -> bool:
        """Whether the caller's newest frame had a voice that counts."""
        sound = self._sound or self._pressed
        return bool(sound and sound.voice_end == self.now and self.is_speaking)

    @property
    def has_unknown_words(self) -> bool:
        """Whether anybody has made a sound whose meaning is not known yet."""
        return self.is_speaking or bool(self._drafts or self._commit_at or self.has_waiting_speech)

    @property
    def needed_from(self) -> int:
        """Where the current sound starts. No earlier audio will be asked for."""
        sound = self._sound or self._pressed
        return sound.start if sound else self.now - limit.PRE_ROLL - HEAR_FRAME

    def hear(self, probability: float) -> list[Decision]:
        """Take the VAD's score of the caller's next 20 ms. Only this advances the time."""
        self.now += HEAR_FRAME
        voiced = probability >= limit.VOICED
        if self._pressed:
            decisions = self._hear_pressed(self._pressed, voiced)
        else:
            decisions = self._voice() if voiced else self._silence()
        if (sound := self._sound) and self.now - sound.start >= limit.MAX_TURN:
            decisions += self._close_turn(sound, TurnEnd("length_limit"))
            self._sound = self._new_sound()  # The caller has not finished, so keeps the floor.
        # A stalled reply's apology comes before whatever is waiting, so nothing starts with it.
        return decisions + (self._replies.abandon_if_stalled(self.now) or self._advance())

    def follow(self) -> Follow:
        """Say what the newest frame is part of."""
        sound, looks_again = self._sound, False
        if sound and self.now - sound.voice_end == limit.SECOND_LOOK_SILENCE:
            result = (draft := self._drafts.get(sound.turn)) and draft.result
            wait = self.endpointer.wait(result.goes_on) if result and result.text else 0
            looks_again = wait >= limit.SECOND_LOOK_SILENCE + limit.SECOND_LOOK_TIME
        is_waited_for = sound and sound.contested and not (sound.is_turn or sound.may_continue)
        is_due = sound and self.is_voiced and sound.voice == limit.GLIMPSE_VOICE
        glimpses = bool(is_waited_for and is_due)
        return Follow(self.voiced_turn, self.needed_from, self.has_floor, looks_again, glimpses)

    def glimpsed_backchannel(self, turn: int) -> list[Decision]:
        """Let the reply go on under a sound that has begun as a backchannel. Its draft decides."""
        sound = self._sound
        if not sound or sound.turn != turn or sound.voice >= limit.BACKCHANNEL_VOICE:
            return []
        sound.seems_backchannel = True
        return self._replies.hold(yielding=False)

    def transcribed(self, turn: int, result: Interpretation) -> list[Decision]:
        if turn in self._parts:
            self._parts[turn][1].result = result
        if not (draft := self._drafts.get(turn)):
            return []
        draft.result, draft.ready_at = result, draft.ready_at or self.now
        decisions = self._silence() if self._sound and self._sound.turn == turn else []
        return decisions + self._prepare(turn, result) + self._advance()

    def partly_transcribed(self, turn: int, result: Interpretation) -> list[Decision]:
        """Take a stable partial. Before the draft it can begin an answer. After the draft it is a
        second look at the silence."""
        sound, draft = self._sound, self._drafts.get(turn)
        if not sound or sound.voice_end == self.now:
            return []
        if draft and draft.result:
            if self.now - sound.voice_end >= limit.SECOND_LOOK_SILENCE:
                draft.result = draft.result.with_second_look(result)
            return []
        decisions = self._prepare(turn, result)
        sound.has_stable_partial |= bool(decisions)
        return decisions

    def queue_speech(
        self, reply: Any, interruptible: bool = True, is_urgent: bool = False
    ) -> list[Decision]:
        """Queue `reply`, which comes back in `StartSpeech` or `Cancel` and is never looked into.

        Unless it `is_urgent`, it follows the answer to what the caller is saying now.
        """
        after_answer = not is_urgent and bool(self._sound or self.has_floor)
        self._replies.texts.append(Queued(reply, interruptible, after_answer))
        return self._advance()

    def withdraw_speech(self, reply: Any) -> bool:
        """Take `reply` out of the queue. Return False if it was not there."""
        return self._replies.withdraw(reply)

    def request_answer(self, has_new_words: bool = True) -> list[Decision]:
        return self._replies.request_answer(self.now, has_new_words) or self._advance()

    def reply_played(self, ending: bool = False) -> None:
        """Note that a frame of the reply went out. It is `ending` during its last word."""
        self._replies.played(self.now, ending)
        self._last_voice_end = 0

    def reply_waits(self) -> None:
        """Note that the reply is silent for a reason, and has not stalled."""
        self._replies.wait_longer(self.now)

    def reply_finished(self) -> list[Decision]:
        self._replies.finish()
        return self._advance()

    def cancel(self) -> list[Decision]:
        """Drop the reply, the queue and every answer that is owed."""
        for draft in self._closed_turns():
            draft.wants_answer = False
        return self._replies.cancel()

    def set_push_to_talk(self, on: bool) -> list[Decision]:
        if on == self.push_to_talk:
            return []
        decisions = self._commit(self._pressed) if self._pressed and self._commit_at else []
        if sound := self._sound:
            is_turn = sound.is_turn
            decisions += self._close_turn(sound, _BY_CLIENT) if is_turn else self._dismiss(sound)
        self._pressed, self._held_until = self._new_sound() if on else None, 0
        self.is_button_down = False
        return decisions + self._drop_parts() + self._advance()

    def press(self, holds_floor: bool = True) -> list[Decision]:
        """Start the next turn here, as when the talk button is pressed."""
        if sound := self._sound:
            sound.voice = 0  # A turn that has opened must close, but with no words.
            decisions = self._dismiss(sound)
            decisions += self._close_turn(sound, _BY_CLIENT) if sound.is_turn else []
            return decisions + self._advance()
        decisions = self._commit(self._pressed) if self._pressed and self._commit_at else []
        if self._pressed:
            self._pressed, self.is_button_down = self._new_sound(), True
            self._held_until = self.now + limit.HELD_SILENCE * holds_floor
        return decisions + self._drop_parts()

    def release(self, at_once: bool = False) -> list[Decision]:
        """End the turn here, as when the talk button is released. It gets no automatic answer."""
        if sound := self._sound or (self._pressed if at_once else None):
            return self._commit(sound) + self._advance()
        if self._pressed:
            self._commit_at = self._commit_at or self.now + limit.COMMIT_DELAY
        return []

    def _new_sound(self) -> _Sound:
        self._sounds += 1
        start = max(self.now - HEAR_FRAME - limit.PRE_ROLL, self._last_turn_end, 0)
        return _Sound(self._sounds, start, self.now)

    def _hear_pressed(self, sound: _Sound, voiced: bool) -> list[Decision]:
        if voiced:
            sound.voice, sound.voice_end = sound.voice + HEAR_FRAME, self.now
            if self.now < self._held_until:
                self._held_until = self.now + limit.HELD_SILENCE
        is_full = self.has_floor and self.now - sound.start >= limit.MAX_TURN
        if is_full and len(self._parts) < limit.MAX_PRESSED_PARTS:
            decisions = self._transcribe(sound)
            self._parts[sound.turn] = sound, self._drafts.pop(sound.turn)
            self._pressed = self._new_sound()
            return decisions
        # Silence before the first word is of no use, and the rest is bounded.
        kept = limit.MAX_TURN if sound.voice else limit.PRE_ROLL + HEAR_FRAME
        sound.start = max(sound.start, self.now - kept)
        return self._commit(sound) if self._commit_at and self.now >= self._commit_at else []

    def _commit(self, sound: _Sound) -> list[Decision]:
        decisions: list[Decision] = []
        parts, self._parts = self._parts, {}
        self._drafts |= {turn: draft for turn, (_, draft) in parts.items()}
        for part in [*(part for part, _ in parts.values()), sound]:
            decisions += self._close_turn(part, _BY_CLIENT)
            self._drafts[part.turn].wants_answer = False
        if self._pressed:
            self._pressed, self._commit_at, self._held_until = self._new_sound(), None, 0
            self.is_button_down = False
        return decisions

    def _drop_parts(self) -> list[Decision]:
        parts, self._parts = self._parts, {}
        return [Discard(turn) for turn in parts]

    def _voice(self) -> list[Decision]:
        if not (sound := self._sound):
            sound = self._sound = self._new_sound()
            sound.contested = bool((reply := self._replies.playing) and not reply.ending)
            sound.may_continue = bool(reply and reply.interruptible and self.answer_is_new)
        is_tolerated = sound.seems_backchannel and sound.voice < limit.BACKCHANNEL_VOICE
        decisions = self._replies.hold(yielding=not is_tolerated)
        if self._last_voice_end:
            self.endpointer.note_pause(self.now - HEAR_FRAME - self._last_voice_end)
        self._last_voice_end = self.now if sound.is_turn else 0
        sound.voice, sound.voice_end = sound.voice + HEAR_FRAME, self.now
        if self._drafts.pop(sound.turn, None):
            decisions.append(Discard(sound.turn))
        elif sound.has_stable_partial:
            decisions.append(Withdraw())
        sound.has_stable_partial = False
        if sound.voice - sound.excused_voice >= self._voice_for_turn(sound):
            decisions += self._open_turn(sound)
        return decisions

    def _voice_for_turn(self, sound: _Sound) -> int:
        """Return how much voice makes the sound a turn, whatever it says."""
        if not sound.contested:
            return limit.WORD_VOICE
        if not self._transcribes:
            return limit.NO_TRANSCRIPT_VOICE
        return limit.CONTINUING_VOICE if sound.may_continue else limit.INTERRUPTING_VOICE

    def _silence(self) -> list[Decision]:
        if not (sound := self._sound):
            return []
        silence = self.now - sound.voice_end
        is_word = sound.is_turn or (self._transcribes and sound.voice >= limit.WORD_VOICE)
        if not is_word:
            return self._dismiss(sound) if silence >= limit.RESUME_SILENCE else []
        if not (draft := self._drafts.get(sound.turn)):
            enough = limit.DRAFT_SILENCE if sound.is_turn else limit.CONTESTED_DRAFT_SILENCE
            return self._transcribe(sound) if silence >= enough else []
        if not (result := draft.result):
            return self._await_draft(sound, silence)
        if not (sound.is_turn or (result.continues if sound.may_continue else result.interrupts)):
            enough = limit.BACKCHANNEL_SILENCE if result.text else limit.RESUME_SILENCE
            return self._dismiss(sound) if silence >= enough else []
        end = end_after(result, draft.ready_at - sound.voice_end, self.endpointer)
        return self._close_turn(sound, end) if silence >= end.silence else self._open_turn(sound)

    def _await_draft(self, sound: _Sound, silence: int) -> list[Decision]:
        if silence < limit.DRAFT_TIMEOUT:
            return []
        if sound.is_turn:
            end = end_without_transcript(self.endpointer)
            return self._close_turn(sound, end) if silence >= end.silence else []
        # Most short sounds mean nothing, so the reply goes on. The transcript can still cancel it.
        sound.excused_voice = sound.voice
        if silence < limit.LATE_DRAFT_TIMEOUT:
            return self._replies.hold(yielding=False)
        self._drafts[sound.turn].result = Interpretation("", has_failed=True)
        return self._close_turn(sound, TurnEnd("late_transcript", limit.LATE_DRAFT_TIMEOUT))

    def _dismiss(self, sound: _Sound) -> list[Decision]:
        self._sound = None
        discard: list[Decision] = [Discard(sound.turn)] if self._drafts.pop(sound.turn, 0) else []
        return discard + self._replies.hold(yielding=False)

    def _transcribe(self, sound: _Sound) -> list[Decision]:
        if sound.turn in self._drafts:
            return []
        self._drafts[sound.turn] = _Draft(wants_answer=self.auto_answer)
        return [Transcribe(sound.turn, sound.start, self.now, sound.voice, not sound.is_turn)]

    def _prepare(self, turn: int, result: Interpretation) -> list[Decision]:
        is_free = self._replies.answer_is_next and not self._replies.playing
        is_next = is_free and self._drafts.keys() <= {turn} and not self.has_waiting_speech
        is_open = self._sound and self._sound.turn == turn and self._sound.is_turn
        is_likely = result.text and result.goes_on < limit.UNFINISHED_ODDS
        return [Prepare(result.text)] if is_open and is_next and is_likely else []

    def _open_turn(self, sound: _Sound) -> list[Decision]:
        if sound.is_turn:
            return []
        sound.is_turn = True
        if cut := self._replies.interrupt(self.now, self.auto_answer and not self._pressed):
            self._free_at = self.now + self.after_cut
        return [OpenTurn(sound.turn, sound.start, cuts_reply=bool(cut)), *cut]

    def _close_turn(self, sound: _Sound, end: TurnEnd) -> list[Decision]:
        decisions = self._open_turn(sound) + self._transcribe(sound)
        self._drafts[sound.turn].deadline = self.now + limit.TRANSCRIPT_TIMEOUT
        self._sound = None
        self.endpointer.note_turn_end()
        self._last_turn_end = min(self.now, sound.voice_end + limit.DRAFT_SILENCE)
        return [*decisions, CloseTurn(sound.turn, sound.voice_end, end)]

    def _closed_turns(self) -> list[_Draft]:
        return [draft for draft in self._drafts.values() if draft.deadline]

    def _accept(self) -> list[Decision]:
        """Accept the transcripts that are ready, in order."""
        decisions: list[Decision] = []
        heard: list[tuple[str | None, bool]] = []
        for turn, draft in list(self._drafts.items()):
            if draft.deadline is None or (not draft.result and self.now < draft.deadline):
                break
            del self._drafts[turn]
            text = draft.result.text if draft.result and not draft.result.has_failed else None
            if draft.result and draft.result.is_garbled:
                self._replies.drop_tentative_answer()
            decisions.append(Accept(turn, text))
            heard.append((text, draft.wants_answer))
        return decisions + self._replies.heard(self.now, heard) if heard else []

    def _advance(self) -> list[Decision]:
        """Take in what has been transcribed, then start whatever may start."""
        decisions = self._accept()
        # A sound that only waits for its late transcript holds nothing up.
        is_sounding = self._sound and (
            self._sound.is_turn or not 0 < self._sound.excused_voice == self._sound.voice
        )
        is_reserved = self._commit_at or self.now < max(self._held_until, self._free_at)
        is_awaited = self.has_waiting_speech or self.awaits_greeting
        if self._replies.playing or is_sounding or is_reserved or is_awaited:
            return decisions
        return decisions + self._replies.start_next(self.now, not self._drafts, self.interruptible)
