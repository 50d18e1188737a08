"""Flushing, roll-ups, compaction, retention and the sweeping of files."""

import io
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from pydantic import ValidationError
from pyroaring import BitMap

from fleetward.errors import Invalid, Unavailable
from fleetward.readings import Kind, Readings
from fleetward.telemetry import AGGREGATES, DAMAGE, Retention, rollups, runs, segment_file, upkeep, verify
from fleetward.telemetry.sweeper import GRACE
from fleetward.times import DAY, HOUR, MINUTE, SECOND
from tests.support import until


def today(store):
    return store.clock() // DAY * DAY


def last_days(store):
    return {"start": (today(store) - 3 * DAY) // 1000, "end": (today(store) + DAY) // 1000}


def watch_reads(store, monkeypatch):
    """The tiers whose files are opened from now on."""
    store.restart()
    tiers, open_file = set(), store.storage.objects.local
    monkeypatch.setattr(
        store.storage.objects, "local", lambda key: tiers.add(key.split("/")[1]) or open_file(key)
    )
    return tiers


@pytest.fixture
def two_days(store):
    time = np.arange(today(store) - 2 * DAY, today(store), 2 * SECOND)
    store.telemetry.load(
        Readings.numbers(1, 1, time, np.random.default_rng(1).normal(24, 0.3, len(time)).round(2))
    )
    store.settle()
    return store


def test_a_query_reads_the_coarsest_tier_that_is_exact(two_days, monkeypatch):
    for options, expected in [
        ({"every": "1w"}, {"day"}),
        ({"every": "1d", "tz": "Europe/Berlin"}, {"hour"}),
        ({"every": "1d", "tz": "Asia/Kolkata"}, {"minute"}),
        ({"every": "90s"}, {"raw"}),
        ({"every": "1d", "start": (today(two_days) - DAY - 61 * MINUTE) // 1000}, {"minute", "hour", "day"}),
    ]:
        tiers = watch_reads(two_days, monkeypatch)
        assert two_days.series(**last_days(two_days) | options)
        assert tiers == expected


def test_decoded_blocks_are_kept_only_while_they_are_used(two_days, monkeypatch):
    read_block, reads = segment_file.read_block, []
    monkeypatch.setattr(segment_file, "read_block", lambda *given: reads.append(1) or read_block(*given))
    answer, at_first = two_days.series(every="1h"), len(reads)
    two_days.telemetry.tidy()
    assert two_days.series(every="1h") == answer and len(reads) == at_first > 0
    monkeypatch.setattr("fleetward.telemetry.segments.SECONDS_UNUSED", 0)
    two_days.telemetry.tidy()
    assert two_days.series(every="1h") == answer and len(reads) == 2 * at_first


def test_roll_ups_add_little_to_dense_readings(two_days):
    sizes = {name: tier.bytes for name, tier in two_days.usage().items()}
    assert sizes["raw"] < 1.0 * two_days.usage()["raw"].rows
    assert sizes["minute"] < 9 * two_days.usage()["minute"].rows


def test_one_devices_late_readings_leave_the_others_on_roll_ups(two_days, monkeypatch):
    two_days.send(np.arange(today(two_days) - 2 * DAY, today(two_days), HOUR), 1, device=9)
    two_days.send(two_days.clock(), 1)
    tiers = watch_reads(two_days, monkeypatch)
    assert two_days.series(**last_days(two_days), every="1d", agg="count")[0]["count"] == [43_200, 43_200, 1]
    assert tiers == {"day"}


def test_many_sparse_series_make_few_files_and_no_minute_roll_ups(store):
    devices, start = np.arange(1, 2000, 8), today(store) - DAY
    for minute in range(0, 120, 5):
        time = start + (minute + np.arange(5)) * MINUTE
        store.send(time.repeat(len(devices)), 1, np.tile(devices, 5))
        store.settle()
    usage = store.usage()
    assert [tier.rows / len(devices) for tier in usage.values()] == [120, 0, 2, 1]
    assert sum(tier.segments for tier in usage.values()) <= 10
    store.clock.advance(GRACE)
    store.settle()
    assert len(store.files()) == 1 + sum(tier.segments for tier in usage.values())
    counts = store.telemetry.aggregate(
        BitMap(devices.tolist()), None, [start, start + HOUR, start + DAY], ["count"]
    )["count"]
    assert counts.tolist() == [[60, 60]] * len(devices)


def test_a_crowd_of_devices_is_rolled_up_a_share_at_a_time(store, monkeypatch):
    monkeypatch.setattr(rollups, "DEVICES_AT_ONCE", 2)
    devices, start = np.arange(1, 50, 8), today(store) - DAY
    store.send(
        (start + np.arange(120) * SECOND).repeat(len(devices)), np.tile(devices, 120), np.tile(devices, 120)
    )
    store.settle()
    assert store.usage()["minute"].rows == 2 * len(devices)
    assert (
        store.telemetry.aggregate(BitMap(devices.tolist()), 1, [start, start + DAY], ["sum"])["sum"][
            :, 0
        ].tolist()
        == (120 * devices).tolist()
    )


def test_loading_the_same_again_takes_no_more_room(store):
    readings = Readings.numbers(1, 1, today(store) - DAY + np.arange(120_000) * 1000, 1)
    for _ in range(2):
        store.telemetry.load(readings)
        store.settle()
    assert store.usage()["raw"].rows == len(readings)


def test_the_log_is_released_once_a_tail_is_due_even_if_it_holds_only_ticks(store):
    store.send(store.clock(), 1)
    store.storage.feed.tick().result()
    follow, consumer = store.telemetry.tidy, store.storage.feed.consumer("telemetry")
    follow()
    assert not any(consumer.offsets)
    store.clock.advance(upkeep.TAIL_AGE)
    follow()
    assert consumer.offsets == store.storage.feed.heads()
    store.restart()
    assert store.series(every="raw")[0]["value"] == [1]


def test_a_deletion_writes_no_file_and_spares_what_is_sent_after_it_across_restarts(store):
    def check(times, latest):
        for _ in range(2):
            assert [each["time"] for each in store.series(every="raw")] == [times]
            assert store.telemetry.latest(BitMap([1])).time.tolist() == [latest * 1000]
            store.restart()

    store.send([1000, 2000, 9000], 1)
    store.settle()
    files = store.files()
    store.send([3000, 4000], 1)
    store.telemetry.delete(BitMap([1]), 1, 4000, 10_000)
    store.telemetry.delete(BitMap([1]), 1, 2000, 4000)
    check([1], 1)
    store.send(4000, 2)
    check([1, 4], 4)
    assert store.files() == files
    while store.telemetry.tidy():
        pass
    assert store.usage()["raw"].rows == 2
    assert store.storage.feed.consumed() == store.storage.feed.heads()
    check([1, 4], 4)


def test_a_failed_flush_loses_nothing_and_its_file_is_swept(store, monkeypatch):
    store.send(store.clock(), 1)
    put = store.storage.objects.put

    def fill_up(key, chunks):
        if "latest" in key:
            raise Unavailable("no space left on device")
        put(key, chunks)

    monkeypatch.setattr(store.storage.objects, "put", fill_up)
    with pytest.raises(Unavailable):
        store.telemetry.flush()
    assert store.series(every="all", agg="count")[0]["count"] == [1]
    (orphan,) = store.files()

    store.restart()
    store.settle()
    assert orphan in store.files()
    store.clock.advance(GRACE)
    store.settle()
    assert orphan not in store.files()
    assert store.series(every="all", agg="count")[0]["count"] == [1]


def test_readings_that_arrive_during_a_flush_stay_in_the_tail(store, monkeypatch):
    store.send([1, 2], [1, 2])
    put = store.storage.objects.put

    def put_slowly(key, chunks):
        store.send([2, 3], [20, 30])
        assert store.series(every="raw")[0]["value"] == [1, 20, 30]
        put(key, chunks)

    monkeypatch.setattr(store.storage.objects, "put", put_slowly)
    store.telemetry.flush()
    assert store.series(every="raw")[0]["value"] == [1, 20, 30]
    store.restart()
    assert store.series(every="raw")[0]["value"] == [1, 20, 30]


@pytest.mark.parametrize("place", ["a page", "the index"])
def test_a_damaged_segment_is_an_error_and_never_a_wrong_answer(two_days, place):
    (path,) = (two_days.folder / "objects").glob("segments/raw/*")
    data = bytearray(path.read_bytes())
    verify(io.BytesIO(data))
    data[len(data) // 4 if place == "a page" else data.rindex(b"fleetward.pieces") + 50] ^= 1
    with pytest.raises(DAMAGE):
        verify(io.BytesIO(data))
    path.write_bytes(data)
    two_days.restart()
    with pytest.raises(Unavailable, match=f"{path.name}.*backup"):
        two_days.series(every="30s")


def test_no_flipped_bit_of_a_file_changes_what_is_read():
    readings = Readings.numbers([1, 1, 2], 1, [5, 9, 7], [1.5, 2.25, np.nan])
    run = runs.sort(
        replace(readings, kind=np.array([0, 0, Kind.TEXT], np.uint8), text=pa.array([None, None, "on"]))
    )
    data = segment_file.encode(run, 4).to_pybytes()

    def read(data):
        index = segment_file.read_index(file := io.BytesIO(data))
        return str((index.pieces, segment_file.read_block(file, index, 0, list(run.columns)))).replace(
            "\n", ""
        )

    expected = re.sub("0x[0-9a-f]+", "", read(data))
    for at in range(len(data)):
        with suppress(*DAMAGE):
            assert (
                re.sub("0x[0-9a-f]+", "", read(data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]))
                == expected
            )


def test_damaged_files_hold_up_neither_new_readings_nor_other_partitions(store, caplog):
    time = today(store) - DAY + np.arange(60) * SECOND
    store.send(time, 1, metric=2)
    store.telemetry.flush()
    files = {path: path.read_bytes() for path in (store.folder / "objects").glob("segments/*/*")}
    for path in files:
        path.write_bytes(b"")
    store.restart()
    for device in 1, 2:
        store.send(time, 2, device)
    store.settle()
    assert (store.usage()["raw"].rows, store.usage()["minute"].rows) == (180, 1)
    assert "restore it from a backup" in caplog.text
    with pytest.raises(Unavailable):
        store.telemetry.latest(store.devices)

    for path, data in files.items():
        path.write_bytes(data)
    assert store.telemetry.latest(store.devices).value.tolist() == [2, 2, 1]
    until(lambda: not store.telemetry.tidy() and store.usage()["minute"].rows == 3)


@pytest.fixture
def expired(store):
    """Ten days of a dense and a sparse counter, still in the log when retention is set; and their answers."""
    start = today(store) - 10 * DAY
    for device, time in (
        (1, np.arange(start, today(store), 30 * MINUTE)[:, None] + np.arange(40) * SECOND),
        (2, np.arange(start, today(store), 50 * MINUTE)),
    ):
        store.send(time.ravel(), np.arange(time.size) % 500, device)
    before = {
        every: store.series(device=["d1", "d2"], every=every, agg=AGGREGATES) for every in ("1m", "1h", "1d")
    }
    store.telemetry.set_retention(Retention(raw="2d", minute="4d", hour="6d", day="8d"))
    store.restart()
    until(lambda: not store.telemetry.tidy(), every=0)
    return store, before


def test_each_tier_outlives_the_finer_one_exactly(expired):
    store, before = expired
    for every, days in ("1m", 4), ("1h", 6), ("1d", 8):
        oldest = (today(store) - days * DAY) // 1000
        after = store.series(device=["d1", "d2"], every=every, agg=AGGREGATES, start=oldest)
        for old, new in zip(before[every], after, strict=True):
            first = np.searchsorted(old["time"], oldest)
            # The first step of the oldest day began in one that is gone.
            new["increase"][0] = old["increase"][first] if every == "1d" else new["increase"][0]
            assert {name: new[name] for name in ("time", *AGGREGATES)} == {
                name: old[name][first:] for name in ("time", *AGGREGATES)
            }
    assert store.series(every="raw")[0]["time"][0] == (today(store) - 2 * DAY) // 1000
    assert store.usage()["raw"].rows < 2 * (48 * 40 + 30)
    assert store.series(every="1s", agg="count")[0]["count"][:3] == [48 * 40, 48 * 40, 80]


def test_a_write_older_than_raw_retention_is_refused_even_once_it_is_lifted(expired):
    store, _ = expired
    for retention in store.telemetry.retention, Retention():
        store.telemetry.set_retention(retention)
        assert store.telemetry.oldest_minute() >= today(store) - 4 * DAY
        with pytest.raises(Invalid, match="older than raw retention"):
            store.telemetry.load(Readings.numbers(1, 1, today(store) - 3 * DAY, 1))


def test_where_only_roll_ups_are_left_only_whole_ones_are_deleted(expired):
    store, _ = expired
    day = today(store) - 6 * DAY
    with pytest.raises(Invalid, match="whole hours"):
        store.telemetry.delete(BitMap([1]), None, day + MINUTE, day + HOUR)
    store.telemetry.delete(BitMap([1]), None, day, day + HOUR)
    for _ in "at once", "after upkeep":
        assert store.series(every="1d", agg="count")[0]["count"][1:4] == [1920, 1920 - 80, 1920]
        store.settle()


@pytest.mark.parametrize("kept", [{"minute": "1d"}, {"raw": "9d", "minute": "8d"}, {"raw": "1h"}, {"raw": 0}])
def test_retention_that_makes_no_sense_is_refused(kept):
    with pytest.raises(ValidationError):
        Retention(**kept)


def test_an_open_range_spans_the_series_asked_for_and_not_their_neighbours(store):
    store.send([store.clock() - 5000 * DAY, store.clock(), store.clock() + MINUTE], 1, device=[9, 1, 1])
    store.settle()
    assert len(store.series(every="1s")[0]["time"]) == len(store.series(every="auto")[0]["time"]) == 2
    store.send(store.clock() + 300 * DAY, 1)
    assert len(store.series(every="auto", start="now-1m")[0]["time"]) == 2


def test_a_long_load_cannot_outrun_its_roll_ups(store, monkeypatch):
    monkeypatch.setattr("fleetward.telemetry.loading.ROWS_WORTH_SEGMENTS", 1)
    for minute in range(20):
        time = today(store) - DAY + minute * MINUTE + np.arange(60) * SECOND
        store.telemetry.load(Readings.numbers(1, 1, time, 1))
        assert store.usage()["minute"].rows > minute - upkeep.SEGMENTS_BEHIND


def test_a_commit_that_went_through_but_was_reported_as_failed_is_picked_up(store, monkeypatch):
    run = store.storage.state.run

    def lose_the_answer(work):
        run(work)
        raise Unavailable("the connection was lost")

    store.send(1, 1)
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(store.storage.state, "run", lose_the_answer)
        store.telemetry.flush()
    store.send(2, 2)
    with pytest.raises(Unavailable, match="try again"):
        store.telemetry.flush()
    store.settle()
    assert store.series(every="raw")[0]["value"] == [1, 2]
    assert store.usage()["raw"].rows == 2
