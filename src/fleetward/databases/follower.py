"""Follows one table: first its history, then its new rows.

Rows before `settled`, which is stored, are done with. Those from there on are read again in each sweep, so
that a late commit is found, and are remembered, so that only new ones are passed on. Between sweeps, quick
looks begin at the newest row.
"""

import json
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import date, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import update

from fleetward.databases.connections import explained, open_database, shown
from fleetward.databases.layouts import reflect
from fleetward.databases.pages import Pages, Place
from fleetward.databases.rows import Rows, convert, instants
from fleetward.databases.tables import sources
from fleetward.databases.values import Layout, Source
from fleetward.errors import FleetwardError
from fleetward.storage import Storage
from fleetward.telemetry import Telemetry
from fleetward.times import DAY, SECOND

#: Seconds between looks. Models wait one second for a reading before they call it late.
LOOK_EVERY = 0.5
RETRY_AFTER = 3 * SECOND
_END = 7_000 * 365 * DAY
_SEEN = pa.schema({"key": pa.string(), "time": pa.int64()})


class Follower:
    def __init__(self, storage: Storage, telemetry: Telemetry, row: Any) -> None:
        self._storage = storage
        self._telemetry = telemetry
        self._name: str = row.name
        self.url = storage.secrets.decrypt(row.url)
        self.layout = Layout.model_validate_json(row.layout)
        self._look_back = round(self.layout.look_back * SECOND)
        self._settled = _load_place(row.settled)
        self._backfilled: bool = row.backfilled
        self._counts = (row.row_count, row.skipped)
        self._pages: Pages | None = None
        self._reading = ThreadPoolExecutor(1, f"source-{row.name}")
        self._ahead: Future[tuple[pa.Table, Place | None]] | None = None
        self._seen = _SEEN.empty_table()
        self._head: Place | None = None
        self._sweeping = False
        self._span: tuple[int, int] | None = None
        self._newest: int | None = None
        self._began = self._sweep_at = self._retry_at = 0
        self._complete_at: int | None = None
        self._error: str | None = None

    def describe(self) -> Source:
        progress = float(self._backfilled)
        if not self._backfilled and self._span and self._newest:
            progress = min(max((self._newest - self._span[0]) / max(self._span[1] - self._span[0], 1), 0), 1)
        return Source(
            name=self._name,
            url=shown(self.url),
            layout=self.layout,
            status="failing" if self._error else "following" if self._backfilled else "backfilling",
            error=self._error,
            rows=self._counts[0],
            skipped=self._counts[1],
            progress=progress,
            newest=self._newest,
            lag=None if self._complete_at is None else (self._storage.clock() - self._complete_at) / SECOND,
        )

    def step(self) -> bool:
        """Takes one page. Returns whether more are waiting."""
        if self._storage.clock() < self._retry_at:
            return False
        try:
            with explained():
                more = self._take_page()
        except Exception as error:
            self.disconnect()  # or the page that was read ahead would follow on one that was never stored
            self._retry_at, self._sweep_at = self._storage.clock() + RETRY_AFTER, 0
            if not isinstance(error, FleetwardError):
                self._error = f"the rows cannot be read: {error}"
                raise
            self._error = error.message
            return False
        self._error = None
        return more

    def disconnect(self) -> None:
        if self._ahead:
            self._ahead.exception()
        if self._pages:
            self._pages.close()
        self._pages = self._ahead = None

    def _connect(self) -> Pages:
        engine = open_database(self.url)
        pages = self._pages = Pages(engine, reflect(engine, self.layout.table), self.layout)
        if not self._backfilled and len(oldest := pages.fetch(None, 1)):
            first, last = (int(instants(page[0], self.layout)[0][0]) for page in (oldest, pages.newest()))
            self._span = (first, min(last, self._storage.clock()))
        return pages

    def _take_page(self) -> bool:
        pages = self._pages or self._connect()
        ahead, self._ahead = self._ahead, None
        if ahead is None:
            self._began = self._storage.clock()
            self._sweeping = self._began >= self._sweep_at
        page, following = (
            ahead.result() if ahead else pages.read(self._settled if self._sweeping else self._head)
        )
        if len(page):
            rows = convert(page, self.layout)
            if rows.has_repeated_hour:
                page, following = pages.read(page[0][0].as_py(), by_key=True)
                rows = convert(page, self.layout) if len(page) else rows
            if following is not None:
                self._ahead = self._reading.submit(pages.read, following)
            self._pass_on(page, rows)
        if following is None:
            self._complete_at = self._began
            if self._sweeping:
                self._sweep_at = self._storage.clock() + min(self._look_back // 4, 60 * SECOND)
            if not self._backfilled:
                self._save(backfilled=True)
                self._backfilled = True
        return following is not None

    def _pass_on(self, page: pa.Table, rows: Rows) -> None:
        # A row dated in the future moves nothing on, or it would hide all rows until then.
        past = np.flatnonzero(rows.time <= self._began)
        newest = int(rows.time[past].max()) if len(past) else -_END
        done = np.flatnonzero((rows.latest <= newest - self._look_back) & self._sweeping)
        settled = int(rows.time[done[-1]]) if len(done) else -_END
        fresh, seen = self._sift(rows, settled)
        usable = (rows.time >= self._telemetry.oldest_writable()) & (np.abs(rows.time) < _END)
        for name in {"device", "metric"} & set(rows.readings.column_names):
            usable &= rows.readings[name].is_valid().to_numpy()
        wanted = fresh & usable
        if wanted.any():
            readings = rows.readings if wanted.all() else rows.readings.filter(wanted)
            self._telemetry.load_arrow(readings.combine_chunks().to_batches(), live=self._backfilled)
        self._seen = seen
        self._counts = (self._counts[0] + int(wanted.sum()), self._counts[1] + int((fresh & ~usable).sum()))
        if len(past):
            self._newest = max(newest, self._newest or newest)
            self._head = page[0][int(past[-1])].as_py()
        if len(done) and (place := page[0][int(done[-1])].as_py()) != self._settled:
            self._save(settled=_dump_place(place))
            self._settled = place

    def _sift(self, rows: Rows, settled: int) -> tuple[Any, pa.Table]:
        """Which rows are new, and what to remember once they are stored."""
        seen_until = pc.max(self._seen["time"]).as_py() or -_END
        compared = np.flatnonzero((rows.time <= seen_until) | (rows.time >= settled))
        texts = [
            column.cast(pa.string()) for column in rows.readings.take(compared).drop_columns("time").columns
        ]
        time = pa.array(rows.time[compared])
        keys = pc.binary_join_element_wise(time.cast(pa.string()), *texts, "\0", null_handling="replace")
        is_new = pc.invert(pc.is_in(keys, self._seen["key"]))
        fresh = np.ones(len(rows.time), np.bool_)
        fresh[compared] = is_new.to_numpy()
        seen = pa.concat_tables([self._seen, pa.table({"key": keys, "time": time}).filter(is_new)])
        return fresh, seen.filter(pc.field("time") >= settled).combine_chunks()

    def _save(self, **columns: object) -> None:
        counts = {"row_count": self._counts[0], "skipped": self._counts[1]}
        change = update(sources).where(sources.c.name == self._name).values(**columns, **counts)
        self._storage.state.run(lambda tx: tx.execute(change))


def _dump_place(place: Place) -> str:
    return json.dumps({type(place).__name__: place.isoformat()} if isinstance(place, date) else place)


def _load_place(text: str | None) -> Place | None:
    match json.loads(text or "null"):
        case {"date": str(day)}:
            return date.fromisoformat(day)
        case {"datetime": str(moment)}:
            return datetime.fromisoformat(moment)
        case place:
            return place  # type: ignore[no-any-return]
