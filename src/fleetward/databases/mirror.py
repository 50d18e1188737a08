"""Keeps per-minute roll-ups in a user's table.

Nothing tells it of changes. It compares digests of each day, then of each ten minutes of a day that differs,
with those of what it last wrote. So late, rewritten, imported and deleted readings are all found, across
restarts too.
"""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from pyroaring import BitMap
from sqlalchemy import BigInteger, Column, DateTime, Double, Engine, MetaData, String, Table, Unicode, select
from sqlalchemy.dialects import mssql, mysql

from fleetward import times
from fleetward.databases.connections import explained, open_database, shown, split_name
from fleetward.databases.tables import sink_days
from fleetward.databases.values import Sink, SinkPlan
from fleetward.errors import FleetwardError
from fleetward.fleet import Fleet, id_array, slices
from fleetward.storage import Storage
from fleetward.telemetry import Aggregate, Telemetry
from fleetward.times import DAY, MINUTE, SECOND

#: Seconds between passes.
PASS_EVERY = 15
SLOT = 10 * MINUTE
#: Days, or blocks of as many days, that are compared at once.
BLOCK = 64
DEVICES_AT_ONCE = 5_000
DIGEST_SIZE = 8

_AGGREGATES: tuple[Aggregate, ...] = ("count", "sum", "min", "max", "increase")
_CELL = (*_AGGREGATES, "numbers")
_VALUES = ("total", "average", "minimum", "maximum", "increase")
_MIN, _MAX = _CELL.index("min"), _CELL.index("max")


def rollup_table(name: str) -> Table:
    # Names that differ in case alone are different devices.
    exact = (
        Unicode(128)
        .with_variant(mysql.VARCHAR(128, charset="utf8mb4", collation="utf8mb4_bin"), "mysql", "mariadb")
        .with_variant(mssql.NVARCHAR(128, collation="Latin1_General_BIN2"), "mssql")
    )
    table, schema = split_name(name)
    return Table(
        table,
        MetaData(),
        Column("minute", DateTime, primary_key=True),
        Column("metric", exact, primary_key=True),
        Column("scope", String(8), primary_key=True),
        Column("name", exact, primary_key=True),
        Column("readings", BigInteger, nullable=False),
        *(Column(column, Double) for column in _VALUES),
        schema=schema,
    )


class Mirror:
    def __init__(self, storage: Storage, fleet: Fleet, telemetry: Telemetry, row: Any) -> None:
        self._storage = storage
        self._fleet = fleet
        self._telemetry = telemetry
        self._name: str = row.name
        self._url = storage.secrets.decrypt(row.url)
        self._plan = SinkPlan.model_validate_json(row.plan)
        self._table = rollup_table(self._plan.table)
        self._work: Iterator[None] | None = None
        self._devices = BitMap()
        self._categories: dict[int, str] = {}
        self._complete_at: int | None = None
        self._error: str | None = None

    def describe(self) -> Sink:
        lag = None if self._complete_at is None else (self._storage.clock() - self._complete_at) / SECOND
        return Sink(name=self._name, url=shown(self._url), plan=self._plan, error=self._error, lag=lag)

    def step(self) -> bool:
        """Does a little of a pass. Returns whether the pass goes on."""
        self._work = self._work or self._pass()
        try:
            with explained():
                if next(self._work, True) is None:
                    return True
            self._error = None
        except FleetwardError as error:
            self._error = error.message
        self.disconnect()
        return False

    def disconnect(self) -> None:
        self._work = None

    def _pass(self) -> Iterator[None]:
        began = self._storage.clock()
        self._devices = self._fleet.search.match(self._plan.query)
        split = self._fleet.selections.split(self._devices, f"attributes.{self._plan.category}")
        self._categories = {
            device: category[:128] for category, members in split.items() for device in members
        }
        # What retention has dropped here stays in the table.
        first = max(0, self._telemetry.oldest_minute() // DAY + 1)
        engine = open_database(self._url, writable=True)
        try:
            for metric in self._plan.metrics:
                yield from self._compare_days(engine, metric, first, began // DAY + 2)
        finally:
            engine.dispose()
        self._complete_at = began

    def _compare_days(self, engine: Engine, metric: str, first: int, end: int) -> Iterator[None]:
        mine = (sink_days.c.sink == self._name) & (sink_days.c.metric == metric)
        with self._storage.state.read() as db:
            written = dict(db.execute(select(sink_days.c.day, sink_days.c.whole).where(mine)).all())

        def compare(first: int, end: int, span: int) -> Iterator[None]:
            starts = np.arange(first, end + span, span)
            digests = yield from self._digests(metric, starts * DAY)
            for start, digest in zip(starts.tolist(), digests, strict=False):
                if span == 1:
                    if digest != written.get(start, _EMPTY):
                        yield from self._rewrite_day(engine, metric, start, digest)
                elif digest != _EMPTY or not written.keys().isdisjoint(range(start, start + span)):
                    yield from compare(start, min(start + span, end), span // BLOCK)

        yield from compare(first, end, BLOCK * BLOCK)

    def _rewrite_day(self, engine: Engine, metric: str, day: int, whole: bytes) -> Iterator[None]:
        key = {"sink": self._name, "metric": metric, "day": day}
        with self._storage.state.read() as db:
            stored = db.execute(select(sink_days.c.slots).filter_by(**key)).scalar() or _EMPTY * (DAY // SLOT)
        edges = np.arange(day * DAY, (day + 1) * DAY + 1, SLOT)
        digests = yield from self._digests(metric, edges)
        for slot, digest in enumerate(digests):
            if digest != stored[slot * DIGEST_SIZE : (slot + 1) * DIGEST_SIZE]:
                self._rewrite_slot(engine, metric, int(edges[slot]))
                yield
        self._storage.state.run(
            lambda tx: tx.upsert(sink_days, key | {"whole": whole, "slots": b"".join(digests)})
        )

    def _cells(self, metric: str, edges: Any) -> Iterator[tuple[list[int], Any]]:
        """Some devices at a time, and their aggregates by device, bucket and aggregate."""
        ids = self._telemetry.metrics.matching(metric)
        for devices in slices(self._devices, DEVICES_AT_ONCE) if ids else ():
            found = self._telemetry.aggregate(devices, ids, edges, _AGGREGATES)
            yield id_array(devices).tolist(), np.stack([found[name] for name in _CELL], axis=-1)

    def _digests(self, metric: str, edges: Any) -> Generator[None, None, list[bytes]]:
        """Pauses after each slice of devices, so that removing the sink need not wait for them all."""
        hashes = [hashlib.blake2b(digest_size=DIGEST_SIZE) for _ in edges[1:]]
        for devices, cells in self._cells(metric, edges):
            labels = np.array(
                [zlib.crc32(self._categories.get(device, "").encode(), device) for device in devices]
            )
            for bucket in np.flatnonzero(cells[:, :, 0].any(axis=0)):
                present = cells[:, bucket, 0] > 0
                hashes[bucket].update(np.column_stack([labels[present], cells[present, bucket]]).tobytes())
            yield
        return [each.digest() for each in hashes]

    def _rewrite_slot(self, engine: Engine, metric: str, start: int) -> None:
        edges = np.arange(start, start + SLOT + 1, MINUTE)
        minutes = [times.to_datetime(edge).replace(tzinfo=None) for edge in edges.tolist()]
        table, totals = self._table, dict[str, Any]()
        with engine.begin() as connection:
            connection.execute(
                table.delete().where(
                    table.c.metric == metric, table.c.minute >= minutes[0], table.c.minute < minutes[-1]
                )
            )

            def insert(scope: str, names: Sequence[str], cells: Any) -> None:
                if rows := [{"metric": metric, "scope": scope} | row for row in _rows(names, minutes, cells)]:
                    connection.execute(table.insert(), rows)

            for devices, cells in self._cells(metric, edges):
                names = zip(self._fleet.names.names_of(devices), devices, strict=True)
                insert("device", [name or f"deleted {id}" for name, id in names], cells)
                members = defaultdict[str, list[Any]](list)
                for device, own in zip(devices, cells, strict=True):
                    if category := self._categories.get(device):
                        members[category].append(own)
                for category, some in members.items():
                    totals[category] = _merged(np.array([totals.get(category, some[0] * np.nan), *some]))
            if totals:
                insert("category", list(totals), np.array(list(totals.values())))


_EMPTY = hashlib.blake2b(digest_size=DIGEST_SIZE).digest()


def _merged(cells: Any) -> Any:
    """Several devices' minutes as one's."""
    merged = np.nansum(cells, axis=0)
    merged[:, _MIN], merged[:, _MAX] = np.fmin.reduce(cells[..., _MIN]), np.fmax.reduce(cells[..., _MAX])
    return merged


def _rows(names: Sequence[str], minutes: Sequence[datetime], cells: Any) -> Iterator[dict[str, Any]]:
    """Of the cells, by name and minute, that have readings. Text counts among those, and for nothing else."""
    filled = cells[:, :, 0] > 0
    count, total, low, high, rise, numbers = cells[filled].T
    values = np.column_stack([total, total / np.maximum(numbers, 1), low, high, rise])
    values = np.where(np.isfinite(values) & (numbers[:, None] > 0), values, np.array(None))
    for (at, minute), readings, row in zip(np.argwhere(filled).tolist(), count, values.tolist(), strict=True):
        key = {"name": names[at], "minute": minutes[minute], "readings": int(readings)}
        yield key | dict(zip(_VALUES, row, strict=True))
