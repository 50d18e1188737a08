"""Excerpts, and the exports that are made of them."""

import io
import pickle

import numpy as np
import pyarrow.csv
import pytest
from pyroaring import BitMap

from fleetward.readings import Readings
from fleetward.telemetry import SeriesQuery, export
from fleetward.telemetry.sweeper import GRACE
from fleetward.telemetry.tiers import BEGINNING, END
from fleetward.times import DAY, SECOND


def values(excerpt):
    return Readings.concat(list(excerpt.scan())).value.tolist()


def test_an_excerpt_is_a_snapshot_whose_files_stay_while_it_is_referenced(store):
    store.send([1, 2, 3, 4], [1, 2, 3, 4])
    store.telemetry.flush()
    store.telemetry.delete(BitMap([1]), 1, 2, 3)
    store.send([4, 5, 9], [40, 50, 90])
    store.send(1, -1, device=9)
    (excerpt,) = store.telemetry.excerpts(BitMap([1]), 1, 0, 9)

    store.telemetry.delete(BitMap([1, 9]), None)
    for _ in range(2):
        store.settle()
        store.clock.advance(2 * GRACE)
    assert values(excerpt) == values(pickle.loads(pickle.dumps(excerpt))) == [1, 3, 40, 50]
    del excerpt
    store.settle()
    assert not store.files()


@pytest.mark.parametrize("seed", range(4))
def test_slices_hold_each_reading_once(store, seed):
    random = np.random.default_rng(seed)
    for _ in range(4):
        store.telemetry.flush()
        store.send(random.integers(0, 5000, 500) * 10 ** random.integers(0, 7), random.random(500))
    (excerpt,) = store.telemetry.excerpts(BitMap([1]), 1, [BEGINNING, 2000][seed % 2], END)
    slices = list(excerpt.slices(200))
    assert len(slices) > 4
    assert [value for each in slices for value in values(each)] == values(excerpt)


def test_an_export_is_whole_where_one_stray_time_spoils_the_estimate(store, monkeypatch):
    monkeypatch.setattr(export, "ROWS_IN_A_TASK", 100)
    monkeypatch.setattr("fleetward.telemetry.excerpts.WINDOW_ROWS", 150)
    store.send(np.append(0, store.clock() - DAY + np.arange(2000) * SECOND), np.arange(2001))
    store.telemetry.flush()
    question = store.telemetry.series.resolve(SeriesQuery(metric="m1", device="d1", every="raw"))
    text = b"".join(store.telemetry.exports.stream(question, "csv"))
    assert pyarrow.csv.read_csv(io.BytesIO(text))["value"].to_pylist() == list(range(2001))
