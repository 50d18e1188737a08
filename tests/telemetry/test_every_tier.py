"""Every aggregate, from every tier, equals the same over raw readings, whatever has happened before."""

import os
from contextlib import closing
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from pyroaring import BitMap

from fleetward.readings import Kind, Readings
from fleetward.telemetry import (
    AGGREGATES,
    Retention,
    compaction,
    excerpts,
    loading,
    rollups,
    segments,
    series,
    sources,
)
from fleetward.telemetry.buckets import Step
from fleetward.times import DAY, HOUR, MINUTE, SECOND, format_instant, parse_instant, parse_zone
from tests.telemetry.store import Store
from tests.telemetry.twin import Twin

# Berlin's clocks change in these days. Devices 1 and 9 share a partition.
START, SPAN = parse_instant("2026-03-27"), 4 * DAY
DEVICES = [1, 9, 2]


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    """So that a few hundred readings make many blocks, windows, segments and roll-ups."""
    for module in excerpts, rollups, sources:
        monkeypatch.setattr(module, "WINDOW_ROWS", 200)
    monkeypatch.setattr(segments, "READINGS_IN_A_BLOCK", 32)
    monkeypatch.setattr(segments, "ROLL_UPS_IN_A_BLOCK", 8)
    monkeypatch.setattr(compaction, "MOST_READINGS", 300)
    monkeypatch.setattr(loading, "ROWS_WORTH_SEGMENTS", 1)
    monkeypatch.setattr(series, "CELLS_AT_ONCE", 3000)


def some_instant(rng, hot):
    unit = int(rng.choice([1, SECOND, MINUTE, HOUR, DAY]))
    instant = (
        rng.choice(hot) + rng.integers(-2 * MINUTE, 2 * MINUTE)
        if rng.random() < 0.6
        else START + rng.integers(SPAN)
    )
    return int(instant) // unit * unit


def some_readings(rng, hot):
    size = int(rng.choice([1, 5, 40, 150]))
    gap = int(rng.choice([1001, SECOND, 10 * SECOND, MINUTE, 20 * MINUTE]))
    time = some_instant(rng, hot) + gap * rng.integers(-size, size + 1, size)
    value = [
        rng.choice([0, 0, 5, 9, 9.5, 10, 11, -3], size),
        rng.normal(0, 50, size).round(2),
        rng.normal(100, 5, size),
    ][rng.choice([0, 0, 1, 2])]
    readings = Readings.numbers(
        rng.choice(DEVICES[: rng.integers(1, 4)], size), rng.choice([1, 1, 1, 2], size), time, value
    )
    if rng.random() < 0.8:
        return readings
    is_text = rng.random(size) < 0.4
    kind, text = (is_text * Kind.TEXT).astype(np.uint8), pa.array(value.astype(str), mask=~is_text)
    return replace(readings, value=np.where(is_text, np.nan, value), kind=kind, text=text)


def compare(store, twin, rng, hot):
    devices = sorted(rng.choice(DEVICES, rng.integers(1, 4), replace=False).tolist())
    every, zone = (
        rng.choice(["45s", "1m", "5m", "1h", "6h", "1d", "1w"]),
        rng.choice(["UTC", "UTC", "Europe/Berlin", "Asia/Kolkata"]),
    )
    start, end = (
        sorted(some_instant(rng, hot) for _ in range(2))
        if rng.random() < 0.6
        else (START - 3 * DAY, START + 8 * DAY)
    )
    if start == end:
        return
    edges = Step.parse(every).edges(start, end, parse_zone(zone))
    expected = twin.aggregate(devices, 1, edges.clip(start, end).tolist())
    aggregates = AGGREGATES if rng.random() < 0.7 else [rng.choice(AGGREGATES)]
    found = store.series(
        device=[f"d{id}" for id in devices],
        by="none",
        every=every,
        tz=zone,
        agg=aggregates,
        start=format_instant(start),
        end=format_instant(end),
    )
    assert [time * 1000 for each in found for time in each["time"]] == [edges[bucket] for bucket in expected]
    for name in aggregates if found else ():
        noise = 1e-8 if name in ("sum", "avg", "increase") else 0
        np.testing.assert_allclose(
            found[0][name], [row[name] for row in expected.values()], 0, noise, err_msg=name
        )


def compare_readings(store, twin):
    scanned = Twin()
    batches = store.scan(BitMap(DEVICES), None, 0, START + 99 * DAY)
    for batch in batches:
        scanned.write(batch)
    assert sum(map(len, batches)) == sum(map(len, twin.series.values()))
    assert {key: list(rows.items()) for key, rows in scanned.series.items()} == {
        key: sorted(rows.items()) for key, rows in twin.series.items() if rows
    }
    latest = Twin()
    latest.write(store.telemetry.latest(BitMap(DEVICES)))
    assert latest.latest() == twin.latest()


def exercise(store, seed, steps):
    rng, twin = np.random.default_rng(seed), Twin()
    hot = [START + DAY, START + 2 * DAY + HOUR, START + int(rng.integers(SPAN))]
    for _ in range(steps):
        action = rng.choice(
            ["send"] * 5 + ["load", "load", "flush", "tidy", "tidy", "settle", "delete", "restart"]
        )
        if action in ("send", "load"):
            twin.write(readings := some_readings(rng, hot))
            (store.append if action == "send" else store.telemetry.load)(readings)
        elif action == "delete":
            erased = (
                BitMap(rng.choice(DEVICES, 2).tolist()),
                [None, [1]][rng.integers(2)],
                *sorted(some_instant(rng, hot) for _ in range(2)),
            )
            twin.delete(*erased)
            store.telemetry.delete(*erased)
        else:
            {
                "flush": store.telemetry.flush,
                "tidy": store.telemetry.tidy,
                "settle": store.settle,
                "restart": store.restart,
            }[action]()
        compare(store, twin, rng, hot)
        if action in ("delete", "restart"):
            compare_readings(store, twin)
    store.settle()
    for _ in range(20):
        compare(store, twin, rng, hot)
    compare_readings(store, twin)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 6))))
def test_aggregates_equal_raw_readings(store, seed, monkeypatch):
    monkeypatch.setattr(rollups, "READINGS_THAT_PAY", [0, 2, 4][seed % 3])
    monkeypatch.setattr("fleetward.telemetry.leaders.SECONDS_WORTH_HELP", seed % 2)
    exercise(store, seed, 60)
    if seed % 3 == 0:
        assert all(tier.rows for tier in store.usage().values())


def test_the_same_on_postgresql(tmp_path, postgres_url, monkeypatch):
    monkeypatch.setattr(rollups, "READINGS_THAT_PAY", 2)
    with closing(Store(tmp_path, postgres_url)) as store:
        exercise(store, 100, 40)


@pytest.mark.parametrize("seed", range(2))
def test_retention_takes_nothing_from_the_tiers_that_stay(store, seed, monkeypatch):
    monkeypatch.setattr(rollups, "READINGS_THAT_PAY", 3)
    rng, twin, hot = np.random.default_rng(seed), Twin(), [START + DAY, START + 2 * DAY]
    for _ in range(30):
        twin.write(readings := some_readings(rng, hot))
        store.append(readings)
        rng.choice([store.telemetry.flush, store.telemetry.tidy, lambda: None])()
    store.clock.now = START + 5 * DAY
    store.telemetry.set_retention(Retention(raw="2d", minute="3d"))
    edges = np.arange(START - 3 * DAY, START + 8 * DAY, HOUR).tolist()
    expected = twin.aggregate(DEVICES, 1, edges).values()
    working = True
    while working:
        working = store.telemetry.tidy()
        (found,) = store.series(device=[], query="*", every="1h", agg=AGGREGATES)
        for name in AGGREGATES:
            np.testing.assert_allclose(found[name], [row[name] for row in expected], 0, 1e-8, err_msg=name)
    assert store.series(every="raw", end=format_instant(START + 3 * DAY)) == []
