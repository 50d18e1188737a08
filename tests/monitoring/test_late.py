"""Readings that come late, in a backlog, or after downtime."""

from fleetward.monitoring import Monitoring
from tests.monitoring.rig import block, iso, model, too_hot

THAW = [(-3000, -18), (-2400, 5), (-1800, 6), (-1200, -18)]


def backlog(rig, readings, device="freezer"):
    rig.post([{"device": device, "ts": iso(at), "t": value} for at, value in readings])


def recover(rig, after):
    rig.wait(after)
    rig[Monitoring].recovery.step()


def test_a_freezer_that_thawed_while_offline_is_reported_once_as_delayed(rig):
    rig.run(too_hot("thawed", 0, copy=block("write_measurement", "t", metric="copy")))
    rig.send("freezer", t=-18)
    rig.wait()
    backlog(rig, THAW)
    recover(rig, 28)
    assert rig.raised() == []
    assert rig.models.statistics("thawed")["late"] == 4
    rig.crash()
    recover(rig, 32)
    assert rig.raised() == [("freezer", "thawed", -2400, -1200)]
    assert rig.alarms.list(status=())["items"][0]["delayed"]
    backlog(rig, THAW)
    recover(rig, 32)
    assert len(rig.raised()) == 1
    assert rig.values("freezer", "copy") == [(0, -18)]


def test_late_readings_that_keep_coming_are_looked_at_after_a_minute(rig):
    rig.run(too_hot("thawed", 0))
    rig.send("freezer", t=-18)
    rig.wait()
    for reading in THAW[1:]:
        assert rig.raised() == []
        backlog(rig, [reading])
        recover(rig, 21)
    assert rig.raised() == [("freezer", "thawed", -2400, -1200)]


def test_a_late_reading_reaches_the_alarms_of_a_chained_model_but_not_from_days_ago(rig):
    rig.run(
        model("first", t=block("measurement", metric="t"), keep=block("write_measurement", "t", metric="u"))
    )
    rig.run(too_hot("thawed", 0, metric="u"))
    rig.send("freezer", t=-18)
    rig.wait()
    backlog(rig, [(-200_000, 9), (-199_000, -18), (-100, 9)])
    recover(rig, 32)
    assert rig.raised() == [("freezer", "thawed", -100, 0)]


def test_a_backlog_in_order_is_evaluated_but_its_old_commands_are_dropped(rig):
    rig.run(too_hot("thawed", 0, cool=block("send_command", {"create": "over.breached"}, name="cool")))
    backlog(rig, [*THAW, (-10, 7)])
    rig.wait()
    alarms = rig.alarms.list(status=())["items"]
    assert [(each["status"], each["delayed"]) for each in alarms] == [("raised", False), ("cleared", True)]
    assert len(rig.api.commands.of_device("freezer")) == 1
    assert rig.models.statistics("thawed")["dropped"] == 1
    (dropped,) = rig.models.outputs("thawed")
    assert dropped["name"] == "cool" and dropped["dropped"].startswith("it was 40m")


def test_an_alarm_that_only_late_readings_raised_is_cleared_by_live_ones(rig):
    rig.run(too_hot("thawed", 0, quiet=block("missing_data", "t", duration=5)))
    rig.send("freezer", t=-18)
    rig.wait(20)
    backlog(rig, [(3, 9)])
    recover(rig, 32)
    assert rig.raised() == [("freezer", "thawed", 3, None)]
    recover(rig, 32)
    rig.send("freezer", t=-18)
    recover(rig, 32)
    assert rig.raised() == [("freezer", "thawed", 3, 84)]
