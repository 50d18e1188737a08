import pytest

from fleetward.errors import Conflict
from fleetward.rollouts.waves import PATIENCE
from fleetward.times import DAY, HOUR, MINUTE


def wave(world):
    state = world.progress().wave
    return state.index, state.phase


def test_a_gated_wave_never_ends_without_a_pass(world):
    names = world.seed(200)
    world.connect(names)
    world.create(artifact=world.upload("2.0"))
    for index, size in enumerate([2, 20, 178]):
        assert len(world.finish(names)) == size
        world.settle()
        assert not world.do(world.rollouts.pass_wave, "r", index)
        world.wait(HOUR - 1)
        assert wave(world) == (index, "soaking")
        world.restart()
        world.connect(names)
        world.wait(30 * DAY)
        assert (wave(world), world.progress().status) == ((index, "checking"), "running")
        assert not world.do(world.rollouts.pass_wave, "r", index + 1)
        with pytest.raises(Conflict, match="gates override"):
            world.do(world.rollouts.advance, "r")
        assert world.do(world.rollouts.pass_wave, "r", index)
        world.settle()
    assert world.progress().status == "completed"
    assert [each.counts.succeeded for each in world.progress().waves] == [2, 20, 178]


def test_a_wave_fills_as_devices_check_in_and_then_waits_for_approval(world):
    names = world.seed(10)
    world.create(waves=[{"count": 2, "soak": "5m", "approval": True}])
    world.wait(DAY)
    assert world.progress().wave.waiting_for == "2 devices to check in"
    assert [world.offers(name) for name in ("d7", "d3", "d5")] == [["r"], ["r"], []]
    world.finish(names)
    world.settle()
    with pytest.raises(Conflict, match="it is soaking"):
        world.do(world.rollouts.approve, "r")
    world.wait(DAY)
    assert world.progress().wave.waiting_for == "approval"
    world.do(world.rollouts.approve, "r", 0)
    world.settle()
    assert world.counts() == {"succeeded": 2, "queued": 8}


def test_offline_devices_do_not_hold_a_wave_up(world):
    names = world.seed(100)
    world.connect(names[:3])
    world.create(waves=[{"percent": 10, "soak": "1m"}])
    world.finish(names[:3])
    world.wait(PATIENCE)
    world.wait(MINUTE)
    assert wave(world) == (1, "filling")
    assert world.devices("succeeded") == names[:3]
    assert world.counts() == {"succeeded": 3, "queued": 97}


def test_a_short_wave_takes_more_devices_when_its_gates_lack_evidence(world):
    world.seed(1000)
    world.create(artifact=world.upload("2.0"))
    world.finish(["d0"])
    world.wait(HOUR)
    world.wait(HOUR)
    assert (wave(world), world.offers("d1")) == ((0, "checking"), [])
    world.do(world.rollouts.hold, "r", "more devices")
    assert (world.offers("d1"), wave(world)) == (["r"], (0, "filling"))


def test_an_update_that_kills_devices_before_they_report_cannot_eat_the_fleet(world):
    world.connect(world.seed(100))
    world.create(waves=[{"count": 5}])
    for _ in range(10):
        world.wait(PATIENCE)
    assert world.counts() == {"queued": 5, "removed": 5}
    assert world.progress().wave.waiting_for == "5 devices to finish"


def test_a_wave_in_which_all_fail_holds_and_a_retry_touches_no_fresh_device(world):
    names = world.seed(20)
    world.connect(names)
    world.create(waves=[{"count": 2}])
    failed = [each.device for each in world.finish(names, "failed")]
    world.wait(DAY)
    assert "succeed" in world.progress().wave.waiting_for
    world.rollouts.retry("r")
    assert world.devices("queued") == failed


def test_waves_are_spread_over_an_attribute(world):
    names = [
        name
        for site, size in zip("abcd", (85, 5, 5, 5), strict=True)
        for name in world.seed(size, site, site=site)
    ]
    world.connect(names[:95])
    world.create(waves=[{"count": 4}], spread="site")
    assert {name[0] for name in world.devices("queued")} == set("abc")


def test_one_device_needs_one_wave(world):
    world.seed(1)
    world.create(waves=[{"percent": 1, "soak": "1h"}, {"percent": 10, "soak": "1h"}])
    world.finish(["d0"])
    world.settle()
    world.wait(HOUR)
    assert world.progress().status == "completed"


def test_a_continuous_rollout_made_before_its_devices_still_goes_in_waves(world):
    world.create(artifact=world.upload("2.0"), continuous=True)
    world.wait(DAY)
    names = world.seed(300)
    world.connect(names)
    world.settle()
    assert len(world.finish(names)) == 3


def test_only_an_override_lifts_a_halt(world):
    names = world.seed(10)
    world.connect(names)
    world.create(artifact=world.upload("2.0"))
    world.do(world.rollouts.halt, "r", "too hot", roll_back=False)
    world.restart()
    assert world.finish(names) == []
    with pytest.raises(Conflict, match="gates override"):
        world.control("resume", "r")
    assert not world.do(world.rollouts.pass_wave, "r", 0, force=True)
    world.do(world.rollouts.lift_halt, "r", "it is summer")
    assert len(world.finish(names)) == 1
