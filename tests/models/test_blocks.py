import datetime
import json

import pytest
from pytest import approx

from fleetward.errors import Invalid
from fleetward.models import Signal, catalogue
from tests.models.support import START, Bench, P, model, play

T, F = True, False
SQUARE = [[0, 0], [0, 10], [10, 10], [10, 0]]


def each(*values):
    """One a second. None is no value."""
    return {time: value for time, value in enumerate(values) if value is not None}


def fix(lat, lng):
    return {"lat": lat, "lng": lng}


#: The block and its output, its parameters, its inputs, and what it gives up to second 30.
CASES = [
    ("and", {}, {"value1": each(T, T, F), "value_3": each(F, T)}, each(F, T, F)),
    ("and", {}, {"value1": each(F, T, T), "value2": each(P, None, P)}, {2: P}),
    ("and", {}, {"value1": each(P, P), "value2": each(None, P, P)}, {1: P}),
    ("or", {}, {"value1": each(F, T, F), "value2": each(F)}, each(F, T, F)),
    ("or", {}, {"value1": each(P), "value2": each(None, P)}, each(P, P)),
    ("not", {}, {"value": each(T, 0, "text", "")}, each(F, T, F, T)),
    ("threshold", {"value": 5}, {"value": each(4, 5, 6)}, each(F, F, T)),
    ("threshold", {"value": 5, "direction": "above_or_equal"}, {"value": each(4, 5, 6)}, each(F, T, T)),
    ("threshold", {"value": 0, "direction": "below_or_equal"}, {"value": each(-1, 0, 1)}, each(T, T, F)),
    ("threshold.within", {"value": 5, "direction": "below"}, {"value": each(4, 5)}, each(F, T)),
    ("threshold.crossed", {"value": 5}, {"value": each(6, 4, 3, 6, 2), "reset": {4: P}}, {1: P, 3: P}),
    ("threshold", {"value": 5, "hysteresis": 2}, {"value": each(4, 6, 4, 3, 5)}, each(F, T, T, F, F)),
    ("threshold", {"value": 5, "duration": 3}, {"value": each(1, 6, 1, 7)}, each(F, F, F, F) | {6: T}),
    ("threshold.within", {"value": 5, "duration": 3}, {"value": each(6, 6)}, {3: F}),
    ("range.crossed", {"lower": 1, "upper": 2}, {"value": each(0, 3, 4, 1.5)}, {1: P, 3: P}),
    ("range", {"upper": 2, "exclude_upper": F}, {"value": each(-9, 2, 3)}, each(F, F, T)),
    ("range", {"lower": 2, "include_lower": F}, {"value": each(2, 3)}, each(T, F)),
    (
        "range_lookup",
        {"rows": [[10, "low"], [20, 2]], "minimum": 0},
        {"value": each(-1, 0, 10, 20)},
        {1: "low", 2: 2},
    ),
    ("range_lookup.failed", {"rows": [[10, 1]], "exclude_upper": F}, {"value": each(10, 11)}, each(F, T)),
    (
        "kpi",
        {"red_min": 9, "red_max": 10},
        {"value": each(8, 10, 8), "kpi": {2: {"red_min": 7}}},
        each(F, T, T),
    ),
    ("kpi.yellow", {"yellow_max": 5, "yellow_exclusive": T}, {"value": each(4, 5)}, each(T, F)),
    ("direction_detection", {"hysteresis": 2}, {"value": each(0, 1, 2, 5, 4, 4, 3, 6)}, {2: T, 6: F, 7: T}),
    ("direction_detection.inflection_point", {}, {"value": each(0, 5, 5, 3, 6)}, {3: 5, 4: 3}),
    ("crossing_counter", {"window": 20}, {"value": each(F, T, F, T)}, {0: 0, 1: 1, 3: 2, 22: 1, 24: 0}),
    ("crossing_counter.crossing", {"threshold": 1, "direction": "down"}, {"value": each(2, 1, 2, 0)}, {3: P}),
    (
        "crossing_counter",
        {"direction": "both"},
        {"value": each(0, 1, 0), "reset": {5: P}},
        each(0, 1, 2) | {5: 0},
    ),
    ("delta", {}, {"value": each(1, 4, 2, 9), "reset": {3: P}}, {1: 3, 2: -2}),
    ("rate_of_change", {"per": "1m"}, {"value": {0: 1, 10: 4}}, {10: 18}),
    ("counter_increase", {}, {"value": each(439534, 718)}, {1: 718}),
    ("counter_increase", {}, {"value": each(215.5, 215.25, 215.75)}, {1: -0.25, 2: 0.5}),
    (
        "counter_increase.total",
        {},
        {"value": each(439534, 0, 439540, 0, 0, 439541)},
        each(0, 0, 6, 6, 6, 439547),
    ),
    ("difference.signed", {}, {"value1": each(1), "value2": each(None, 3)}, {1: -2}),
    ("limit", {"lower": 0, "upper": 5}, {"value": each(-1, 3, 9)}, each(0, 3, 5)),
    ("rounding", {"places": 2, "rule": "floor"}, {"value": each(0.29, -0.291)}, each(0.29, -0.3)),
    ("rounding", {"places": 2}, {"value": each(1.005, 1e300)}, each(1.01, 1e300)),
    ("rounding", {"places": -2, "rule": "toward_zero"}, {"value": each(199, -199)}, each(100, -100)),
    ("rounding", {"rule": "ceiling"}, {"value": each(1.2, -1.2)}, each(2, -1)),
    ("from_base_n", {}, {"value": each("ff.8", "-10", 17)}, each(255.5, -16, 23)),
    ("from_base_n", {"base": 2}, {"value": each("12")}, "'12' is not a number in base 2"),
    ("to_base_n", {"radix": "comma"}, {"value": each(255.5, -171, 0.75)}, each("FF,8", "-AB", "0,C")),
    ("average", {"window": 10}, {"value": {0: 70, 5: 95}}, {0: 70, 5: 70, 15: 95}),
    ("average", {"window": 3}, {"value": each(0.1, 0.1, 0.1)}, each(0.1, 0.1, 0.1) | {5: 0.1}),
    ("integral", {"output_threshold": 25}, {"value": each(2)}, {0: 0, 12.5: 25, 25: 50}),
    ("exponential_average", {"alpha": 0.5}, {"value": each(0, 8, 8, 2), "reset": {3: P}}, each(0, 4, 6, 2)),
    ("exponential_average", {"half_life": 10}, {"value": {0: 0, 10: 8, 30: 0}}, {0: 0, 10: 4, 30: 1}),
    (
        "min_max.max",
        {"window": 10},
        {"value": each(5, 9, 3), "reset": {20: P}},
        {0: 5, 1: 9, 2: 9, 12: 3, 20: 3},
    ),
    ("gradient", {}, {"value": each(0, 2, 4, 6)}, {2: 2, 3: 2}),
    ("z_score", {"window": 4}, {"value": each(1, 3, 1, 3, 7)}, {4: 5}),
    ("z_score", {"window": 2}, {"value": each(0.1, 0.1, 0.1, 7)}, {}),
    ("discrete_statistics.standard_deviation", {}, {"value": each(1, 3)}, each(0, 1)),
    (
        "discrete_statistics.standard_deviation",
        {},
        {"value": each(1, 3, 5), "sample": each(P, P, P)},
        {1: 2**0.5, 2: 2},
    ),
    (
        "discrete_statistics",
        {},
        {"value": each(1, 2, 4, None, 8), "reset": {2: P, 3: P}},
        each(1, 3, 4) | {4: 8},
    ),
    ("counter", {"maximum": 2}, {"value": each(1, 1, 1), "reset": {5: P}}, each(1, 2, 1) | {5: 0}),
    ("counter", {"maximum": 2, "loop": F}, {"value": each(P, P, P)}, each(1, 2, 2)),
    ("counter.number_same", {}, {"value": each(1, 1, T, "a", "a")}, each(1, 2, 1, 1, 2)),
    ("rate_limiter", {"period": 2}, {"value": each("a", "b", "c")}, {0: "a", 2: "c"}),
    ("rate_limiter.suppressed_count", {"period": 3}, {"value": each(1, 1, 1, 1)}, each(0, 1, 2, 0)),
    ("combiner", {"mode": "mean"}, {"value1": each(2), "value2": each(None, 4, T)}, each(2, 3, 1.5)),
    ("combiner", {"mode": "min"}, {"value1": each("x")}, "got text or a pulse where a number is due"),
    ("combiner", {}, {"value1": each(1, 2), "value2": each("b")}, each("b", 2)),
    (
        "combiner",
        {"mode": "latest_changed"},
        {"value1": each(1, 1, 3), "value2": each(2, None, 2)},
        {0: 2, 2: 3},
    ),
    ("gate", {}, {"value": each(1, 2, None, 3, 4), "enable": {2: T, 4: F}}, {2: 2, 3: 3}),
    (
        "gate",
        {"close_duration": 5, "null_value": "-"},
        {"value": {0: 1, 2: 2}, "close": {1: P}},
        each(1, "-", "-") | {6: 2},
    ),
    (
        "gate.activated",
        {},
        {"value": each(1), "open": {1: P, 2: P, 3: P, 4: P}, "close": {3: P}},
        {1: P, 4: P},
    ),
    ("latch_values", {}, {"value": each(1, 1, 2, 3, 4), "enable": {1: T, 3: F, 5: T}}, {1: 1, 2: 2, 5: 4}),
    ("latch_values.disabled", {}, {"value": each(1), "enable": each(F, T, F)}, {2: P}),
    ("pulse", {}, {"value": each(T, T, F, 0, 0)}, {0: P, 3: P}),
    ("pulse", {"mode": "true"}, {"value": each(T, T, F, 0, "", "a")}, {0: P, 1: P, 5: P}),
    ("pulse", {"mode": "every"}, {"value": each(F, F)}, each(P, P)),
    ("switch", {"selected": "spare"}, {"main": each(1, 1), "spare": each(2)}, each(2)),
    ("switch", {}, {"input1": each(1)}, {}),
    ("time_delay", {"delay": 2}, {"value": each(1, "b", T)}, {2: 1, 3: "b", 4: T}),
    (
        "missing_data",
        {"duration": 2, "ignore_repeats": T},
        {"value": each(1, 1, 1, 1, 2)},
        {0: F, 2: T, 4: F, 6: T},
    ),
    ("missing_data", {"duration": 5}, {"value": each(1), "reset": {3: P}}, {0: F, 3: F}),
    ("toggle", {}, {"set": each(P, P, None, P), "reset": each(P, P, P)}, each(T, F, F, T)),
    ("toggle", {"set_delay": 5}, {"set": {0: P, 10: P}, "reset": {3: P}}, {3: F, 15: T}),
    (
        "duration",
        {},
        {"start": {1: P, 2: P, 5: P}, "measure": {0: P, 5: P, 7: P}, "reset": {5: P}},
        {0: 0, 5: 4, 7: 2},
    ),
    ("duration", {"period": 10}, {"start": each(P), "restart": {15: P}}, {10: 10, 25: 10}),
    ("constant_value", {"value": {"a": 1}}, {}, {0: {"a": 1}}),
    ("constant_value", {"value": "x"}, {"trigger": each(F, T, T)}, {1: "x", 2: "x"}),
    ("cron_timer", {"schedule": "0,55 * * * * *"}, {}, {15: P, 20: P}),
    ("extract_property", {"path": "a", "clear_on_missing": T}, {"value": each({"a": "x"}, P)}, each("x", "")),
    (
        "extract_property",
        {"path": "a.b", "ignore_separators": T, "value_type": "boolean"},
        {"value": each({"a.b": 1}, P)},
        each(T),
    ),
    (
        "extract_property",
        {"path": "a", "value_type": "properties"},
        {"value": each({"a": {"b": 1}})},
        each({"b": 1}),
    ),
    (
        "extract_property",
        {"path": "a", "value_type": "float"},
        {"value": each({"a": "x"})},
        "a is x, not float",
    ),
    (
        "set_properties",
        {"names": {"input3": "a"}},
        {
            "merge": each({"a": 1, "b": 1, "c": 1}),
            "input2": each({"b": 2}),
            "input1": each({"b": 3}),
            "input3": each(4),
            "d": each(T),
        },
        each({"a": 4, "b": 3, "c": 1, "d": T}),
    ),
    (
        "text_substitution",
        {"template": '#{a.b} #{source.n} #{x} #{#} #{no} #{time:TZ="Asia/Tokyo",FORMAT="%H:%M"} #{a}'},
        {"object": each({"a": {"b": 1.5}, "time": 3600}), "source": each({"n": "#{x}"}), "x": each(2)},
        each('1.5 #{x} 2 # #{no} 10:00 {"b": 1.5}'),
    ),
    ("geofence", {"polygon": SQUARE}, {"position": each(fix(5, 5), fix(0, 5), fix(5, 11))}, each(T, F, F)),
    ("geofence.entered", {"polygon": SQUARE}, {"position": each(fix(5, 5), fix(-1, 5), fix(1, 1))}, {2: P}),
    ("geofence.entered", {"polygon": SQUARE, "initially_outside": T}, {"position": each(fix(5, 5))}, {0: P}),
]


@pytest.mark.parametrize(
    ("block", "parameters", "inputs", "expected"), CASES, ids=[case[0] for case in CASES]
)
def test_block(block, parameters, inputs, expected):
    kind, _, output = block.partition(".")
    found = play(kind, inputs, output, until=30, **parameters)
    assert found == expected
    if isinstance(expected, dict):
        assert [type(value) is bool for value in found.values()] == [
            type(v) is bool for v in expected.values()
        ]


def test_every_block_and_parameter_is_described():
    for block in catalogue():
        assert block.description
        assert all(each.description for each in (*block.inputs, *block.outputs, *block.parameters)), (
            block.type
        )


def test_cron_follows_its_zone_over_a_clock_change():
    ticks = play("cron_timer", {}, "time", until=200 * 86400, schedule="0 6 25 * *", timezone="Europe/Berlin")
    hours = [datetime.datetime.fromtimestamp(time, datetime.UTC).strftime("%m %H") for time in ticks.values()]
    assert hours == ["06 04", "07 04", "08 04", "09 04", "10 05", "11 05"]


def test_outputs_carry_their_parameters_and_inputs():
    bench = Bench(
        model("""
        go: {type: event, event: go}
        level: {type: measurement, metric: level}
        when: {type: measurement, metric: when}
        copy: {type: write_measurement, metric: c, device: d7, inputs: {value: level, send: go, time: when}}
        event: {type: write_event, event: went, inputs: {create: go, text: level, properties: go}}
        alarm: {type: raise_alarm, name: high, severity: minor, inputs: {create: go, message: level}}
        stop: {type: send_command, name: s, parameters: {hard: true}, inputs: {create: go, properties: go}}
        shadow: {type: write_shadow, path: desired.fan.speed, inputs: {value: level}}
        attribute: {type: write_attribute, inputs: {value: go}}
        notify: {type: notify, route: night, text: Look, inputs: {send: go}}
        """),
        live=False,
    )
    bench.send((0, "level", 0, 3), (0, "when", 0, START / 1e6 - 60), (0, "go", 1, {"by": "ann"})).tick(1)
    assert sorted(bench.written) == [(0, "went", 1, {"by": "ann", "text": "3"}), (7, "c", -60, 3)]
    done = {action.block: action for action in bench.actions}
    assert (done["alarm"].severity, done["alarm"].message) == ("minor", "3")
    assert done["stop"].parameters == {"hard": True, "by": "ann"}
    assert (done["shadow"].section, json.dumps(done["shadow"].patch)) == ("desired", '{"fan": {"speed": 3}}')
    assert done["attribute"].patch == {"by": "ann"}
    assert (done["notify"].route, done["notify"].subject, done["notify"].text) == ("night", "test", "Look")


def test_a_wired_severity_can_clear_or_fail_the_alarm():
    bench = Bench(
        model("""
        level: {type: measurement, metric: level}
        alarm: {type: raise_alarm, name: a, inputs: {create: level, severity: level}}
        """),
        live=False,
    )
    bench.send((0, "level", 0, "CRITICAL"), (0, "level", 1, "cleared"), (0, "level", 2, "odd")).tick(2)
    assert bench.done() == [("raise_alarm", 0, 0), ("clear_alarm", 0, 1)]
    assert bench.actions[0].severity == "critical"
    assert "'odd' is not a severity" in bench.runner.failures("test")[0].cause


def logged(block, signals):
    bench = Bench(model({"source": block, "log": {"type": "logger", "inputs": {"value": "source"}}}))
    for second, (kind, payload) in enumerate(signals):
        bench.tick(3 * second).runner.signal(Signal(kind, 0, payload, payload.get("name", "")))
    return [action.text for action in bench.tick(60).actions]


def test_a_shadow_or_attribute_gives_only_its_changes():
    shadows = [("shadow", {"reported": {"mode": mode, "other": n}}) for n, mode in enumerate("aab")]
    assert logged({"type": "shadow", "path": "reported.mode"}, shadows) == ["a", "b"]
    assert logged({"type": "shadow", "path": "reported.mode", "start_value": False}, shadows) == ["b"]
    assert logged({"type": "attribute", "name": "site"}, [("attribute", {"site": "north"})] * 2) == ["north"]


def test_alarm_and_command_inputs_filter():
    alarms = [
        ("alarm", {"name": n, "status": s, "new": s == "active"}) for n in "ab" for s in ("active", "cleared")
    ]
    block = {"type": "alarm", "name": "a", "properties": ["status"]}
    assert logged(block | {"changes": "updates"}, alarms) == ['{"status": "cleared"}']
    assert logged(block | {"status": "active"}, alarms) == ['{"status": "active"}']
    commands = [("command", {"name": "reboot", "status": status}) for status in ("sent", "FAILED")]
    assert logged({"type": "command", "status": "failed", "properties": ["name"]}, commands) == [
        '{"name": "reboot"}'
    ]


def test_a_position_off_the_globe_is_skipped():
    bench = Bench(model("{at: {type: position}, log: {type: logger, inputs: {value: at}}}"), live=False)
    bench.send((0, "position.lat", 0, 50), (0, "position.lng", 1, 8), (0, "position.lat", 2, 95)).tick(2)
    assert [action.text for action in bench.actions] == ['{"lat": 50.0, "lng": 8.0}']


def test_onnx(tmp_path, monkeypatch):
    from onnx import TensorProto, helper, save

    tensor = helper.make_tensor_value_info
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "weights"], ["y"])],
        "linear",
        [tensor("x", TensorProto.FLOAT, [1, 2])],
        [tensor("y", TensorProto.FLOAT, [1, 1])],
        [helper.make_tensor("weights", TensorProto.FLOAT, [2, 1], [2, 10])],
    )
    save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]),
        tmp_path / "m.onnx",
    )
    monkeypatch.setenv("FLEETWARD_ONNX_DIR", str(tmp_path))
    inputs = {"value": each({"a": 1}, {"a": 1, "b": 3})}
    assert play("onnx", inputs, file="m.onnx", features=["a", "b"]) == {1: {"y": approx(32)}}
    assert play("onnx", {"value": each({"x": [1, 1]})}, file="m.onnx") == {0: {"y": approx(12)}}
    assert "invalid dimensions" in play("onnx", {"value": each({"x": [1, 1, 1]})}, file="m.onnx")
    for name, problem in {
        "other.onnx": "there is no other.onnx",
        "../m.onnx": "should match pattern",
    }.items():
        with pytest.raises(Invalid, match=problem):
            play("onnx", inputs, file=name)
