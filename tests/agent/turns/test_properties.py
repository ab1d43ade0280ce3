"""No order of events leaves dead air, overlaps two replies or plays cancelled audio."""

import asyncio

from hypothesis import given, settings
from hypothesis import strategies as st

from support.conversation import QUIET, VOICE, SteppedConversation
from support.fakes import fake_models, pitch_of
from voxline.agent import events
from voxline.agent.turns import decisions as d
from voxline.agent.turns import thresholds
from voxline.agent.turns.endpointing import MAX_PAUSE
from voxline.agent.turns.interpretation import Interpretation
from voxline.agent.turns.machine import TurnMachine
from voxline.agent.turns.thresholds import MS
from voxline.media.audio import SEND_RATE
from voxline.media.playout import FADE


class World:
    """Carries out decisions, and checks that each makes sense where it comes."""

    def __init__(self, transcribes):
        self.machine = TurnMachine(transcribes)
        self.replying = self.held = self.interruptible = self.unanswered = False
        self.open_turn, self.quiet_ms, self.needed_from = None, 0, 0
        self.queue, self.drafts, self.no_answer = [], set(), set()

    def apply(self, decisions):
        for decision in decisions:
            match decision:
                case d.StartAnswer() | d.StartSpeech():
                    answer = isinstance(decision, d.StartAnswer)
                    assert not self.replying and not self.open_turn
                    self.interruptible = answer or self.queue.pop(0)
                    assert answer or decision.reply == self.interruptible
                    self.replying, self.held = True, False
                    self.unanswered &= not answer
                case d.Hold(yielding):
                    assert self.replying and self.interruptible and yielding != self.held
                    self.held = yielding
                case d.Cancel(reason, dropped):
                    assert reason == "client_cancelled" or (self.replying and self.interruptible)
                    self.replying = False
                    assert [*dropped] == [x for x in self.queue if x or reason != "turn_detected"]
                    self.queue = [x for x in self.queue if not x and reason == "turn_detected"]
                    self.unanswered &= reason == "turn_detected"
                case d.Abandon():
                    assert self.replying
                    self.replying = False
                case d.OpenTurn(turn):
                    assert not self.open_turn
                    self.open_turn = turn
                case d.CloseTurn(turn):
                    assert self.open_turn == turn and turn in self.drafts
                    self.open_turn = None
                case d.Transcribe(turn, start, end):
                    assert turn not in self.drafts and start >= self.needed_from
                    assert 0 <= end - start <= thresholds.MAX_TURN and end == self.machine.now
                    self.drafts.add(turn)
                    if self.machine.push_to_talk:
                        self.no_answer.add(turn)
                case d.Prepare():
                    assert self.open_turn and not self.replying
                case d.Discard(turn):
                    self.drafts.remove(turn)
                case d.Accept(turn, text):
                    self.drafts.remove(turn)
                    self.unanswered |= bool(text) and turn not in self.no_answer
                case d.Apologize():
                    assert not self.unanswered

    def hear(self, voiced):
        machine = self.machine
        self.needed_from = machine.needed_from
        self.apply(decisions := machine.hear(voiced))
        if d.Abandon() in decisions:  # What is waiting starts a frame later.
            self.apply(machine.hear(voiced))
        self.quiet_ms = 0 if voiced else self.quiet_ms + 20
        if voiced and self.replying and self.interruptible and not machine.push_to_talk:
            assert self.held
        if (
            self.quiet_ms * MS >= 1.2 * MAX_PAUSE
        ):  # No dead air: nothing waits for the caller any more.
            assert not self.open_turn and not (self.replying and self.held)
            if not self.replying and not self.drafts and not machine.push_to_talk:
                assert not self.queue and not self.unanswered

    def step(self, action, n):
        machine = self.machine
        if action in ("voice", "silence"):
            machine.answer_is_new = n % 3 == 0
            for _ in range(n):
                self.hear(action == "voice")
        elif action == "transcribed" and self.drafts:
            reading = Interpretation("words" * (n % 5), bool(n % 2), goes_on=4 * (n % 3 - 1))
            reading = Interpretation("", True, has_failed=True) if n % 7 == 6 else reading
            self.apply(machine.transcribed(sorted(self.drafts)[n % len(self.drafts)], reading))
        elif action == "partial":
            self.apply(machine.partly_transcribed(machine.voiced_turn, Interpretation("words")))
        elif action == "say":
            self.queue.append(n % 4 > 0)
            self.apply(machine.queue_speech(self.queue[-1], self.queue[-1]))
        elif action == "ask":
            self.unanswered = True
            self.apply(machine.request_answer())
        elif action == "cancel":
            self.no_answer |= self.drafts
            self.apply(machine.cancel())
        elif action == "played" and self.replying and not self.held:
            machine.reply_played(ending=n % 2)
            self.interruptible &= bool(self.queue) or not n % 2
        elif action == "finished" and self.replying:
            self.replying = False
            self.apply(machine.reply_finished())
        elif action == "button" and n % 4 < 2:
            was_on = machine.push_to_talk
            before, decisions = set(self.drafts), machine.set_push_to_talk(n % 4 == 0)
            self.no_answer |= {
                x.turn for x in decisions if isinstance(x, d.Transcribe) and was_on
            } - before
            self.apply(decisions)
        elif action == "button":
            decisions = machine.press() if n % 4 == 2 else machine.release()
            if n % 4 == 3:  # A turn that the client commits gets no automatic answer.
                self.no_answer |= {x.turn for x in decisions if isinstance(x, d.CloseTurn)}
            self.apply(decisions)


ACTIONS = ["voice", "silence", "transcribed"] * 3
ACTIONS += ["say", "ask", "cancel", "played", "finished", "button", "partial"]
FRAMES = st.one_of(st.integers(1, 14), st.integers(1, 60), st.sampled_from([5, 6, 95]))


@settings(max_examples=400)
@given(
    st.booleans(), st.lists(st.tuples(st.sampled_from(ACTIONS), FRAMES), min_size=8, max_size=50)
)
def test_the_machine(transcribes, steps):
    world = World(transcribes)
    for step in steps:
        world.step(*step)
    # From here nothing answers any more, and only the deadlines are left.
    for _ in range(len(world.queue) + 5):
        world.step("silence", 100)
        world.machine.now += thresholds.REPLY_TIMEOUT
    world.step("silence", 1)
    assert not (world.replying or world.open_turn or world.drafts or world.queue)
    assert not world.unanswered and not world.machine.busy


STEPS = st.lists(
    st.tuples(
        st.sampled_from(["voice", "quiet", "quiet", "say", "answer", "cancel"]),
        st.sampled_from([20, 60, 120, 260, 500, 1100]),
        st.sampled_from(["Why?", "Okay.", "So the", "Fine then.", ""]),
    ),
    min_size=4,
    max_size=14,
)


@settings(max_examples=40)
@given(STEPS, st.sampled_from(["pause", "duck", "off"]))
def test_the_whole_conversation(steps, barge_in):
    asyncio.run(converse(steps, barge_in))


async def converse(steps, barge_in):
    """Answers are high and queued texts low, so each frame shows whose it is."""
    models = fake_models()
    models.llm.script = ["high high ", "high."]
    conversation, current, seen = SteppedConversation(models, barge_in=barge_in), None, 0

    async def frame(heard):
        nonlocal current, seen
        await conversation.run(20, heard)
        allowed = set()
        for event in conversation.events[seen:]:
            if isinstance(event, events.ReplyStarted):
                assert current is None
                current = ""
            elif isinstance(event, events.ReplyText):
                current += event.delta
            elif isinstance(event, events.ReplyEnded):
                allowed |= {current[:3]} if event.outcome == "completed" else set()
                current = None
        seen, sent = len(conversation.events), conversation.frames.pop()
        if sent is not None and sent[FADE:].std() > 0.03:
            whose = "low" if pitch_of(sent, SEND_RATE) < 900 else "hig"
            assert whose in allowed | {current and current[:3]}

    try:
        for action, ms, models.stt.text in steps:
            if action in ("voice", "quiet"):
                for _ in range(ms // 20):
                    await frame(VOICE if action == "voice" else QUIET)
            else:
                conversation.controls.say("low low low.") if action == "say" else getattr(
                    conversation.controls, action
                )()
        for _ in range(100 + 40 * len(steps)):
            await frame(QUIET)
            if not conversation.machine.busy and not conversation.machine._sound:
                break
        assert current is None and not conversation.machine.busy and models.llm.open == 0
        withdrawn = {id(event.message) for event in conversation.of(events.ReplyWithdrawn)}
        starts, ends = conversation.of(events.ReplyStarted), conversation.of(events.ReplyEnded)
        replies = zip(starts, ends, strict=True)
        played = [end.played_text for start, end in replies if id(start.message) not in withdrawn]
        kept = [m["content"] for m in conversation.history.messages() if m["role"] == "assistant"]
        assert " ".join(kept).split() == " ".join(played).split()
    finally:
        await conversation.close()
        await models.close()
