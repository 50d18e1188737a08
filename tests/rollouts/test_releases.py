"""Artifacts on devices: fit, superseding, never downgrading, and rolling back."""

import pytest

from fleetward.errors import Conflict, Invalid
from fleetward.fleet import Selection
from fleetward.times import DAY, MINUTE


def release(world, version, selection="*", name=None, **plan):
    artifact = world.upload(version, **plan.pop("details", {}))
    world.create(name or f"v{version}", selection, artifact=artifact, all_at_once=True, **plan)
    return artifact


def test_a_device_of_another_type_is_never_offered_the_artifact(world):
    world.register("pump", "retyped", type="pump")
    world.register("valve", type="valve")
    world.register("plain")
    release(world, "1", details={"device_types": ["pump"]}, continuous=True)
    world.register("retyped", "late", type="valve")
    assert [each.device for each in world.finish(["pump", "retyped", "valve", "plain", "late"])] == ["pump"]
    with pytest.raises(Invalid, match="fits only boiler"):
        release(world, "2", details={"device_types": ["boiler"]})


def test_types_that_differ_in_case_are_different_types(world):
    world.register("upper", type="Pump")
    world.register("lower", type="pump")
    for version, (device, kind) in enumerate([("upper", "Pump"), ("lower", "pump")]):
        release(world, str(version), details={"device_types": [kind]})
        assert [each.device for each in world.finish(["upper", "lower"])] == [device]
        assert world.progress(f"v{version}").status == "completed"


def test_a_device_back_from_a_month_offline_installs_only_the_latest(world):
    world.seed(1)
    for version in ("9", "10", "8"):
        release(world, version)
    release(world, "1", details={"part": "bootloader"})
    world.wait(30 * DAY)
    assert [each.rollout for each in world.finish(["d0"] * 4)] == ["v10", "v1"]
    assert {world.execution("d0", name).reason for name in ("v8", "v9")} == {"superseded by v10"}
    assert world.progress("v9").status == "completed"


def test_an_old_continuous_rollout_never_downgrades(world):
    world.register("d", site="depot")
    release(world, "1", "attributes.site:field", continuous=True)
    release(world, "2")
    world.finish(["d"])
    world.control("delete", "v2")
    world.edit("d", site="field")
    assert world.offers("d") == []
    assert world.execution("d", "v1").reason == "it has the newer firmware 2"
    with pytest.raises(Conflict, match="run firmware 2"):
        world.artifacts.delete("firmware:2")


def test_a_downgrade_must_be_asked_for_and_the_same_release_is_not_installed_twice(world):
    world.seed(1)
    release(world, "2")
    release(world, "2", name="again")
    assert len(world.finish(["d0"] * 2)) == 1
    release(world, "1")
    assert world.offers("d0") == []
    release(world, "1", name="down", allow_downgrade=True)
    assert world.offers("d0") == ["down"]


def test_the_older_release_is_due_again_when_the_newer_is_withdrawn(world):
    world.seed(1)
    release(world, "1", continuous=True)
    release(world, "2")
    world.control("cancel", "v2")
    world.settle()
    assert world.offers("d0") == ["v1"]


def test_each_device_rolls_back_to_what_it_had(world):
    world.register("a", "b", "unknown", "failed", "late", "fails-late", "untouched")
    one = release(world, "1", {"devices": ["a", "failed", "late", "fails-late"]})
    two = world.upload("2")
    world.rollouts.set_baseline(two, Selection(query="thingName:b"))
    world.finish(["a", "failed", "late", "fails-late"])
    release(world, "3")
    world.finish(["a", "b", "unknown"])
    world.finish(["failed"], "failed")
    world.start("late")
    world.start("fails-late")
    world.do(world.rollouts.halt, "v3", "too hot", roll_back=True)
    world.settle()
    world.report("late", "succeeded", "v3")
    world.report("fails-late", "failed", "v3")
    undone = world.finish(["a", "b", "unknown", "failed", "late", "fails-late", "untouched"])
    assert {each.device: each.artifact for each in undone} == {
        "a": one,
        "b": two,
        "unknown": None,
        "late": one,
    }
    assert world.rollouts.document(undone[0])["artifact"]["version"] == "1"
    assert world.rollouts.document(undone[2]) == {"operation": "roll_back"}
    assert (world.progress("v3").status, world.progress("v3-rollback").status) == ("paused", "completed")
    with pytest.raises(Conflict, match="was rolled back"):
        world.do(world.rollouts.lift_halt, "v3", "go on")
    release(world, "2", name="fix")
    assert world.offers("a") == ["fix"]


def test_a_roll_back_spares_devices_that_have_moved_on_and_can_name_a_fallback(world):
    world.seed(3)
    factory = world.upload("1")
    release(world, "2", timeout="1m")
    world.finish(["d0", "d1"])
    world.start("d2")
    world.wait(MINUTE)
    release(world, "3", {"device": "d1"})
    world.finish(["d1"])
    world.do(world.rollouts.roll_back, "v2", "firmware:1")
    world.settle()
    assert {each.device: each.artifact for each in world.finish(["d0", "d1", "d2"])} == {
        "d0": factory,
        "d2": factory,
    }
