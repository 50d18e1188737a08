"""Bulk loads of Arrow, good and bad."""

from datetime import date
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from fleetward.errors import Forbidden, Invalid, LimitExceeded
from fleetward.storage import Origin
from fleetward.telemetry import arrow_input, loading, read_stream
from fleetward.times import SECOND
from tests.support import ServerProcess

MS = 1_770_000_000_000


def batch(**columns):
    return pa.record_batch({"device": ["new", "new"], "time": [MS, MS + 1], **columns})


def as_stream(batch, **options):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_batch(batch)
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"x": pa.array([1, 2], pa.uint8())}, [1, 2]),
        ({"x": pa.array([2**64 - 1, None], pa.uint64())}, [2**64 - 1]),
        ({"x": [Decimal("23.66"), Decimal("0.07")]}, [23.66, 0.07]),
        ({"x": [Decimal(10**30 + 1), Decimal(1)]}, [10**30 + 1, 1]),
        ({"x": [float("nan"), 2.5], "y": pa.nulls(2)}, [2.5]),
        ({"x": pa.array(["on", None]).dictionary_encode()}, ["on"]),
        ({"x": pa.array(["", "b"], pa.string_view())}, ["", "b"]),
        ({"x": [None, False]}, [False]),
        ({"x": [1, None], "time": [MS, MS]}, [1]),
        ({"x": [1, 2], "time": [MS, MS]}, [2]),
        ({"x": [1, 2], "time": ["2026-03-01T01:00:00+01:00", "2026-02-28T23:59:59.5Z"]}, [2, 1]),
        ({"x": [1, 2], "time": pa.array([-1, 1], pa.timestamp("s", "Asia/Tokyo"))}, [1, 2]),
        ({"metric": ["x", "x"], "value": [1.5, None], "text": [None, "off"]}, [1.5, "off"]),
        (
            {"metric": ["x", "x"], "flag": [True, None], "integer": [None, "9007199254740993"]},
            [True, 2**53 + 1],
        ),
        ({"metric": ["x", "x"], "value": [None, 2], "text": ["off", None], "time": [MS, MS]}, [2]),
    ],
)
def test_each_kind_of_column_loads(store, columns, expected):
    store.telemetry.load_arrow(read_stream([as_stream(batch(**columns))]))
    assert store.series(metric="x", device="new", every="raw")[0]["value"] == expected


def test_a_bad_row_changes_nothing(store):
    for columns, words in [
        ({}, "one for each metric"),
        ({"x": [1, float("inf")]}, "infinite"),
        ({"x": [[1], [2]]}, "'x' is of type list"),
        ({"x": [1, 2], "time": [MS, None]}, "no time"),
        ({"x": [1, 2], "time": [MS // 1000, MS // 1000 + 1]}, "epoch milliseconds"),
        ({"x": [1, 2], "time": [1.5, 2.5]}, "send timestamps"),
        ({"x": [1, 2], "time": ["2026-03-01T00:00:00Z", "noon"]}, "noon"),
        ({"x": [1, 2], "time": [date(2026, 3, 1), date(2026, 3, 2)]}, "no time zone"),
        ({"x": [1, 2], "time": pa.array([0, MS * 1000], pa.timestamp("ms", "UTC"))}, "unit"),
        ({"x": [1, 2], "device": ["new", None]}, "no device"),
        ({"x": [1, 2], "device": ["new", "a/b"]}, "a/b"),
        ({"x\n": [1, 2]}, "control characters"),
        ({"metric": ["x", "x"], "reading": [1, 2]}, "values go in"),
        ({"metric": ["x", "x"], "value": [1, 2], "text": [None, "a"]}, "more than one"),
        ({"metric": ["x", "x"], "integer": ["1", "1.5"]}, "whole number"),
    ]:
        with pytest.raises(Invalid, match=words):
            store.telemetry.load_arrow([batch(good=[1, 2]), batch(**columns)])
    with pytest.raises(Forbidden, match="'new'"):
        store.telemetry.load_arrow([batch(good=[1, 2])], may_create=False)
    assert (store.fleet.names.id_of("new"), store.telemetry.metrics.id_of("good")) == (None, None)
    assert not any(store.storage.feed.heads())


def test_names_that_no_row_uses_are_not_registered(store):
    device = pa.DictionaryArray.from_arrays([1, 1], ["unused/bad", "new"])
    assert store.telemetry.load_arrow([batch(device=device, x=[1, 2], empty=pa.nulls(2))]) == 2
    assert (len(store.fleet.names), store.telemetry.metrics.id_of("empty")) == (len(store.devices) + 1, None)


def test_a_load_is_history_and_outranks_what_is_in_the_log(store, monkeypatch):
    store.telemetry.load_arrow([batch(device=["d1"] * 2, m1=[1, 2])])
    assert [entry.origin for entry in store.storage.feed.read(1, 0)] == [Origin.HISTORY]
    monkeypatch.setattr(loading, "ROWS_WORTH_SEGMENTS", 1)
    monkeypatch.setattr(loading, "ROWS_IN_A_COMMIT", 2)
    store.telemetry.load_arrow(
        batch(device=["d1"] * 2, time=[MS + 1, MS + 2], m1=[value, value]) for value in range(5)
    )
    store.restart()
    assert store.series(every="raw")[0]["value"] == [1, 4, 4]


def test_streams_that_are_broken_or_would_swell_are_refused(store, monkeypatch):
    good = batch(device=pa.array(["new", "new"]).dictionary_encode(), x=[1, 2])
    whole = as_stream(good)
    assert list(read_stream(whole[at : at + 7] for at in range(0, len(whole), 7))) == [good]
    wild = good.set_column(0, "device", pa.DictionaryArray.from_arrays([0, 9], ["new"], safe=False))
    for body, words in [
        (b"", "not an Arrow"),
        (b"device,time\n", "not an Arrow"),
        (whole[:-30], "not a whole Arrow"),
        (as_stream(wild), "out of bounds"),
        (as_stream(good, compression="zstd"), "compressed"),
        (as_stream(batch(x=[1, 2]), compression="lz4"), "compressed"),
    ]:
        with pytest.raises(Invalid, match=words):
            list(read_stream([body]))
    with pytest.raises(LimitExceeded, match="load_batch_size"):
        list(read_stream([b"\xff\xff\xff\xff\x00\x00\x00\x7f"]))
    rows = arrow_input.TEXT_BYTES.value // 100_000 + 1
    text = pa.DictionaryArray.from_arrays([0] * rows, ["x" * 100_000])
    with pytest.raises(LimitExceeded, match="load_text"):
        store.telemetry.load_arrow([batch(device=["new"] * rows, time=[MS] * rows, x=text)])


def test_a_refusal_reaches_a_client_that_is_still_sending(client):
    time = MS + np.arange(400_000)
    with pytest.raises(Invalid, match="infinite"):
        client.telemetry.load({"device": ["a"] * len(time), "time": time, "x": np.full(len(time), np.inf)})
    assert client.telemetry.metrics() == []


def test_a_load_survives_a_kill_right_after_it_is_acknowledged(tmp_path):
    time = pa.array(MS * 1000 + np.arange(150_000) * SECOND, pa.timestamp("us", "UTC"))
    with ServerProcess(tmp_path) as server, server.client() as client:
        client.telemetry.load({"device": np.arange(len(time)) % 20, "time": time, "x": np.arange(len(time))})
        server.kill()
        server.start()
        (series,) = client.telemetry.series("x", query="*", every="all", agg="count,sum")
    assert (series["count"], series["sum"]) == ([150_000], [sum(range(150_000))])


def test_a_live_load_of_any_size_goes_through_the_log(store, monkeypatch):
    monkeypatch.setattr(loading, "ROWS_WORTH_SEGMENTS", 1)
    store.telemetry.load_arrow([batch(device=["d1"] * 2, m1=[1, 2])], live=True)
    assert [(entry.origin, len(entry.readings)) for entry in store.storage.feed.read(1, 0)] == [
        (Origin.LIVE, 2)
    ]
