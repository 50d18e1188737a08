"""Models that hear from other models, other devices and people."""

import pytest

from fleetward.errors import Invalid
from fleetward.monitoring.actions import LOOPING_WRITES
from tests.monitoring.rig import Rig, block, model, too_hot


def copy(name, source, target, **where):
    return model(
        name,
        t=block("measurement", metric=source),
        keep=block("write_measurement", "t", metric=target, **where),
    )


def count_of(name, source):
    return model(
        name,
        source=source,
        count=block("counter", "source"),
        keep=block("write_measurement", "count", metric=name),
    )


def test_models_chain_at_one_timestamp_and_each_hears_once(rig):
    rig.run(count_of("alarms", block("alarm", name="hot")))
    rig.run(count_of("copies", block("measurement", metric="u")))
    rig.run(too_hot(metric="u"))
    rig.run(copy("first", "t", "u"))
    rig.send("a", t=90)
    rig.wait()
    rig.wait()
    assert rig.raised() == [("a", "hot", 0, None)]
    assert rig.values("a", "alarms") == rig.values("a", "copies") == [(0, 1)]


def test_a_cycle_is_refused_and_shown(rig):
    rig.run(copy("there", "t", "u"))
    with pytest.raises(Invalid, match="back writes the measurement t, which there reads") as refusal:
        rig.run(copy("back", "u", "t"))
    assert set(refusal.value.details["cycle"]) == {"there", "back"}
    rig.run(copy("back", "u", "t"), "test")
    with pytest.raises(Invalid, match="cycle"):
        rig.models.set_mode("back", "production")


def test_a_model_hears_of_alarms_and_commands_that_people_make(rig):
    rig.add("a")
    rig.run(count_of("acknowledged", block("alarm", name="leak", status="acknowledged")))
    rig.run(count_of("failed", block("command", status="failed")))
    rig.alarms.acknowledge(rig.alarms.create("a", "leak")["id"])
    rig.api.commands.answer("a", rig.api.commands.send("reboot", {"device": "a"})["id"], "failed")
    rig.crash()
    rig.wait()
    assert [value for _, value in rig.values("a", "acknowledged") + rig.values("a", "failed")] == [1, 1]


def test_a_model_under_test_hears_the_alarms_of_one_in_production(rig):
    rig.run(too_hot())
    rig.run(count_of("alarms", block("alarm", name="hot")), "test")
    rig.send("a", t=90)
    rig.wait()
    rig.wait()
    assert [each["value"] for each in rig.models.outputs("alarms")] == [1]


def test_a_loop_through_the_shadow_is_broken(rig):
    rig.add("a")
    rig.run(
        model(
            "runaway",
            n=block("shadow", path="desired.n"),
            more=block("expression", {"n": "n"}, expression="n + 1"),
            back=block("write_shadow", "more", path="desired.n"),
        )
    )
    rig.wait(60 - rig.clock.now // 1_000_000 % 60)
    rig.api.shadows.update("a", {"desired": {"n": 0}})
    for _ in range(LOOPING_WRITES.value + 3):
        rig.wait(1.1)
    assert rig.api.shadows.get("a")["desired"]["n"] == LOOPING_WRITES.value
    assert rig.models.statistics("runaway")["dropped"] == 1
    assert "model_looping_writes" in rig.models.outputs("runaway")[0]["dropped"]


@pytest.mark.parametrize("workers", [1, 3])
def test_a_named_device_reaches_every_instance_and_group_statistics_see_them_all(tmp_path, workers):
    pumps = [f"p{number}" for number in range(10)]
    with Rig(tmp_path, workers=workers) as rig:
        rig.add(*pumps, group="pumps")
        rig.add("plant")
        rig.run(
            model(
                "excess",
                {"group": "pumps"},
                t=block("measurement", metric="t"),
                outside=block("measurement", metric="t", device="weather"),
                excess=block("difference", {"value1": "t", "value2": "outside"}),
                keep=block("write_measurement", "excess.signed", metric="excess"),
                peers=block("group_statistics", "t", period=5),
                mean=block("write_measurement", "peers.average", metric="mean", device="plant"),
                high=block("threshold", "peers.average", value=20),
                stop=block("send_command", {"create": "high.breached"}, name="stop", device="plant"),
            )
        )
        rig.send("weather", t=5)
        rig.wait()
        rig.post([{"device": pump, "t": 20 + number} for number, pump in enumerate(pumps)])
        for _ in range(8):
            rig.wait(1)
        rig.crash()
        rig.send("weather", t=7)
        rig.wait()
        for number, pump in enumerate(pumps):
            assert rig.values(pump, "excess") == [(2, 15 + number), (10, 13 + number)]
        assert {value for _, value in rig.values("plant", "mean")} == {24.5}
        assert len(rig.api.commands.of_device("plant")) == 1


def test_what_one_model_writes_to_a_named_device_reaches_the_models_of_that_device(rig):
    rig.add("a", "b", "plant")
    rig.run(copy("gather", "t", "u", device="plant"))
    rig.run(too_hot(metric="u", devices={"device": "plant"}))
    rig.send("a", t=90)
    rig.wait()
    rig.wait()
    assert [row[:2] for row in rig.raised()] == [("plant", "hot")]
