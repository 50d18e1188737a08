"""Clocks, late readings, failures, membership, edits and chains."""

import pytest
from pytest import approx

from fleetward.errors import Invalid
from fleetward.models import Exchange, LocalNames, Signal, check_chains, upstream
from fleetward.models.engine import core, graph
from fleetward.times import SECOND
from tests.models.support import Bench, at, model, readings

COPY = """
x: {type: measurement, metric: x}
write: {type: write_measurement, metric: out, inputs: {value: x}}
"""
SMOOTH = """
x: {type: measurement, metric: x}
smooth: {type: average, window: 10, inputs: {value: x}}
write: {type: write_measurement, metric: out, inputs: {value: smooth}}
"""
SILENCE = """
x: {type: measurement, metric: x}
silent: {type: missing_data, duration: 10, inputs: {value: x}}
alarm: {type: raise_alarm, name: silent, inputs: {create: silent}}
"""
LIMIT = """
x: {type: measurement, metric: x}
high: {type: threshold, value: %s, inputs: {value: x}}
alarm: {type: raise_alarm, name: high, inputs: {create: high}}
"""
YEAR = 365 * 86400


def copying(source, target, name):
    return model(COPY.replace("metric: x", f"metric: {source}").replace("out", target), name)


def test_readings_within_the_delay_are_reordered():
    bench = Bench(model(COPY)).send((0, "x", 5.5, 2)).send((0, "x", 5, 1), arrival=5.9)
    assert bench.written == []
    assert bench.runner.next_due() == at(6)
    assert list(bench.tick(7).series("out").items()) == [(5, 1), (5.5, 2)]


def test_a_late_reading_is_reported_and_touches_nothing():
    bench = Bench(model(COPY)).send((0, "x", 5, 1)).send((0, "x", 5, 9), (0, "x", 3, 9), arrival=8).tick(20)
    assert (bench.series("out"), bench.late) == ({5: 1}, [(0, 3), (0, 5)])
    assert bench.runner.counters("test").late == 2


def test_a_backlog_is_evaluated_in_order_even_if_it_comes_newest_first():
    bench = (
        Bench(model(COPY))
        .send((0, "x", 1, 1))
        .send(*((0, "x", t, t) for t in (4, 3, 2)), arrival=60)
        .tick(62)
    )
    assert (list(bench.series("out")), bench.late) == ([1, 2, 3, 4], [])


def test_a_reading_dated_next_year_does_not_block_those_after_it():
    bench = (
        Bench(model(COPY))
        .send((0, "x", YEAR, 1), arrival=2)
        .send((0, "x", 5, 2))
        .send((0, "x", 6, 3))
        .tick(9)
    )
    assert bench.series("out") == {2: 1, 5: 2, 6: 3}


def test_readings_from_a_clock_that_runs_ahead_stay_apart():
    bench = Bench(model(COPY)).send((0, "x", 600, 1), (0, "x", 601, 2), arrival=2).tick(5)
    assert list(bench.series("out").values()) == [1, 2]


def test_an_input_may_go_by_arrival():
    bench = Bench(model(COPY.replace("metric: x", "metric: x, time: arrival")))
    assert bench.send((0, "x", -50, 1), arrival=2).send((0, "x", -90, 2), arrival=4).tick(6).series(
        "out"
    ) == {2: 1, 4: 2}


def test_a_device_whose_clock_lags_starts_its_instance_at_its_own_time():
    bench = Bench(model(SILENCE)).send((0, "x", -YEAR, 1), arrival=5).tick(20)
    assert (bench.done(), bench.late) == ([("raise_alarm", 0, -YEAR + 10)], [])


def test_a_clock_that_jumps_by_decades_does_not_fire_every_timer_between():
    blocks = """
    x: {type: measurement, metric: x}
    watch: {type: duration, period: 1, inputs: {start: x}}
    write: {type: write_measurement, metric: out, inputs: {value: x}}
    """
    bench = Bench(model(blocks)).send((0, "x", -50 * YEAR, 1), arrival=1).send((0, "x", 2, 2)).tick(4)
    assert bench.series("out") == {-50 * YEAR: 1, 2: 2}


def test_a_door_that_opens_and_falls_silent_alarms_on_time():
    bench = Bench(model(LIMIT % "0.5, duration: 5m")).send((0, "x", 10, True))
    assert bench.tick(310).done() == []
    assert bench.tick(311).done() == [("raise_alarm", 0, 310)]


def test_missing_data_covers_one_metric_and_a_member_that_never_sent():
    bench = Bench(model(SILENCE), devices=[0, 1]).send((0, "x", 3, 1))
    for second in range(4, 20):
        bench.send((0, "other", second, 1))
    assert bench.done() == [("raise_alarm", 1, 10), ("raise_alarm", 0, 13)]


def test_the_servers_downtime_is_not_a_devices_silence():
    bench = Bench(model(SILENCE)).send((0, "x", 1, 1)).restart()
    bench.runner.advance(at(3600))
    assert bench.tick(3603).done() == []
    assert bench.tick(3610).done() == [("raise_alarm", 0, 11)]


def test_a_reading_after_the_downtime_does_not_turn_it_into_silence():
    bench = Bench(model(SILENCE), devices=[0, 1, 2]).send((0, "x", 1, 1), (1, "x", 1, 1)).restart()
    bench.runner.advance(at(3600))
    bench.restart().send((0, "x", 3602, 1), (1, "x", 1.5, 1), (1, "x", 3602, 1), (2, "x", 3602, 1))
    assert bench.tick(3612).done() == []
    assert [time for _, _, time in bench.tick(3620).done()] == [3612] * 3


def test_a_rate_limiter_passes_each_devices_first_message():
    blocks = SMOOTH.replace("average, window", "rate_limiter, period")
    bench = Bench(model(blocks), devices=[0, 1]).send((0, "x", 1, 1), (1, "x", 2, 2), (0, "x", 3, 3)).tick(5)
    assert sorted(bench.written) == [(0, "out", 1, 1), (1, "out", 2, 2)]


def test_text_where_a_number_is_due_fails_one_instance_until_good_input():
    bench = Bench(model(SMOOTH), devices=[0, 1]).send((0, "x", 1, 10), (1, "x", 1, 10))
    bench.send((0, "x", 2, "ERR"), (1, "x", 2, 10)).tick(15).restart()
    [failure] = bench.runner.failures("test")
    assert (failure.device, failure.block, failure.port, failure.since) == (0, "smooth", "value", at(2))
    assert failure.cause == "got the text 'ERR' where a number is due"
    assert (list(bench.series("out", 0)), list(bench.series("out", 1))) == ([1], [1, 2, 12])
    assert bench.runner.counters("test").failed == 1
    assert 20 in bench.send((0, "x", 20, 10)).tick(22).series("out")
    assert bench.runner.failures("test") == []


def test_nan_does_not_spoil_a_window():
    bench = Bench(model(SMOOTH)).send((0, "x", 1, 4), (0, "x", 2, float("nan"))).tick(4)
    assert bench.runner.failures("test")[0].cause == "the value is not a finite number"
    assert bench.send((0, "x", 5, 4)).tick(7).series("out") == {1: 4, 5: 4}


def test_a_restart_in_the_middle_of_a_window_changes_nothing():
    def run(restart):
        bench = Bench(model(SMOOTH)).send((0, "x", 1, 10)).send((0, "x", 4, 20))
        return (bench.restart() if restart else bench).send((0, "x", 6, 5)).tick(30).written

    assert run(restart=True) == run(restart=False) != []


def test_damaged_state_is_refused():
    bench = Bench(model(SMOOTH))
    with pytest.raises(Invalid, match="damaged"):
        bench.runner.restore(bench.runner.snapshot()[:-9])


def test_an_edit_keeps_the_state_of_the_blocks_that_it_leaves_alone():
    count = "count: {type: counter, maximum: %d, inputs: {value: x}}\n"
    count += "counted: {type: write_measurement, metric: count, inputs: {value: count}}"
    bench = Bench(model(SMOOTH + count % 50)).send((0, "x", 1, 10)).send((0, "x", 3, 20))
    bench.runner.load([model(SMOOTH + count % 99)])
    bench.send((0, "x", 5, 0)).tick(7)
    assert (bench.series("out"), bench.series("count")) == ({1: 10, 3: 10, 5: 15}, {1: 1, 3: 1, 5: 2})


def test_editing_a_limit_does_not_raise_an_open_alarm_again():
    bench = Bench(model(LIMIT % 5)).send((0, "x", 1, 9)).tick(3)
    bench.runner.load([model(LIMIT % 6)])
    assert bench.send((0, "x", 4, 9)).tick(6).done() == [("raise_alarm", 0, 1)]


def test_a_block_added_by_an_edit_gets_the_constants():
    before = COPY + "two: {type: constant, value: 2}\n"
    bench = Bench(model(before)).tick(5)
    gap = "gap: {type: difference, inputs: {value1: x, value2: two}}"
    bench.runner.load([model(before.replace("{value: x}", "{value: gap}") + gap)])
    assert bench.send((0, "x", 9, 10)).tick(11).series("out") == {9: 8}


def test_a_device_that_leaves_loses_its_state_and_timers():
    bench = Bench(model(SILENCE), devices=[0, 1]).send((0, "x", 1, 1))
    bench.runner.set_members("test", "", [1])
    assert bench.runner.probe("test", 0) is None
    bench.tick(20).runner.change_members("test", "", added=[0])
    assert bench.tick(40).done() == [("raise_alarm", 1, 10), ("raise_alarm", 0, 30)]


def test_inputs_may_read_different_selections():
    blocks = COPY.replace("{value: x}", "{value: both}") + """
y: {type: measurement, metric: y, devices: {group: new}}
both: {type: combiner, inputs: {value1: x, value2: y}}
"""  # fmt: skip
    built = model(blocks, devices={"group": "old"})
    assert built.selections == {"": {"group": "old"}, "y": {"group": "new"}}
    bench = Bench(built)
    bench.runner.set_members("test", "y", [1])
    bench.send(
        *((device, metric, 1, value) for device in (0, 1) for metric, value in (("x", 1), ("y", 2)))
    ).tick(3)
    assert sorted(bench.written) == [(0, "out", 1, 1), (1, "out", 1, 2)]


def test_each_device_may_have_its_own_limit():
    bench = Bench(
        model(LIMIT % "$limit", parameters={"limit": {"default": 5, "attribute": "max"}}), devices=range(4)
    )
    for device, limit in {1: "20", 2: "high", 3: None}.items():
        bench.runner.set_parameters("test", device, {"limit": limit})
    bench.restart().send(*((device, "x", 1, 10) for device in range(4))).tick(3)
    assert [device for _, device, _ in bench.done()] == [0, 3]
    [failure] = bench.runner.failures("test")
    assert (failure.device, failure.cause[:38]) == (2, "the device's attribute max should be a")
    bench.runner.set_parameters("test", 2, {"limit": 1})
    assert bench.send((2, "x", 4, 10)).tick(6).done()[-1] == ("raise_alarm", 2, 4)


def test_a_parameter_without_a_default_fails_the_devices_that_lack_it():
    bench = Bench(model(LIMIT % "$limit", parameters={"limit": {"shadow": "desired.max"}})).send(
        (0, "x", 1, 10)
    )
    assert bench.tick(3).done() == []
    assert "desired.max is not set" in bench.runner.failures("test")[0].cause


GAP = """
x: {type: measurement, metric: x%s}
outside: {type: measurement, metric: x, device: d9}
gap: {type: difference, inputs: {value1: x, value2: outside}}
write: {type: write_measurement, metric: out, inputs: {value: gap}}
"""


def test_a_broadcast_reaches_every_instance_and_those_that_join_later():
    bench = (
        Bench(model(GAP % ""), devices=[0, 1]).send((9, "x", 1, 5)).send((9, "x", 0, 99), arrival=4).restart()
    )
    bench.runner.change_members("test", "", added=[2])
    bench.send(*((device, "x", 8, 20 + device) for device in range(3))).tick(10)
    assert sorted(bench.written) == [(0, "out", 8, 15), (1, "out", 8, 16), (2, "out", 8, 17)]


def test_a_broadcast_reaches_a_device_whose_clock_lags():
    bench = Bench(model(GAP % "")).send((0, "x", -YEAR, 20), arrival=1).send((9, "x", 3, 5)).tick(6)
    assert bench.series("out") == {-YEAR + 2: 15}


@pytest.mark.parametrize("live", [True, False])
def test_a_model_of_named_devices_has_one_instance(live):
    built = model(GAP % ", device: d3")
    assert built.selections == {"": {"device": "d3"}}
    bench = Bench(built, devices=[3], live=live).send((3, "x", 1, 8), (3, "x", 2, 9), (9, "x", 1, 5)).tick(4)
    assert bench.series("out", 3) == {1: 3, 2: 4}


@pytest.mark.parametrize("workers", [1, 3])
def test_cross_device_blocks_see_all_workers(workers):
    blocks = """
    x: {type: measurement, metric: x}
    all: {type: group_statistics, inputs: {value: x}}
    peers: {type: peer_z_score, inputs: {value: x}}
    spread: {type: write_measurement, metric: variance, device: d9, inputs: {value: all.variance}}
    score: {type: write_measurement, metric: score, inputs: {value: peers}}
    """
    values, exchange, names = [1, 3, 1, 3, 12], Exchange(), LocalNames()
    benches = [
        Bench(model(blocks), devices=range(n, 6, workers), names=names, exchange=exchange)
        for n in range(workers)
    ]
    for second in range(1, 9):
        for bench in benches:
            bench.send(*((device, "x", second, value) for device, value in enumerate(values)))
    assert all([row[2:] for row in bench.written if row[0] == 9] == [(5, approx(16.8))] for bench in benches)
    assert benches[4 % workers].series("score", 4) == {5: approx(10)}


def test_chained_models_act_at_the_same_timestamp_and_take_each_reading_once():
    count = SMOOTH.replace("metric: x", "metric: y").replace("average, window: 10", "counter")
    bench = Bench(model(count, "a"), copying("x", "y", "b"), devices=[0, 1])
    bench.runner.set_members("b", "", [0])
    bench.send((0, "x", 1, 7)).send((0, "y", 1, 7), (1, "y", 1, 7), arrival=3, derived=True).tick(5)
    assert sorted(bench.written) == [(0, "out", 1, 1), (0, "y", 1, 7), (1, "out", 1, 1)]


def test_events_and_alarms_chain():
    second = "{a: {type: alarm, name: high}, e: {type: write_event, event: seen, inputs: {create: a}}}"
    third = "{e: {type: event, event: seen}, log: {type: logger, inputs: {value: e}}}"
    bench = Bench(model(third, "a"), model(second, "b"), model(LIMIT % 5, "c")).send((0, "x", 1, 9)).tick(3)
    bench.runner.signal(Signal("alarm", 0, {"status": "active"}, "high", derived=True))
    assert bench.tick(6).done() == [("raise_alarm", 0, 1), ("log", 0, 1)]


def test_a_model_under_test_feeds_no_other():
    models = [copying("x", "y", "trial"), copying("y", "z", "real")]
    bench = Bench(*models)
    bench.runner.load(models, isolated=["trial"])
    assert bench.send((0, "x", 1, 7)).tick(3).written == [(0, "y", 1, 7)]


def test_a_cycle_of_models_is_refused_and_shown():
    a, b, c = copying("x", "y", "a"), copying("y", "z", "b"), copying("z", "x", "c")
    assert upstream(b, [a, copying("p", "q", "d")]) == [a]
    with pytest.raises(Invalid, match="b writes the measurement z, which c reads") as refused:
        check_chains([a, b, c])
    assert set(refused.value.details["cycle"]) == {"a", "b", "c"}


def test_a_probe_shows_every_wire():
    bench = Bench(model(LIMIT % 5))
    assert [wire.value for wire in bench.runner.probe("test", 0).wires] == [None, None]
    probe = bench.send((0, "x", 1, 9)).send((0, "x", 2, 8)).tick(4).runner.probe("test", 0)
    assert probe.clock == at(2)
    assert [(wire.source, wire.value, wire.time) for wire in probe.wires] == [
        ("x.value", 8, None),
        ("high.breached", True, at(1)),
    ]


def test_text_that_nothing_holds_is_forgotten(monkeypatch):
    monkeypatch.setattr(core, "_SWEEP_AFTER", 10)
    blocks = """
    x: {type: measurement, metric: x}
    y: {type: measurement, metric: y}
    later: {type: time_delay, delay: 500, inputs: {value: y}}
    join: {type: expression, expression: 'y + "/" + later + "/" + x', inputs: {x: x, y: y, later: later}}
    log: {type: logger, inputs: {value: join}}
    """
    bench = Bench(model(blocks), live=False).send((0, "y", 0, "kept"))
    for second in range(500):
        bench.runner.feed(readings(bench.names, [(0, "x", second, f"text {second}")]))
        bench.collect()
    assert [action.text for action in bench.tick(500).actions] == ["kept/kept/text 499"]
    assert len(bench.runner._core.handles) < 50


def test_an_output_without_a_time_does_not_get_that_of_another_device():
    blocks = """
    level: {type: measurement, metric: level}
    when: {type: measurement, metric: when}
    copy: {type: write_measurement, metric: copy, inputs: {value: level, time: when}}
    """
    bench = Bench(model(blocks), devices=(0, 1), live=False)
    bench.runner.feed(readings(bench.names, [(0, "when", 0, 60), (0, "level", 0, 1), (1, "level", 5, 2)]))
    bench.runner.advance(at(9))
    assert bench.runner.take().readings.time.tolist() == [60 * SECOND, at(5)]


def test_edits_and_changing_parameters_leave_nothing_behind(monkeypatch):
    monkeypatch.setattr(core, "_SWEEP_AFTER", 10)
    monkeypatch.setattr(graph, "_CONFIGURATIONS_KEPT", 5)
    blocks = """
    x: {type: measurement, metric: x}
    log: {type: notify, text: $text, inputs: {send: x}}
    write: {type: write_measurement, metric: outN, inputs: {value: x}}
    """
    parameters = {"text": {"type": "text", "shadow": "reported.text"}}
    bench = Bench(model(blocks, parameters=parameters), live=False)
    for second in range(200):
        if second < 50:
            bench.runner.load([model(blocks.replace("N", str(second)), parameters=parameters)])
        bench.runner.set_parameters("test", 0, {"text": str(second)})
        bench.send((0, "x", second, second)).tick(second)
    assert [action.text for action in bench.actions] == [str(second) for second in range(200)]
    assert bench.written == [(0, f"out{min(second, 49)}", second, second) for second in range(200)]
    assert len(bench.runner._core.handles) < 50 and len(bench.runner._core.outlet._sinks) < 20


def test_a_gate_that_loses_its_open_wire_does_not_stay_shut():
    blocks = """
    x: {type: measurement, metric: x}
    go: {type: event, event: go}
    gate: {type: gate, inputs: {value: x, open: go}}
    write: {type: write_measurement, metric: out, inputs: {value: gate}}
    """
    bench = Bench(model(blocks), live=False).send((0, "x", 0, 1)).tick(0)
    bench.runner.load([model(blocks.replace(", open: go", ""))])
    assert bench.send((0, "x", 1, 2)).tick(1).written == [(0, "out", 1, 2)]


@pytest.mark.parametrize("windows", [(10, 100), (1000, 10)])
@pytest.mark.parametrize(("kind", "port", "back"), [("average", "average", 0.5), ("min_max", "max", 1)])
def test_a_devices_window_may_change_while_it_is_full(windows, kind, port, back):
    blocks = f"""
    x: {{type: measurement, metric: x}}
    past: {{type: {kind}, window: $window, inputs: {{value: x}}}}
    write: {{type: write_measurement, metric: out, inputs: {{value: past.{port}}}}}
    """
    parameters = {"window": {"type": "duration", "attribute": "window", "default": 1}}
    bench, now = Bench(model(blocks, parameters=parameters), devices=range(20), live=False), 0
    for window in windows:
        bench.runner.set_parameters("test", 0, {"window": window})
        moments = [now + window * step / 100 for step in range(1, 301)]
        bench.send(*((0, "x", moment, -moment) for moment in moments)).tick(now := moments[-1])
        assert now + bench.written[-1][3] == approx(back * window, rel=0.08)
    assert {device for device, *_ in bench.written} == {0} and not bench.runner.failures("test")
