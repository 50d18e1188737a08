"""Faults that users of other products have met."""

import json

import numpy as np
import pyarrow as pa
import pytest

from fleetward.readings import Readings
from fleetward.telemetry import AGGREGATES, Telemetry, rollups
from fleetward.times import DAY, HOUR, MINUTE, SECOND, parse_instant, parse_zone, to_datetime

START = parse_instant("2026-03-01")


@pytest.fixture(params=["from the log", "from roll-ups"])
def ready(request, store, monkeypatch):
    """Call it between writing and asking."""
    monkeypatch.setattr(rollups, "READINGS_THAT_PAY", 0)
    return store.settle if request.param == "from roll-ups" else lambda: None


def test_days_in_berlin_start_at_local_midnight_over_both_clock_changes(store, ready):
    store.send(
        np.arange(
            parse_instant("2025-03-01T00:00+01:00"), parse_instant("2025-11-01T00:00+01:00"), 15 * MINUTE
        ),
        1,
    )
    ready()
    (series,) = store.series(every="1d", agg="count", tz="Europe/Berlin")
    days = [to_datetime(time * 1000).astimezone(parse_zone("Europe/Berlin")) for time in series["time"]]
    assert {(day.hour, day.minute) for day in days} == {(0, 0)}
    odd = {str(day.date()): count for day, count in zip(days, series["count"], strict=True) if count != 96}
    assert odd == {"2025-03-30": 92, "2025-10-26": 100}


def test_the_repeated_hour_in_sydney_is_two_buckets(store, ready):
    first, second = parse_instant("2026-04-05T02:00+11:00"), parse_instant("2026-04-05T02:00+10:00")
    store.send([first + MINUTE, second + MINUTE], [1, 2])
    ready()
    (series,) = store.series(every="1h", agg="sum", tz="Australia/Sydney")
    assert (series["time"], series["sum"]) == ([first // 1000, second // 1000], [1, 2])


def test_latest_is_the_greatest_time_when_a_batch_comes_newest_first(store, ready):
    store.send(START + np.array([3, 2, 1]) * SECOND, [30, 20, 10])
    ready()
    store.send(START, 5)
    ready()
    assert store.telemetry.latest(store.devices).value.tolist() == [30]
    assert store.telemetry.last_seen(store.devices)[:2].tolist() == [START + 3 * SECOND, 0]
    assert store.series(every="1d", agg="last")[0]["last"] == [30]


def test_a_rewritten_reading_counts_once_at_every_resolution(store, ready):
    store.send(START, 1)
    ready()
    store.send(START, 1.5)
    for _ in "before", "after it is sealed":
        for every in "1s", "1m", "1h", "1d", "1mo", "all":
            (series,) = store.series(every=every, agg="count,sum")
            assert (series["count"], series["sum"]) == ([1], [1.5])
        store.settle()


def test_a_tiny_number_counts_in_every_aggregate(store, ready):
    tiny = 0.00000000123456789
    store.send([START, START + SECOND], [0, tiny])
    ready()
    (series,) = store.series(every="1d", agg=AGGREGATES)
    expected = {
        "count": 2,
        "sum": tiny,
        "avg": tiny / 2,
        "min": 0,
        "max": tiny,
        "first": 0,
        "last": tiny,
        "increase": tiny,
    }
    assert {name: series[name][0] for name in AGGREGATES} == expected


@pytest.mark.parametrize(
    ("values", "increase"),
    [
        ([439534, 718], 718),
        ([215.7, 215.6, 215.8], 0.1),
        ([439534, 0, 439540], 6),
        ([439534, 0, 0, 439540], 439540),
        ([439534, 0, 12], 12),
        ([1.0, 0.9], 0.9),
    ],
)
def test_resets_dips_and_dropouts_of_a_counter(store, ready, values, increase):
    for device, gap in enumerate([SECOND, 40 * SECOND, HOUR, 40 * DAY], 1):
        store.send(START - 200 * DAY + gap * np.arange(len(values)), values, device)
    ready()
    found = store.series(device=["d1", "d2", "d3", "d4"], every="all", agg="increase")
    assert [series["increase"] for series in found] == [[increase]] * 4


def test_a_step_belongs_to_the_later_reading_even_across_the_start(store, ready):
    store.send([START - 400 * DAY, START - 90 * DAY, START], [100, 0, 107])
    ready()
    assert store.series(start=START // 1000, every="1h", agg="increase")[0]["increase"] == [7]


def test_text_and_big_numbers_come_back_as_sent(server, client):
    values = ["840380235174088834", "241408E4", "0123", 840380235174088834, -(2**63), True, 5]
    for index, value in enumerate(values):
        client.telemetry.load(
            {
                "device": ["a"],
                "time": pa.array([START + index], pa.timestamp("us", "UTC")),
                "x": [value],
                f"m{index}": [value],
            }
        )

    def check():
        with server.http() as http:
            text = http.get("/api/v1/series", params={"metric": "x", "device": "a", "every": "raw"}).text
        (series,) = json.loads(text)["series"]
        assert json.dumps(series["value"]) == json.dumps([*values[:-1], 5.0])
        assert series["time"][:2] == [START / 1000, START / 1000 + 0.001]
        (in_a_browser,) = json.loads(text, parse_int=float)["series"]
        assert in_a_browser["digits"] == [None, None, None, "840380235174088834", str(-(2**63)), None, None]
        latest = client.telemetry.latest([f"m{index}" for index in range(len(values))], device="a")
        assert [row["value"] for row in latest] == values
        assert latest[3]["digits"] == "840380235174088834"

    check()
    server[Telemetry].flush()
    server.restart()
    check()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_export_then_import_gives_the_same_data(cli, client, tmp_path, suffix):
    texts = ['say "hi", twice', "a;b|c\td", "two\nlines", "=1+1", "0123", "12", "true", " padded ", "ünï"]
    time = pa.array(START + 1500 * np.arange(len(texts)), pa.timestamp("us", "UTC"))
    numbers = [0.1, -2, 1e-9, 1e300, 1 / 3, 0, 7, 8, 9]
    columns = {"note, quoted": texts, "n": numbers, "on": [True] * len(texts), "id": [2**62 + 1] * len(texts)}
    client.telemetry.load({"device": ["pump, 1"] * len(texts), "time": time, **columns})
    before, file = (
        client.telemetry.series(list(columns), query="*", every="raw", by="device"),
        tmp_path / f"out.{suffix}",
    )

    assert cli("telemetry", "export", "--query", "*", "-o", file).code == 0
    client.telemetry.delete(query="*", start=0, end="now")
    assert client.telemetry.latest(query="*") == []
    if suffix == "csv":
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().rstrip())
    assert cli("telemetry", "import", file).code == 0

    assert json.dumps(
        client.telemetry.series(list(columns), query="*", every="raw", by="device")
    ) == json.dumps(before)


def test_ingest_and_queries_carry_on_while_a_year_of_a_device_is_deleted(store):
    year = np.arange(START - 365 * DAY, START, 5 * MINUTE)
    for quarter in np.array_split(year, 4):
        store.telemetry.load(Readings.numbers(np.repeat([1, 9], len(quarter)), 1, np.tile(quarter, 2), 1))
        store.settle()

    store.run(store.fleet.devices.delete, [1])
    store.restart()
    store.clock.advance(MINUTE)
    sent = 0
    while store.telemetry.tidy():
        store.send(START + sent, 1, device=9)
        sent += 1
        assert store.series(device=[], query="*", every="all", agg="count")[0]["count"] == [len(year) + sent]

    store.settle()
    assert sent
    assert store.usage()["raw"].rows == len(year) + sent
    assert store.usage()["day"].rows == 365
    store.run(store.fleet.devices.ensure, ["d1"])
    assert store.series() == []
