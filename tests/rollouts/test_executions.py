import pytest

from fleetward.errors import LimitExceeded, NotFound
from fleetward.rollouts import Refused, StaleReport, Status
from fleetward.times import HOUR, MINUTE

MOVES = {
    "in_progress": lambda world: world.report("d0", "in_progress"),
    "succeeded": lambda world: world.report("d0", "succeeded"),
    "failed": lambda world: world.report("d0", "failed"),
    "rejected": lambda world: world.report("d0", "rejected"),
    "canceled": lambda world: world.control("cancel_execution", "r", "d0", force=True),
}


@pytest.mark.parametrize("first", ["queued", *MOVES, "timed_out", "removed"])
def test_only_a_pending_execution_moves_and_a_refusal_changes_nothing(world, first):
    world.seed(1)
    for second, move in MOVES.items():
        world.create(timeout="1h", continuous=True)
        if first == "timed_out":
            world.start("d0")
            world.wait(HOUR)
        elif first == "removed":
            world.control("extend", "r", exclude=["d0"])
        elif first != "queued":
            MOVES[first](world)
        before = world.execution("d0")
        assert before.status == first
        if first in ("queued", "in_progress"):
            assert (move(world).status, world.execution("d0").version) == (second, before.version + 1)
        else:
            with pytest.raises(Refused):
                move(world)
            assert world.execution("d0") == before
        assert world.counts() == {world.execution("d0").status: 1}
        world.control("delete", "r", force=True)


@pytest.mark.parametrize("status", ["queued", "canceled", "timed_out", "removed", "skipped"])
def test_a_device_cannot_report_what_only_the_server_decides(world, status):
    world.seed(1)
    world.create()
    with pytest.raises(Refused, match="can report only"):
        world.report("d0", status)


def test_a_device_that_reboots_halfway_gets_the_same_execution_again(world):
    world.seed(1)
    world.create()
    started = world.start("d0", details={"step": "flashing"})
    world.restart()
    assert world.start("d0", details={"step": "booted"}) == started
    assert world.report("d0", "succeeded").details == {"step": "flashing"}
    assert world.progress().status == "completed"


def test_a_stale_or_oversized_report_is_refused(world):
    world.seed(1)
    world.create()
    world.start("d0")
    with pytest.raises(StaleReport) as stale:
        world.report("d0", "succeeded", expected_version=1)
    assert stale.value.execution.version == 2
    with pytest.raises(LimitExceeded):
        world.report("d0", "succeeded", details={"log": "x" * 20_000})
    with pytest.raises(NotFound):
        world.report("d0", "succeeded", number=2)
    assert world.report("d0", "succeeded", expected_version=2, number=1).status == "succeeded"


def test_the_earlier_of_the_timeout_and_the_step_timeout_wins(world):
    world.seed(5)
    world.create(timeout="1h")
    world.start("d0")
    world.start("d1", step_timeout=600)
    world.start("d2", step_timeout=7200)
    world.start("d3", step_timeout=600)
    world.report("d3", "in_progress", step_timeout=-1)
    world.wait(10 * MINUTE)
    assert world.devices(Status.TIMED_OUT) == ["d1"]
    world.wait(50 * MINUTE)
    assert world.counts() == {"timed_out": 4, "queued": 1}


def test_retries_are_counted_by_kind_and_never_follow_a_rejection(world):
    world.seed(2)
    world.create(timeout="1m", retries=[{"on": "failed", "times": 2}, {"on": "timed_out", "times": 1}])
    world.finish(["d1"], "rejected")
    world.start("d0")
    world.wait(MINUTE)
    assert [each.number for each in world.finish(["d0"] * 5, "failed")] == [2, 3, 4]
    assert world.counts() == {"failed": 1, "rejected": 1}
    assert world.progress().status == "completed"


def test_devices_are_told_when_their_list_or_its_head_changes(world):
    world.seed(1)
    world.create("a")
    assert world.told() == [("d0", True, True, ["a"])]
    world.start("d0")
    assert world.told() == []
    world.create("b")
    world.create("c")
    assert world.told() == [("d0", True, False, ["a", "b"]), ("d0", True, False, ["a", "b", "c"])]
    world.report("d0", "succeeded", "a")
    assert world.told() == [("d0", True, True, ["b", "c"])]
    world.report("d0", "in_progress", "c")
    assert world.told() == [("d0", False, True, ["c", "b"])]
    world.control("pause", "b")
    world.control("resume", "b")
    world.control("cancel", "b")
    assert [pending for *_, pending in world.told()] == [["c"], ["c", "b"], ["c"]]
    world.control("delete", "c", force=True)
    assert world.told() == [("d0", True, True, [])]


def test_failures_are_grouped_by_reason(world):
    world.seed(7)
    world.create(timeout="1m")
    world.finish(["d0", "d1", "d2"], "failed", details={"step": "1", "errorMessage": "disk\nfull\x00"})
    world.finish(["d3", "d4"], "failed", details={"code": "7"})
    world.start("d5")
    world.wait(MINUTE)
    assert [(f.reason, f.count, f.devices) for f in world.rollouts.reports.failures("r")] == [
        ("disk full", 3, ["d0", "d1", "d2"]),
        ("code: 7", 2, ["d3", "d4"]),
        ("it did not finish in time", 1, ["d5"]),
    ]
