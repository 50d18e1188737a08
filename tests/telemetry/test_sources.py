import numpy as np
import pytest
from pyroaring import FrozenBitMap

from fleetward.readings import Readings
from fleetward.telemetry import sources
from fleetward.telemetry.cache import Cache
from fleetward.telemetry.runs import merge, sort
from fleetward.telemetry.sources import Erasure, RunSource, Wanted


def rows_of(readings):
    columns = readings.metric, readings.device, readings.time, readings.value
    return list(zip(*(column.tolist() for column in columns), strict=True))


@pytest.mark.parametrize("seed", range(30))
def test_sources_read_as_one_table_in_which_the_last_write_wins(seed, monkeypatch):
    monkeypatch.setattr(sources, "WINDOW_ROWS", 40)
    rng, twin, found = np.random.default_rng(seed), {}, []
    for _ in range(rng.integers(1, 40)):
        first, size = rng.integers(0, 900), rng.integers(1, 60)
        time = first + rng.integers(0, rng.choice([3, 30, 300]), size)
        readings = Readings.numbers(
            rng.integers(1, 6, size), rng.integers(1, 4, size), time, rng.random(size)
        )
        twin |= {row[:3]: row[3] for row in rows_of(readings)}
        found.append(RunSource(sort(readings)))
        if rng.random() < 0.1:
            erasure = Erasure(Wanted(FrozenBitMap([1, 2]), FrozenBitMap([1])), first, first + 100)
            twin = {
                key: value
                for key, value in twin.items()
                if key[0] > 1 or key[1] > 2 or not 0 <= key[2] - first < 100
            }
            for source in found:
                source.erasures = [*source.erasures, erasure]
    wanted, (start, end) = (
        Wanted(FrozenBitMap([1, 2, 4, 9]), FrozenBitMap([1, 3])),
        sorted(rng.integers(0, 1200, 2).tolist()),
    )

    parts = sources.read(found, wanted, start, end, ("time", "value"))

    rows = [row for part in parts for row in rows_of(merge([part]).readings())]
    assert sorted(rows, key=lambda row: row[:2]) == sorted(
        (*key, value)
        for key, value in twin.items()
        if key[0] != 2 and key[1] in (1, 2, 4) and start <= key[2] < end
    )


def test_windows_stay_small_where_nearly_all_rows_are_in_one_place():
    time = np.append([-(10**15), 10**15], np.arange(10_000))
    found, wanted = [RunSource(sort(Readings.numbers(1, 1, time, 0)))], Wanted(FrozenBitMap([1]))
    windows = sources.windows(lambda a, b: sources.read(found, wanted, a, b, ["time"]), -(2**60), 2**60, 500)
    sizes = [sum(map(len, parts)) for _, _, parts in windows]
    assert sum(sizes) == len(time)
    assert max(sizes) <= 1000
    assert len(sizes) < 200


def test_the_cache_drops_what_was_used_longest_ago():
    cache = Cache(25_000)
    cache.put(("a",), 1, 10_000)
    cache.put(("b",), 2, 10_000)
    cache.get(("a",))
    cache.put(("c",), 3, 10_000)
    assert [cache.get((key,)) for key in "abc"] == [1, None, 3]
    cache.drop({"c"})
    cache.put(("b",), 2, 10_000)
    assert [cache.get((key,)) for key in "abc"] == [1, 2, None]
