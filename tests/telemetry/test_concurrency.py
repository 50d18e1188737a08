"""Answers stay exact while the server's own threads flush, roll up and compact beneath them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from pyroaring import BitMap

from fleetward.readings import Readings
from fleetward.telemetry import loading, upkeep
from fleetward.times import DAY, HOUR, SECOND
from tests.support import until

ROUNDS, ROWS = 40, 300


def test_nothing_is_lost_or_doubled_while_all_runs_at_once(store, monkeypatch):
    monkeypatch.setattr(upkeep, "TAIL_ROWS", ROWS)
    monkeypatch.setattr(loading, "ROWS_WORTH_SEGMENTS", 1)
    telemetry, start = store.telemetry, store.clock() // DAY * DAY - DAY
    acknowledged = {1: 0, 9: 0}
    telemetry.start()

    def write(device, put):
        # Each round repeats half of the one before.
        for number in range(ROUNDS):
            seconds = np.arange(max(0, number * ROWS - ROWS // 2), (number + 1) * ROWS)
            put(Readings.numbers(device, 1, start + seconds * SECOND, seconds))
            acknowledged[device] = (number + 1) * ROWS

    def churn():
        for _ in range(ROUNDS // 4):
            store.send(start + np.arange(ROWS) * SECOND, 1, metric=2)
            telemetry.delete(BitMap([1]), 2, start + 1, start + HOUR)

    def check():
        before = list(acknowledged.values())
        found = telemetry.aggregate(
            BitMap(acknowledged), 1, [start, start + DAY], ["count", "sum", "increase"]
        )
        for row, count in enumerate(found["count"][:, 0]):
            assert count >= before[row]
            if count:
                assert (found["sum"][row, 0], found["increase"][row, 0]) == (
                    count * (count - 1) / 2,
                    count - 1,
                )

    with ThreadPoolExecutor(3) as pool:
        jobs = [
            pool.submit(write, 1, store.append),
            pool.submit(write, 9, telemetry.load),
            pool.submit(churn),
        ]
        until(lambda: check() or all(job.done() for job in jobs), timeout=200, every=0.002)
        for job in jobs:
            job.result()
    until(lambda: check() or not telemetry.usage().busy)
    assert store.series(metric="m2", every="1d", agg="count")[0]["count"] == [1]
