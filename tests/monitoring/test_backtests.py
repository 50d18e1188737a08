import threading

import pyarrow as pa
import pytest

from fleetward import times
from fleetward.errors import Conflict, Invalid, NotFound, Unavailable
from fleetward.monitoring import course
from fleetward.monitoring.backtests import job, queue
from fleetward.monitoring.backtests.leg import LegResult
from tests.monitoring.rig import START, Rig, block, iso, model, offset, too_hot
from tests.support import until


def load(rig, metric="t", **devices):
    """One reading a minute for each device, from an hour ago."""
    rows = [
        {
            "device": device,
            "time": times.to_datetime((START - 3600 + 60 * minute) * times.SECOND),
            metric: float(value),
        }
        for device, values in devices.items()
        for minute, value in enumerate(values)
    ]
    rig.api.telemetry.load(pa.Table.from_pylist(rows))


COPY = {"keep": block("write_measurement", "t", metric="copy")}


def test_a_backtest_reports_each_device_and_changes_nothing(rig):
    load(rig, calm=[10, 10, 10], twice=[90, 10, 90], once=[10, 90, 10])
    rig.send("text", at=-5, t="n/a")
    document = too_hot(**COPY, stop=block("send_command", {"create": "over.breached"}, name="stop"))
    done = rig.models.backtest(document=document, start=iso(-3600))
    assert done["totals"] == {
        "readings": 10,
        "devices": 4,
        "outputs": 9,
        "actions": 3,
        "alarms": 3,
        "alarm_seconds": 60 + 60 + 3480,
        "alarmed_devices": 2,
        "failed_devices": 1,
    }
    devices = rig.models.backtest_devices(done["id"])["items"]
    assert [(each["device"], each["outcome"]["alarms"]) for each in devices] == [
        ("text", 0),
        ("twice", 2),
        ("once", 1),
        ("calm", 0),
    ]
    assert "'n/a'" in devices[0]["outcome"]["failure"]
    alarms = rig.models.backtest_alarms(done["id"], "twice")["items"]
    assert [(offset(each["raised_at"]), offset(each["cleared_at"])) for each in alarms] == [
        (-3600, -3540),
        (-3480, None),
    ]
    assert rig.raised() == rig.api.commands.list() == rig.models.list() == []
    assert [each["name"] for each in rig.api.telemetry.metrics()] == ["t"]


def test_two_versions_are_compared_device_by_device(rig):
    load(rig, same=[95, 10], fewer=[85, 10], later=[85, 95, 10])
    rig.models.save(too_hot(limit=80, **COPY))
    rig.models.save(too_hot(limit=90, **COPY))
    done = rig.models.backtest("hot", against=1, start=iso(-3600))
    assert (done["totals"]["alarms"], done["against_totals"]["alarms"], done["differing_devices"]) == (
        2,
        3,
        2,
    )
    devices = rig.models.backtest_devices(done["id"])["items"]
    assert [(each["device"], each["differs"]) for each in devices] == [
        ("later", True),
        ("fewer", True),
        ("same", False),
    ]
    doubled = too_hot(
        limit=90,
        twice=block("expression", {"t": "t"}, expression="t * 2"),
        keep=block("write_measurement", "twice", metric="copy"),
    )
    assert rig.models.backtest(document=doubled, against=2, start=iso(-3600))["differing_devices"] == 3


def test_a_drawing_keeps_the_extremes_and_can_be_zoomed(rig):
    load(rig, a=[1, 99, 3, 4, -5, 6], b=[0])
    done = rig.models.backtest(
        document=too_hot(**COPY), start=iso(-3600), end=iso(-3240), devices={"device": "a"}
    )
    drawing = rig.models.backtest_series(done["id"], "a", points=2)
    assert [(each["name"], each["block"], each["min"], each["max"]) for each in drawing["traces"]] == [
        ("t", None, [1, -5], [99, 6]),
        ("copy", "keep", [1, -5], [99, 6]),
    ]
    assert [offset(each["raised_at"]) for each in drawing["alarms"]] == [-3540]
    zoomed = rig.models.backtest_series(done["id"], "a", iso(-3480), iso(-3360))
    assert zoomed["traces"][1]["max"] == [3, 4]
    with pytest.raises(NotFound, match="not among"):
        rig.models.backtest_series(done["id"], "b")


def test_derived_readings_are_written_with_their_windows_warmed_up(rig):
    load(rig, a=[10, 20, 30, 40])
    smooth = block("average", "t", window="2m")
    rig.models.save(
        model(
            "smooth",
            t=block("measurement", metric="t"),
            smooth=smooth,
            keep=block("write_measurement", "smooth", metric="s"),
        )
    )
    rig.run(too_hot(limit=0, metric="s"))
    rig.models.backtest("smooth", start=iso(-3480), end=iso(-3419), write=True)
    rig.wait()
    assert rig.values("a", "s") == [(-3480, 15), (-3420, 25)]
    assert rig.raised() == []


def test_a_backtest_hears_chained_models_named_devices_peers_and_recorded_alarms(rig):
    load(rig, **{f"p{number}": [number] * 3 for number in range(9)})
    load(rig, "outside", weather=[100, 200])
    rig.run(model("first", t=block("measurement", metric="t"), **COPY))
    rig.alarms.create("p3", "leak")
    rig.tick(1)
    document = model(
        "second",
        "thingName:p*",
        t=block("measurement", metric="copy"),
        outside=block("measurement", metric="outside", device="weather"),
        excess=block("difference", {"value1": "outside", "value2": "t"}),
        keep=block("write_measurement", "excess.signed", metric="excess"),
        peers=block("group_statistics", "t", period="30m"),
        mean=block("write_measurement", "peers.average", metric="mean"),
        leak=block("alarm", name="leak"),
        warn=block("raise_alarm", {"create": "leak"}, name="flood"),
    )
    done = rig.models.backtest(document=document, start=iso(-3600))
    drawing = rig.models.backtest_series(done["id"], "p3")
    traces = {each["name"]: each["max"] for each in drawing["traces"]}
    assert traces["excess"] == [97, 197, 197] and set(traces["mean"]) == {4}
    assert [(each["name"], offset(each["raised_at"])) for each in drawing["alarms"]] == [("flood", 0)]


def test_a_backtest_shows_progress_can_be_canceled_and_outlasts_a_restart(rig, monkeypatch):
    load(rig, a=[90] * 30)
    run_leg, go_on = job.run_leg, threading.Event()

    def stalling(leg):
        if leg.course.resumes_at > leg.course.start and not go_on.wait(0.3):
            return LegResult(leg.course, leg.tally, [])
        return run_leg(leg._replace(seconds=0))

    monkeypatch.setattr(job, "run_leg", stalling)
    canceled, interrupted = (
        rig.models.start_backtest(document=too_hot(), start=iso(-3600))["id"] for _ in range(2)
    )
    for number in canceled, interrupted:
        assert until(lambda number=number: rig.models.get_backtest(number)["progress"]) < 1
    assert rig.models.cancel_backtest(canceled)["status"] == "canceled"
    with pytest.raises(Conflict, match="no report"):
        rig.models.backtest_devices(canceled)
    rig.stop()
    go_on.set()
    rig.start()
    done = rig.models.wait_for_backtest(interrupted)
    assert (done["totals"]["alarms"], done["restarts"]) == (1, 1)
    assert [each["status"] for each in rig.models.backtests("hot")] == ["done", "canceled"]


def test_a_backtest_that_cannot_run_is_refused_at_once(rig):
    for request, cause in [
        ({"document": too_hot(), "start": iso(10)}, "in the past"),
        ({"document": model("empty", over=block("threshold", "t")), "start": iso(-10)}, "cannot run"),
        ({"document": too_hot(), "start": iso(-10), "devices": {"group": "missing"}}, "missing"),
        ({"model": "nothing", "start": iso(-10)}, "no model"),
    ]:
        with pytest.raises((Invalid, NotFound), match=cause):
            rig.models.start_backtest(**request)
    assert rig.models.backtests() == []


def test_a_backtest_gives_the_same_wherever_its_legs_end(rig, monkeypatch):
    load(rig, **{f"p{number}": [(7 * number + 13 * at) % 100 for at in range(50)] for number in (0, 1, 8)})
    rig.alarms.create("p1", "leak")
    rig.wait(2)
    document = too_hot(
        limit=50,
        quiet=block("missing_data", "t", duration=200),
        peers=block("group_statistics", "t", period="10m", window="5m"),
        mean=block("write_measurement", "peers.average", metric="mean"),
        leak=block("alarm", name="leak"),
        flood=block("raise_alarm", {"create": "leak", "clear": "quiet"}, name="flood"),
        silent=block("raise_alarm", {"create": "quiet"}, name="silent"),
    )

    def report():
        done = rig.models.backtest(document=document, start=iso(-3600))
        return done["totals"], rig.models.backtest_alarms(done["id"], limit=1000)

    monkeypatch.setattr(course, "_STRIDES", 20)
    whole = report()
    monkeypatch.setattr(job, "LEG_SECONDS", (0, 0))
    assert report() == whole and {each["name"] for each in whole[1]["items"]} == {"hot", "flood", "silent"}


def test_a_leg_can_end_between_readings_among_which_timers_fire(rig, monkeypatch):
    load(rig, a=range(50))
    ticks = {
        "tick": block("cron_timer", schedule="*/5 * * * * *"),
        "keep": block("write_measurement", "tick.time", metric="u"),
    }
    run_leg, starts = job.run_leg, []
    monkeypatch.setattr(job, "run_leg", lambda leg: starts.append(leg.course.resumes_at) or run_leg(leg))
    monkeypatch.setattr(job, "LEG_SECONDS", (0, 0))
    monkeypatch.setattr(course, "_STRIDES", 10)
    assert rig.models.backtest(document=too_hot(**ticks), start=iso(-3600))["totals"]["outputs"] == 719
    assert sum(-3500 < start / times.SECOND - START < -700 for start in starts) >= 5


@pytest.mark.parametrize(("outages", "status"), [(2, "done"), (99, "failed")])
def test_a_backtest_starts_again_after_an_outage_but_not_for_ever(tmp_path, monkeypatch, outages, status):
    run_leg, left = job.run_leg, iter(range(outages))

    def flaky(leg):
        for _ in left:
            raise Unavailable("cannot reach the objects")
        return run_leg(leg)

    monkeypatch.setattr(job, "run_leg", flaky)
    monkeypatch.setattr(queue, "LOOK_INTERVAL", 0.02)
    with Rig(tmp_path) as rig:
        load(rig, a=[90])
        number = rig.models.start_backtest(document=too_hot(), start=iso(-3600))["id"]
        until(lambda: rig.models.get_backtest(number)["status"] == status)
        found = rig.models.get_backtest(number)
    assert found["restarts"] == min(outages, queue.RESTARTS.value)
    assert found["error"] == (None if status == "done" else "cannot reach the objects")
