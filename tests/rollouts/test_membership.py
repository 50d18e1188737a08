"""Who gets a rollout, and above all who does not."""

import pytest

from fleetward.errors import Conflict, Invalid, NotFound
from fleetward.rollouts import Refused, ledger
from fleetward.times import DAY, SECOND


def test_a_snapshot_reaches_all_but_the_excluded_and_no_later_device(world):
    names = world.seed(10)
    world.create(selection={"query": "thingName:d*", "exclude": ["d1", "d2"]})
    names += world.register("d-late")
    world.settle()
    assert {each.device for each in world.finish(names)} == set(names) - {"d1", "d2", "d-late"}
    assert world.progress().status == "completed"


def test_a_continuous_rollout_queues_a_device_in_the_commit_that_makes_it_match(world):
    world.create(selection="attributes.site:north", continuous=True)
    world.wait(400 * DAY)
    world.register("new", site="north")
    world.register("moved", site="south")
    world.edit("moved", site="north")
    assert world.devices("queued") == ["new", "moved"]
    world.edit("new", site="south")
    assert world.counts() == {"queued": 1, "removed": 1}
    world.edit("new", site="north")
    assert (world.counts(), world.execution("new").number) == ({"queued": 2}, 2)


def test_an_excluded_name_that_registers_later_never_sees_the_rollout(world):
    world.create(selection={"query": "*", "exclude": ["late"]}, continuous=True)
    assert world.offers("late") == []
    world.register("late", "other")
    world.settle()
    assert (world.offers("late"), world.start("late")) == ([], None)
    assert [device for device, *_ in world.told()] == ["other"]
    with pytest.raises(NotFound):
        world.report("late", "in_progress")


@pytest.mark.parametrize("continuous", [False, True])
def test_exclusion_holds_before_the_background_has_caught_up(world, monkeypatch, continuous):
    names = world.seed(8)
    world.do(world.fleet.lists.save, "held", ["nobody"])
    world.create("first")
    world.create(selection={"query": "*", "exclude": "held"}, continuous=continuous)
    monkeypatch.setattr(ledger, "SLICE", 2)
    world.do(world.fleet.lists.add, "held", names[:6])
    assert world.counts() == {"queued": 8}
    world.told()
    world.report("d0", "succeeded", "first")
    assert world.told() == [("d0", True, True, [])]
    assert world.offers("d1") == ["first"]
    with pytest.raises(Refused):
        world.report("d2", "in_progress")
    assert world.do(world.rollouts.fetch, "d3", "r").status == "removed"
    world.settle()
    assert world.counts() == {"queued": 2, "removed": 6}


@pytest.mark.parametrize(("repeat", "runs"), [(False, 1), (True, 2)])
def test_only_a_repeating_rollout_runs_again_on_a_device_that_returns(world, repeat, runs):
    world.register("d", site="north")
    world.create(selection="attributes.site:north", continuous=True, repeat=repeat)
    for _ in range(2):
        world.finish(["d"])
        world.edit("d", site="south")
        world.edit("d", site="north")
    assert world.counts()["succeeded"] == runs


def test_late_joiners_are_paced_too(world):
    world.create(continuous=True, rate={"per_minute": 60})
    for name in "abc":
        world.register(name)
    assert (world.counts(), world.progress().waiting) == ({"queued": 1}, 2)
    world.wait(SECOND)
    assert world.counts() == {"queued": 2}


def test_both_lists_grow_while_it_runs(world):
    world.seed(3)
    world.register("spare")
    world.create(selection="thingName:d*")
    world.start("d0")
    world.control("extend", "r", include=["spare"], exclude=["d0", "d1"])
    assert world.devices("queued") == ["d2", "spare"]
    with pytest.raises(Invalid, match="'ghost' is not registered"):
        world.control("extend", "r", include=["ghost"])
    world.control("extend", "r", include=["d1"])
    assert [each.device for each in world.finish(["d0", "d1", "d2", "spare"])] == ["d0", "d2", "spare"]
    world.settle()
    assert world.progress().status == "completed"


@pytest.mark.parametrize(("exclude", "message"), [([], "empty"), (["PUMP1"], "'pump1'"), (["7"], "'007'")])
def test_a_doubtful_exclude_list_refuses_the_start(world, exclude, message):
    world.register("pump1", "007")
    with pytest.raises(Invalid, match=message):
        world.create(selection={"query": "*", "exclude": exclude})
    assert world.offers("pump1") == []
    world.create(selection={"query": "*", "exclude": exclude}, accept_doubtful_exclusions=True)
    assert world.counts() == {"queued": 2}


def test_a_snapshot_of_nobody_is_refused(world):
    with pytest.raises(Invalid, match="no device is selected"):
        world.create(selection="thingName:typo*")


def test_a_list_in_use_outlives_attempts_to_delete_it(world):
    world.seed(2)
    world.do(world.fleet.lists.save, "held", ["d0"])
    world.create(selection={"query": "*", "exclude": "held"})
    with pytest.raises(Conflict, match="rollout r"):
        world.do(world.fleet.lists.delete, "held")
    world.control("delete", "r", force=True)
    world.do(world.fleet.lists.delete, "held")


def test_deleted_devices_do_not_keep_a_rollout_open(world):
    names = world.seed(4)
    world.create(rate={"per_minute": 180})
    world.finish(["d0"])
    world.start("d1")
    world.do(world.fleet.devices.delete, world.fleet.names.ids_of(names))
    world.wait(SECOND)
    assert world.counts() == {"succeeded": 1, "canceled": 1, "removed": 1}
    assert world.progress().status == "completed"


def test_a_reader_with_an_outdated_rollout_does_not_hide_a_change_of_its_selection(world):
    world.seed(2)
    outdated = world.create(selection={"include": ["d0"]}, continuous=True, waves=[{"count": 1}, {}])
    world.control("extend", "r", exclude=["d0"])
    assert len(world.rollouts.targets_of(outdated)) == 1
    assert not world.rollouts.targets_of(world.rollouts.get("r"))
