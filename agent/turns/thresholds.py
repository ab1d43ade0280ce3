"""The thresholds of the turn machine, with their reasons. Times are in the caller's samples."""

from ...media.audio import HEAR_RATE
from ...stt.protocol import MAX_UTTERANCE_S, MIN_WORD_S

MS = HEAR_RATE // 1000

# Low, since a wrong pause costs only a moment. Kitchen noise scores under 0.2.
VOICED = 0.4
PRE_ROLL = 300 * MS  # The VAD fires after a soft first syllable has begun.

WORD_VOICE = round(MIN_WORD_S * HEAR_RATE)  # Less voice than this is a blip.
# Over a reply, this much interrupts whatever it says: "yeah, okay" is shorter.
INTERRUPTING_VOICE = 1000 * MS
# Over an answer's first words less does, since a caller who had not finished is likelier there than
# a long backchannel. It is still more than a cough, an "okay" or the tail of an echo.
CONTINUING_VOICE = 600 * MS
# Over a reply, a sound is recognised once it has this much voice. If it is plainly a backchannel,
# the reply goes on under the rest of it, unless it comes to have more voice than one word has.
GLIMPSE_VOICE, BACKCHANNEL_VOICE = 200 * MS, 600 * MS
# With no transcript to go by, this much does.
NO_TRANSCRIPT_VOICE = 160 * MS

# Transcription starts at the first hint of a pause, so that it is done when the turn ends. A reply
# that is paused can wait even less.
DRAFT_SILENCE, CONTESTED_DRAFT_SILENCE = 100 * MS, 40 * MS
# A long silence is heard again after this, since a breath or a drawn-out sound may show by then
# whether more will follow. That is of use only if this much of the wait is left.
SECOND_LOOK_SILENCE, SECOND_LOOK_TIME = 320 * MS, 400 * MS
# Before a reply goes on. Longer than the closure of a "p" or "t", or the gap in "uh huh". A
# backchannel that has been recognised is whole, and needs less.
RESUME_SILENCE, BACKCHANNEL_SILENCE = 200 * MS, 120 * MS
# An answer is begun ahead unless the log-odds that the caller goes on are this high.
UNFINISHED_ODDS = 1.0
NO_TRANSCRIPT_SILENCE = 500 * MS  # With no recogniser, or no words.
# A faint turn waits at least this long, since a television would talk on and show itself.
FAINT_SILENCE = 1000 * MS
# A draft that has not come by now no longer holds a turn open, or a reply paused.
DRAFT_TIMEOUT = 1600 * MS
LATE_DRAFT_TIMEOUT = 8000 * MS  # After this, a short sound over a reply is a lost turn.
# A push-to-talk release travels on the data channel, and can overtake the last of the audio.
COMMIT_DELAY = 100 * MS
HELD_SILENCE = 1600 * MS  # A button that is down keeps the floor until this much silence.
UNCOMMITTED_VOICE = 5000 * MS  # A tool waits for this much of a turn that may never be committed.
MAX_PRESSED_PARTS = 30  # Of MAX_TURN each. They become turns only when the press is committed.
# A client with its own player gets this long to say where a reply was cut, before the next begins.
CLIENT_TRUNCATE_WAIT = 160 * MS

REQUEST_DELAY = 1000 * MS  # A client that asks for each answer does so within this of the turn.

MAX_TURN = MAX_UTTERANCE_S * HEAR_RATE  # A longer speech becomes several turns, with one answer.
TRANSCRIPT_TIMEOUT = 30_000 * MS
REPLY_TIMEOUT = 45_000 * MS  # With nothing played. An agent's own timeouts come sooner.
# Each "hello?" starts the answer again, and with it the LLM's timeout. So a caller who has waited
# this long in all is given an apology sooner.
LONG_WAIT, OVERDUE_REPLY_TIMEOUT = 8000 * MS, 4000 * MS
