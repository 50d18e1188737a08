import json

import pytest

from fleetward.ingest import PRESETS, MappingRule, Sources
from tests.ingest.reading import NOW, read_json, values


def read(rule, topic, payload):
    source = Sources([("m", rule if isinstance(rule, MappingRule) else MappingRule(**rule))]).find(topic)
    return read_json(
        payload if isinstance(payload, str) else json.dumps(payload),
        layout=source.layout,
        device=source.device,
    )[0]


def test_tasmota():
    energy = {"TotalStartTime": "2024-01-01T00:00:00", "Total": 3.185, "Power": [44, 0]}
    payload = {
        "Time": "1970-01-01T00:05:00",
        "ENERGY": energy,
        "DS18B20": {"Id": "01", "Temperature": 21.5},
        "TempUnit": "C",
    }
    unit = read(PRESETS["tasmota"], "tele/plug/SENSOR", payload)
    assert values(unit) == {
        "ENERGY.Total": 3.185,
        "ENERGY.Power.0": 44,
        "ENERGY.Power.1": 0,
        "DS18B20.Temperature": 21.5,
    }
    assert unit[0][::2] == ("plug", NOW)


def test_zigbee2mqtt_leaves_out_its_bridge_and_its_bookkeeping():
    payload = {"contact": False, "battery": 97, "action": None, "update": {"state": "idle"}}
    assert values(read(PRESETS["zigbee2mqtt"], "zigbee2mqtt/front door", payload)) == {
        "contact": False,
        "battery": 97,
    }
    assert Sources(PRESETS.items()).find("zigbee2mqtt/bridge/state") is None


@pytest.mark.parametrize(
    ("payload", "value"), [("21.5\n", 21.5), ("ON", "ON"), ("0123", "0123"), ("true", True), ('"x y"', "x y")]
)
def test_a_bare_value(payload, value):
    assert read({"topic": "s/{device}/{metric}"}, "s/a/level", payload) == [("a", "level", NOW, value)]


def test_device_time_and_values_from_the_payload():
    rule = {
        "topic": "$aws/rules/+/#",
        "device_field": "meta.id",
        "time_field": "t",
        "time_unit": "s",
        "values": "data",
    }
    rule |= {"rename": {"tmp": "temperature"}, "quoted_numbers": True}
    payload = {
        "meta": {"id": "p1"},
        "t": NOW // 10**6 - 1,
        "data": {"tmp": "21.5", "mode": "eco"},
        "other": 1,
    }
    assert read(rule, "$aws/rules/store", payload) == [
        ("p1", "temperature", NOW - 10**6, 21.5),
        ("p1", "mode", NOW - 10**6, "eco"),
    ]


def test_rows_inside_an_envelope():
    rule = MappingRule(topic="up", device_field="id", rows="batch.data", age_field="ago")
    layout = Sources([("m", rule)]).find("up").layout
    payloads = [
        '{"batch": {"data": [{"ago": 2, "v": 1}, {"ago": 1, "v": [2]}], "size": 2}, "id": "a"}',
        '{"id": "a", "data": []}',
        '{"batch": {"data": [{"id": "b", "ago": 0, "v": 3}, {"id": "c", "v": 4}]}}',
        '{"batch": {"data": {"id": 7, "ago": 0, "v": 5}}}',
    ]
    assert read_json(*payloads, layout=layout, device=None) == [
        [("a", "v", NOW - 2_000_000, 1), ("a", "v.0", NOW - 1_000_000, 2)],
        "the field 'batch.data', which holds the rows, is missing",
        "row 2: the field 'ago', which mapping m reads the time from, is missing",
        [("7", "v", NOW + 3, 5)],
    ]


def test_names_are_built_from_several_slots():
    rule = {"topic": "plant/{site}/pump-{unit}/{part}", "device": "{site}-{unit}", "metric": "{part}"}
    assert read(rule, "plant/ulm/pump-7/motor", {"rpm": 5}) == [("ulm-7", "motor.rpm", NOW, 5)]


@pytest.mark.parametrize(
    ("rule", "payload", "cause"),
    [
        ({"time_field": "time"}, {"t": 1, "v": 1}, "'time', which mapping m reads the time from, is missing"),
        ({"time_field": "t"}, {"t": NOW // 10**6, "v": 1}, "set the mapping's time_unit to s"),
        ({"values": "data"}, {"v": 1}, "finds no values"),
        ({}, "5", "must name its metric"),
    ],
)
def test_a_mapping_that_misses_says_so(rule, payload, cause):
    assert cause in read({"topic": "t/{device}", **rule}, "t/a", payload)


def test_the_most_specific_pattern_wins_and_wildcards_leave_the_servers_topics_alone():
    patterns = {"rest": "{device}/#", "slot": "a/{device}/+", "exact": "a/{device}/c"}
    sources = Sources((name, MappingRule(topic=topic)) for name, topic in patterns.items())
    assert [sources.find(topic).layout.mapping for topic in ("a/b/c", "a/b/d", "a/b")] == [
        "exact",
        "slot",
        "rest",
    ]
    assert (
        sources.find("devices/p/telemetry").device
        == sources.find("$aws/rules/r/devices/p/telemetry").device
        == "p"
    )
    assert sources.find("$aws/things/p/shadow/update") is None


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"topic": "a/b"}, "where the device's name is"),
        ({"topic": "a/#/{device}"}, "no level of a pattern"),
        ({"topic": "{device}{metric}"}, "at most one"),
        ({"topic": "{device}/{device}"}, "a name of its own"),
        ({"topic": "a/+", "device": "{unit}"}, "does not have"),
        ({"topic": "$aws/things/{device}/x"}, "the server's own topics"),
        ({"topic": "{device}", "timezone": "Mars"}, "not a time zone"),
        ({"topic": "{device}", "device_topics": ["cmnd/#"]}, "must have {device}"),
    ],
)
def test_a_senseless_rule_is_refused(rule, cause):
    with pytest.raises(ValueError, match=cause):
        MappingRule(**rule)


def test_braces_that_are_no_slot_stay_in_a_name():
    rule = {"topic": "a/{site}/{room}", "device": "{{site}}{0}", "metric": "heat{room={room}}{site.x}"}
    source = Sources([("m", MappingRule(**rule))]).find("a/{room}/7")
    assert (source.device, source.layout.metric) == ("{{room}}{0}", "heat{room=7}{site.x}")
