"""Pace, schedules, and what operators do while a rollout runs."""

import pytest

from fleetward.errors import AlreadyExists, Conflict, NotFound, VersionConflict
from fleetward.rollouts import Plan, PlanChange, Refused, ledger
from fleetward.rollouts.waves import PATIENCE
from fleetward.times import DAY, HOUR, MINUTE, SECOND


def test_a_restart_neither_repeats_a_release_nor_bursts(world):
    world.seed(100)
    world.create(rate={"per_minute": 600})
    world.restart()
    world.settle()
    assert world.counts() == {"queued": 10}
    world.clock.advance(DAY)
    world.restart()
    world.settle()
    assert world.devices("queued") == [f"d{n}" for n in range(20)]


def test_the_rate_changes_while_it_runs(world):
    world.seed(100)
    world.create(rate={"per_minute": 1})
    assert world.progress().estimated_end == world.clock() + 99 * MINUTE
    with pytest.raises(VersionConflict):
        world.control("change", "r", PlanChange(version=7, rate={}))
    world.control("change", "r", PlanChange(version=1, rate={"per_minute": 1200}))
    world.wait(SECOND)
    assert 20 <= world.counts()["queued"] <= 22
    world.control("change", "r", PlanChange(rate={}))
    world.settle()
    assert world.counts() == {"queued": 100}


def test_a_cap_gives_its_places_only_to_devices_that_are_there(world):
    names = world.seed(10)
    world.connect(names[:4])
    world.create(max_in_progress=2)
    first = world.devices("queued")
    assert len(first) == 2 and set(first) < set(names[:4])
    assert world.offers("d9") == []
    world.finish(first[:1])
    assert world.start("d9").rollout == "r"
    world.wait(PATIENCE)
    assert world.execution(first[1]).status == "removed"
    assert world.counts() == {"succeeded": 1, "in_progress": 1, "queued": 1, "removed": 1}


def test_a_pause_stops_starts_but_takes_results(world):
    world.seed(3)
    world.create()
    world.start("d0")
    world.control("pause", "r", "checking")
    assert [world.offers(name) for name in ("d0", "d1")] == [["r"], []]
    with pytest.raises(NotFound):
        world.do(world.rollouts.fetch, "d1", "r")
    with pytest.raises(Refused):
        world.report("d1", "in_progress")
    world.report("d2", "succeeded")
    world.control("resume", "r")
    assert len(world.finish(["d0", "d1"])) == 2
    assert [line.text for line in world.rollouts.reports.history("r")][1:] == [
        "Paused: checking",
        "Resumed",
        "Completed",
    ]


@pytest.mark.parametrize(
    ("force", "counts"), [(False, {"canceled": 9, "in_progress": 1}), (True, {"canceled": 10})]
)
def test_a_cancellation_holds_at_once_and_is_finished_after_a_restart(world, monkeypatch, force, counts):
    world.seed(10)
    world.create()
    world.start("d0")
    monkeypatch.setattr(ledger, "SLICE", 3)
    world.control("cancel", "r", force=force)
    assert world.start("d9") is None
    world.restart()
    world.settle()
    assert world.counts() == counts
    with pytest.raises(Conflict, match="it is canceled"):
        world.control("resume", "r")
    if not force:
        world.control("cancel", "r", force=True)
        assert world.counts() == {"canceled": 10}


def test_resuming_tells_every_queued_device_once(world, monkeypatch):
    names = world.seed(10)
    world.create()
    monkeypatch.setattr(ledger, "SLICE", 3)
    world.control("pause", "r")
    world.settle()
    world.told()
    world.control("resume", "r")
    world.settle()
    assert world.told() == [(name, True, True, ["r"]) for name in names]


def test_deleting_frees_the_name(world, monkeypatch):
    world.seed(10)
    world.create()
    monkeypatch.setattr(ledger, "SLICE", 3)
    with pytest.raises(AlreadyExists):
        world.create()
    with pytest.raises(Conflict, match="cancel it first"):
        world.control("delete", "r")
    world.control("delete", "r", force=True)
    assert (world.progress().status, world.offers("d9")) == ("deleting", [])
    world.settle()
    world.create(document={"second": True})
    assert world.rollouts.document(world.start("d0")) == {"second": True}


def test_an_abort_criterion_cancels_what_is_queued(world):
    names = world.seed(10)
    world.create(abort=[{"percent": 50, "after": 4}])
    world.start("d9")
    world.finish(names[:2])
    assert len(world.finish(names[2:9], "failed")) == 2
    progress = world.progress()
    assert (progress.status, progress.aborted) == ("canceled", True)
    assert world.counts() == {"succeeded": 2, "failed": 2, "canceled": 5, "in_progress": 1}


def test_retrying_reopens_a_completed_rollout_for_the_failed_alone(world):
    names = world.seed(4)
    world.create()
    world.finish(names[:1])
    world.finish(names[1:], "failed")
    assert world.rollouts.retry("r").status == "running"
    assert [(each.device, each.number) for each in world.finish(names)] == [("d1", 2), ("d2", 2), ("d3", 2)]
    assert (world.progress().status, world.counts()) == ("completed", {"succeeded": 4})
    reached = world.rollouts.reports.timeline("r").reached
    assert (reached["failed"][-1], reached["succeeded"][0], reached["succeeded"][-1]) == (3, 0, 4)


def test_a_window_is_checked_when_a_device_asks(world):
    world.seed(3)
    world.clock.advance(DAY - world.clock() % DAY)
    world.create(schedule={"windows": ["02:00-03:00 UTC"]})
    assert (world.progress().status, world.progress().opens_at) == ("scheduled", world.clock() + 2 * HOUR)
    world.wait(2 * HOUR)
    world.start("d0")
    world.clock.advance(HOUR)
    assert (world.progress().status, world.start("d1")) == ("running", None)
    assert len(world.finish(["d0"])) == 1
    world.settle()
    world.told()
    world.wait(23 * HOUR)
    assert [device for device, *_ in world.told()] == ["d1", "d2"]


@pytest.mark.parametrize(
    ("at_end", "counts"),
    [
        ("stop", {"in_progress": 1, "queued": 1}),
        ("cancel", {"in_progress": 1, "canceled": 1}),
        ("force_cancel", {"canceled": 2}),
    ],
)
def test_a_schedule_starts_and_ends_a_rollout(world, at_end, counts):
    names, now = world.seed(5), world.clock()
    world.create(
        rate={"per_minute": 120}, schedule={"start": now + HOUR, "end": now + 2 * HOUR, "at_end": at_end}
    )
    assert world.offers("d0") == []
    world.wait(HOUR)
    world.start("d0")
    world.wait(HOUR)
    assert world.counts() == counts
    world.finish(names)
    assert world.progress().status == ("completed" if at_end == "stop" else "canceled")


def test_a_template_fills_what_is_left_out(world):
    world.seed(1)
    world.do(
        world.rollouts.templates.save,
        "careful",
        Plan(document={"a": 1}, timeout="5m", rate={"per_minute": 5}),
    )
    plan = world.create(template="careful", timeout="1m").plan
    assert (plan.document, plan.timeout, plan.rate.per_minute) == ({"a": 1}, 60, 5)


def test_a_change_that_is_rolled_back_is_forgotten(world):
    world.seed(2)
    world.create()

    def pause_and_fail(tx):
        world.rollouts.control.pause(tx, "r")
        assert world.rollouts.pending(tx, "d0") == []
        raise Conflict("on second thoughts")

    with pytest.raises(Conflict, match="second thoughts"):
        world.do(pause_and_fail)
    assert world.start("d0").rollout == "r"


def test_a_rollout_that_is_deleted_while_it_is_being_listed_does_not_fail_the_list(world):
    world.seed(2)
    world.create(selection={"query": "*", "exclude": ["d0"]})
    [listed] = world.rollouts.reports.all()
    world.control("delete", "r", force=True)
    assert world.rollouts.reports.progress(listed).total == 0
