import time

import pytest

from fleetward import times
from fleetward.errors import Conflict, Invalid, NotFound
from tests.monitoring.rig import OVERHEATING, block, model, offset, too_hot
from tests.support import until


def test_the_example_model_smooths_raises_and_clears(rig):
    rig.add("p1", "p2", group="pumps")
    rig.run(OVERHEATING)
    for temperature in (70, 95, 95, 95, 20, 20, 20):
        rig.send("p1", temperature=temperature)
        rig.send("p2", temperature=60)
        rig.send("no-pump", temperature=99)
        rig.tick(5)
    rig.wait()
    assert rig.values("p1", "temperature_smooth")[:4] == [(0, 70), (5, 70), (10, 82.5), (15, 95)]
    assert rig.values("no-pump", "temperature_smooth") == []
    assert rig.raised() == [("p1", "overheating", 10, 25)]
    counts = rig.models.statistics("overheating")
    assert (counts["instances"], counts["evaluations"], counts["late"], counts["lag"]) == (2, 14, 0, 0)


def test_a_reading_waits_out_the_reorder_delay_and_no_longer(rig):
    rig.run(too_hot())
    rig.send("a", t=90)
    rig.wait(0.9)
    assert rig.raised() == []
    rig.wait(0.1)
    assert rig.raised() == [("a", "hot", 0, None)]


def test_text_where_a_number_is_due_fails_one_instance_until_good_input(rig):
    rig.run(too_hot())
    rig.send("bad", t="n/a")
    rig.send("good", t=90)
    rig.wait()
    (failure,) = rig.models.failures("hot")
    assert (failure["device"], failure["block"]) == ("bad", "over") and "'n/a'" in failure["cause"]
    assert rig.models.statistics("hot")["failed"] == 1
    assert rig.models.probe("hot", "bad")["failures"] == [failure]
    rig.send("bad", t=95)
    rig.wait()
    assert rig.models.failures("hot") == []
    assert rig.raised() == [("good", "hot", 0, None), ("bad", "hot", 2, None)]


def test_a_door_that_opens_and_says_no_more_alarms_on_time(rig):
    rig.run(
        model(
            "door",
            door=block("measurement", metric="open"),
            long=block("threshold", "door", value=0.5, duration="5m"),
            warn=block("raise_alarm", {"create": "long.breached"}, name="left_open"),
        )
    )
    rig.send("a", open=True)
    rig.wait(300)
    assert rig.raised() == []
    rig.wait(1)
    assert rig.raised() == [("a", "left_open", 300, None)]


SILENT = model(
    "silent",
    t=block("measurement", metric="t"),
    gone=block("missing_data", "t", duration=20),
    warn=block("raise_alarm", {"create": "gone"}, name="silent"),
)


def test_missing_data_is_about_one_metric_and_covers_a_member_that_never_sent(rig):
    rig.add("never")
    rig.run(SILENT)
    rig.wait(4)
    rig.send("a", t=1, other=1)
    for _ in range(6):
        rig.tick(4)
        rig.send("a", other=1)
    rig.wait()
    assert rig.raised() == [("never", "silent", 20, None), ("a", "silent", 24, None)]


def test_the_servers_downtime_is_not_a_devices_silence(rig):
    rig.run(SILENT)
    rig.send("a", t=1)
    rig.wait()
    rig.crash(downtime=3600)
    rig.wait(5)
    rig.send("a", t=1)
    rig.wait()
    assert rig.raised() == []


def test_a_reading_dated_next_year_does_not_hold_up_the_others(rig):
    rig.run(too_hot())
    rig.send("a", at=20 * 3600, t=10)
    with pytest.raises(Invalid, match="check the device's clock"):
        rig.send("a", at=365 * 86400, t=10)
    rig.wait()
    rig.send("a", t=90)
    rig.wait()
    assert rig.raised() == [("a", "hot", 2, None)]


def test_a_rate_limiter_passes_each_devices_first_message(rig):
    rig.run(
        model(
            "slow",
            t=block("measurement", metric="t"),
            limit=block("rate_limiter", "t", period=60),
            keep=block("write_measurement", "limit.passed", metric="passed"),
        )
    )
    for value in (1, 2):
        rig.send("a", t=value)
        rig.send("b", t=value)
        rig.wait()
    assert rig.values("a", "passed") == rig.values("b", "passed") == [(0, 1)]


def test_membership_is_followed_through_nested_groups_and_queries(rig):
    rig.api.groups.create("site")
    rig.api.groups.create("hall", parent="site")
    rig.add("a", "b")
    rig.run(too_hot("nested", devices={"group": "site"}))
    rig.run(too_hot("queried", devices="attributes.watched:yes"))
    rig.api.groups.add("hall", {"device": "a"})
    rig.api.devices.update("b", attributes={"watched": "yes"})
    rig.post([{"device": device, "t": 90} for device in "ab"])
    rig.wait()
    assert [row[:2] for row in rig.raised()] == [("a", "nested"), ("b", "queried")]
    rig.api.groups.remove("hall", {"device": "a"})
    rig.api.devices.delete("b")
    rig.wait()
    assert [each["statistics"]["instances"] for each in rig.models.list()] == [0, 0]
    with pytest.raises(NotFound, match="not among the devices"):
        rig.models.probe("nested", "a")


def test_a_probe_shows_every_wire(rig):
    rig.run(too_hot())
    rig.send("a", t=85)
    rig.wait()
    probe = rig.models.probe("hot", "a")
    assert offset(probe["clock"]) == 0
    assert {wire["source"]: wire["value"] for wire in probe["wires"]} == {
        "t.value": 85,
        "over.breached": True,
        "over.within": False,
    }
    rig.models.set_mode("hot", "draft")
    with pytest.raises(Conflict, match="is a draft"):
        rig.models.probe("hot", "a")


def test_a_model_under_test_sends_nothing_and_starts_afresh_in_production(rig):
    rig.run(
        too_hot(
            keep=block("write_measurement", "t", metric="copy"),
            stop=block("send_command", {"create": "over.breached"}, name="stop"),
        ),
        "test",
    )
    rig.run(too_hot("follower", metric="copy"))
    rig.send("a", t=10)
    rig.wait()
    rig.send("a", t=90)
    rig.wait()
    rig.restart()
    kept = [(offset(each["time"]), each["kind"], each["name"]) for each in rig.models.outputs("hot", "a")]
    assert sorted(kept) == [
        (0, "measurement", "copy"),
        (2, "alarm", "hot"),
        (2, "command", "stop"),
        (2, "measurement", "copy"),
    ]
    assert rig.raised() == rig.api.commands.of_device("a") == []
    assert [each["name"] for each in rig.api.telemetry.metrics()] == ["t"]
    rig.models.set_mode("hot", "production")
    rig.send("a", t=91)
    rig.wait()
    assert rig.raised() == [("a", "follower", 4, None), ("a", "hot", 4, None)]
    assert rig.models.outputs("hot") == []


def test_an_edit_keeps_the_state_of_the_blocks_that_it_leaves_alone(rig):
    def counting(**more):
        count = block("counter", "t")
        keep = block("write_measurement", "count", metric="count")
        return model("counting", t=block("measurement", metric="t"), count=count, keep=keep, **more)

    rig.run(counting())
    rig.send("a", t=1)
    rig.wait()
    rig.run(counting(copy=block("write_measurement", "t", metric="copy")))
    rig.send("a", t=2)
    rig.wait()
    assert rig.values("a", "count") == [(0, 1), (2, 2)]
    assert rig.values("a", "copy") == [(2, 2)]


def test_each_device_has_its_own_limit_from_an_attribute_or_its_shadow(rig):
    rig.add("strict", limit=50)
    rig.add("plain")
    rig.run(too_hot("by_attribute", "$limit", parameters={"limit": {"default": 80, "attribute": "limit"}}))
    rig.run(too_hot("by_shadow", "$limit", parameters={"limit": {"default": 80, "shadow": "desired.limit"}}))
    rig.post([{"device": device, "t": 60} for device in ("strict", "plain")])
    rig.wait()
    assert [row[:2] for row in rig.raised()] == [("strict", "by_attribute")]
    rig.api.shadows.update("plain", {"desired": {"limit": 55}})
    rig.api.devices.update("strict", attributes={"limit": None})
    rig.post([{"device": device, "t": 61} for device in ("strict", "plain")])
    rig.wait()
    assert [(*row[:2], row[3] is None) for row in rig.raised()] == [
        ("strict", "by_attribute", False),
        ("plain", "by_shadow", True),
    ]


def test_commands_shadows_attributes_and_events_are_written(rig):
    rig.add("valve")
    rig.run(
        too_hot(
            close=block(
                "send_command",
                {"create": "over.breached"},
                name="close",
                parameters={"to": 0},
                device="valve",
            ),
            fan=block("write_shadow", "over.breached", path="desired.fan"),
            tag=block("write_attribute", "over.breached", name="hot"),
            note=block("write_event", {"create": "over.breached"}, event="got_hot"),
        )
    )
    rig.send("a", t=90)
    rig.wait()
    assert [(each["name"], each["parameters"]) for each in rig.api.commands.of_device("valve")] == [
        ("close", {"to": 0})
    ]
    assert rig.api.shadows.get("a")["desired"] == {"fan": True}
    assert rig.api.devices.get("a")["attributes"] == {"hot": True}
    assert len(rig.api.telemetry.events("got_hot", device="a", start="2020-01-01")) == 1


def test_a_model_runs_on_a_live_server_and_its_backtest_agrees(any_server):
    pumps, began = [f"p{number}" for number in range(9)], int(time.time()) - 100
    with any_server.client() as client:
        client.groups.create("pumps", query="thingName:p*")
        client.models.save(OVERHEATING, "production")
        for second, value in enumerate((70, 95, 95, 95, 20, 20, 20)):
            client.telemetry.send(
                *({"device": pump, "ts": (began + 5 * second) * 1000, "temperature": value} for pump in pumps)
            )
        until(lambda: client.alarms.list(status=["cleared"])["total"] == len(pumps))
        done = client.models.backtest("overheating", start=times.format_instant(began * times.SECOND))
        live, replayed = (
            client.alarms.list(status=())["items"],
            client.models.backtest_alarms(done["id"])["items"],
        )
        spans = [
            {(each["device"], each["raised_at"], each["cleared_at"]) for each in found}
            for found in (live, replayed)
        ]
        assert spans[0] == spans[1] and len(live) == len(pumps)
        assert client.models.statistics("overheating")["instances"] == len(pumps)
