"""Loads readings in bulk, by names or by ids."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from fleetward.errors import Forbidden
from fleetward.fleet import DEVICES_IN_A_COMMIT, Fleet, check_device_name
from fleetward.readings import Readings
from fleetward.storage import Origin, Storage
from fleetward.telemetry.arrow_input import ArrowInput
from fleetward.telemetry.metrics import Metrics, check_metric_name
from fleetward.telemetry.runs import Ints, Part, Run, devices_of, merge, metrics_of, series_keys
from fleetward.telemetry.runs import sort as sort_readings

#: A load is checked and stored this many rows at a time.
ROWS_IN_A_COMMIT = 7_000_000

# Fewer rows go through the log. Writing them twice costs less than two small files for each partition.
ROWS_WORTH_SEGMENTS = 400_000

_ROWS_THAT_A_RUN_COSTS = 100


class Loader:
    def __init__(
        self,
        storage: Storage,
        fleet: Fleet,
        metrics: Metrics,
        write: Callable[[list[Part]], None],
        check_time: Callable[[int], None],
    ) -> None:
        self._storage, self._fleet, self._metrics, self._write = storage, fleet, metrics, write
        self._check_time = check_time

    def load(self, readings: Readings) -> None:
        if len(readings):
            self._check_time(int(readings.time.min()))
        for offset in range(0, len(readings), ROWS_IN_A_COMMIT):
            whole = len(readings) <= ROWS_IN_A_COMMIT
            self._store([sort_readings(readings if whole else readings[offset : offset + ROWS_IN_A_COMMIT])])

    def load_arrow(
        self, batches: Iterable[pa.RecordBatch], may_create: bool, timezone: str | None, live: bool
    ) -> int:
        source = ArrowInput(timezone)
        # One commit is stored while the next is read.
        with ThreadPoolExecutor(1, "store") as storing:
            stored = None
            for runs in self._commits(source, batches):
                parts = self._with_ids(runs, source, may_create)
                if stored:
                    stored.result()
                stored = (
                    storing.submit(self._append, parts, Origin.LIVE)
                    if live
                    else storing.submit(self._store, parts)
                )
                del runs[:], parts
            if stored:
                stored.result()
        return source.count

    def _commits(self, source: ArrowInput, batches: Iterable[pa.RecordBatch]) -> Iterator[list[Run]]:
        runs, waiting = [], 0
        for run in (run for batch in batches for run in source.runs(batch)):
            self._check_time(int(run.columns["time"][run.begin].min()))
            runs.append(run)
            waiting += run.weight + _ROWS_THAT_A_RUN_COSTS
            if waiting >= ROWS_IN_A_COMMIT:
                yield runs
                runs, waiting = [], 0
        if runs:
            yield runs

    def _store(self, parts: list[Part]) -> None:
        if sum(part.weight for part in parts) >= ROWS_WORTH_SEGMENTS:
            self._write(parts)
        else:
            self._append(parts, Origin.HISTORY)

    def _append(self, parts: list[Part], origin: Origin) -> None:
        self._storage.feed.append(merge(parts).readings(), origin).result()

    def _with_ids(self, runs: list[Run], source: ArrowInput, may_create: bool) -> list[Part]:
        keys = np.concatenate([run.keys for run in runs])
        devices, metrics = source.devices.named(devices_of(keys)), source.metrics.named(metrics_of(keys))
        for name in metrics.values():
            check_metric_name(name)
        names = list(devices.values())
        unknown = [
            name for name, id in zip(names, self._fleet.names.ids_of(names), strict=True) if id is None
        ]
        for name in unknown:
            check_device_name(name)
        if unknown and not may_create:
            raise Forbidden(f"no device is named {unknown[0]!r}, and this key may not create devices")
        metric_ids = _lookup(metrics, self._metrics.register(metrics.values()))
        for offset in range(0, len(unknown), DEVICES_IN_A_COMMIT):
            self._register(unknown[offset : offset + DEVICES_IN_A_COMMIT])
        device_ids = _lookup(devices, list(map(self._fleet.names.require, names)))
        return [
            Part(
                series_keys(metric_ids[metrics_of(run.keys)], device_ids[devices_of(run.keys)]),
                run.begin,
                run.end,
                run.columns,
            )
            for run in runs
        ]

    def _register(self, names: list[str]) -> None:
        self._storage.state.run(lambda tx: self._fleet.devices.ensure(tx, names))


def _lookup(names: dict[int, str], ids: list[int]) -> Ints:
    table = np.zeros(max(names) + 1, np.int64)
    table[list(names)] = ids
    return table
