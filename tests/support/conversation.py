"""A conversation that a test steps frame by frame."""

import math
from dataclasses import replace

from support.fakes import pitch_of, tone
from voxline.agent import events
from voxline.agent.call.agent_call import AgentCall
from voxline.agent.conversation import Conversation
from voxline.agent.models.resources import Resources
from voxline.agent.prepared import PreparedAgent
from voxline.media.audio import HEAR_RATE, SEND_RATE

VOICE, QUIET = tone(0.02, HEAR_RATE, 200), tone(0.02, HEAR_RATE, level=0)


class SteppedConversation(Conversation):
    def __init__(self, models, agent=None, barge_in="pause"):
        self.events, self.frames, self.models = [], [], models
        prepared = PreparedAgent(agent)
        models = prepared.own_models(models)
        config = prepared.call_config(models)
        config = replace(config, interruptible=barge_in != "off", ducks=barge_in == "duck")
        call = AgentCall("rtc_1", clock=lambda: len(self.frames) * 0.02)
        super().__init__(models, prepared, config, call, Resources())
        self.observers.append(self.events.append)
        self.start()

    async def run(self, ms, frame=QUIET):
        """`frame` may be a dict, with a frame for each speaker in a room."""
        for _ in range(ms // 20):
            # The models keep up: each has finished a job before the next frame.
            for scheduler in reversed(self.models.schedulers):
                await scheduler.run(int, math.inf)
            (self.hear_room if isinstance(frame, dict) else self.hear)(frame)
            self.frames.append(self.next_frame())

    async def ask(self, then_ms):
        await self.run(400, VOICE)
        await self.run(then_ms)

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def outcomes(self):
        return [(event.outcome, event.played_text) for event in self.of(events.ReplyEnded)]

    def pitches(self):
        sounding = [frame for frame in self.frames if frame is not None and frame.std() > 0.15]
        self.frames.clear()
        return {round(pitch_of(frame, SEND_RATE), -2) for frame in sounding}
