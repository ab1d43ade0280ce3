"""A tool runs on just the arguments that the model gave."""

from dataclasses import dataclass
from datetime import datetime, time

import pytest
from pydantic import BaseModel, ConfigDict, Field

from support.tool_scripts import once, results
from voxline.agent import Agent
from voxline.llm import ToolCall
from voxline.testing import ScriptedLlm, TextCall


class Payee(BaseModel):
    name: str = "anyone"
    share: float = 1
    is_firm: bool = Field(False, validation_alias="isFirm")


@dataclass
class Note:
    text: str = ""


class Labels(BaseModel):
    model_config = ConfigDict(extra="allow")


@pytest.mark.parametrize(
    ("arguments", "ran_with"),
    [
        ('{"order": "A17", "amount": "12.5"}', ("A17", 12.5)),
        ('{"order": "A", "amount": 1, "to": [{"isFirm": true}], "at": "18:30"}', ("A", 1)),
        ('{"at": 1830}', None),
        ('{"day": 20250101}', None),
        ('{"day": "20250101"}', None),
        ('{"order_id": "A17"}', None),
        ('{"of_order": "A17"}', None),
        ('{"order": "A17", "order": "all"}', None),
        ('{"order": "A1', None),
        ("null", None),
        *((f'{{"amount": {bad}}}', None) for bad in ["NaN", '"NaN"', '"inf"', "1e999", "true"]),
        ('{"to": [{"nmae": "Ada"}]}', None),
        ('{"to": [{"share": "nan"}]}', None),
        ('{"note": {"txet": "Hi"}}', None),
        ('{"parts": {"1": "-inf"}}', None),
    ],
)
async def test_it_runs_on_the_arguments_that_were_given_or_not_at_all(
    open_conversation, models, arguments, ran_with
):
    async def refund(
        order: str = "all",
        amount: float = float("inf"),
        to: tuple[Payee, ...] = (),
        note: Note | None = None,
        parts: dict[int, float] | None = None,
        labels: Labels | None = None,
        at: time | None = None,
        day: datetime | None = None,
    ):
        runs.append((order, amount))

    runs, models.llm.script = [], once(ToolCall("1", "refund", arguments))
    await open_conversation(Agent(tools=[refund])).ask(1500)
    assert runs == [ran_with] * bool(ran_with)
    assert results(models.llm.prompts[-1])[0].startswith("Error: wrong arguments") == (not ran_with)


async def test_a_model_of_ones_own_may_take_any_name():
    def label(labels: Labels):
        return labels.model_extra["colour"]

    steps = {"label": {"labels": {"colour": "Red."}}}, lambda messages: messages[-1]["content"]
    async with TextCall(Agent(tools=[label]), llm=ScriptedLlm(*steps)) as caller:
        assert await caller.say("Label it.") == "Red."
