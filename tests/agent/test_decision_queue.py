"""One loop takes the reports and carries out the decisions, and never runs inside itself."""

import asyncio

import pytest

from voxline.agent.decision_queue import DecisionQueue


class Owner:
    """Each report leads to two decisions, and "a1" posts a report of its own."""

    def __init__(self):
        self.steps, self.is_empty = [], asyncio.Event()
        self.queue = DecisionQueue(self.take, self.carry_out, self.is_empty.set, self.is_empty.set)

    def take(self, report):
        self.steps.append(report)
        self.queue.add([report + "1", report + "2"])

    def carry_out(self, decision):
        if decision == "a1":
            with self.queue:
                self.queue.post("c")
        self.steps.append(decision)


async def test_each_reports_decisions_come_before_the_next_report():
    owner = Owner()
    with owner.queue:
        owner.queue.post("a")
        owner.queue.post("b")
        assert not owner.steps
    assert owner.steps == ["a", "a1", "a2", "b", "b1", "b2", "c", "c1", "c2"]


async def test_a_post_returns_before_its_owner_runs():
    (owner := Owner()).queue.post("b")
    assert not owner.steps
    await owner.is_empty.wait()
    assert owner.steps == ["b", "b1", "b2"]


async def test_nothing_from_outside_overtakes_what_was_posted():
    (owner := Owner()).queue.post("b")
    with owner.queue:
        assert owner.steps == ["b", "b1", "b2"]


@pytest.mark.logs_error("A conversation failed")
async def test_a_fault_is_reported_and_leaves_the_queue_working(caplog):
    (owner := Owner()).queue.post(None)
    await owner.is_empty.wait()
    with owner.queue:
        owner.queue.post("b")
    assert "TypeError" in caplog.text and owner.steps[-1] == "b2"
