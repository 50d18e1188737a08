"""Keeps sources and sinks, each at work on a thread of its own."""

import threading
from contextlib import closing

import pyarrow as pa
from sqlalchemy import Table, delete, insert, inspect, select

from fleetward import times
from fleetward.databases import layouts
from fleetward.databases.connections import explained, open_database
from fleetward.databases.follower import LOOK_EVERY, Follower
from fleetward.databases.mirror import PASS_EVERY, Mirror, rollup_table
from fleetward.databases.pages import Pages
from fleetward.databases.rows import convert
from fleetward.databases.tables import sink_days, sinks, sources
from fleetward.databases.values import Layout, NewSink, NewSource, Preview, Sink, SinkPlan, Source
from fleetward.errors import AlreadyExists, Conflict, Invalid, NotFound
from fleetward.fleet import Fleet
from fleetward.limits import Limit
from fleetward.storage import Service, Storage, Transaction, Worker
from fleetward.telemetry import Telemetry

COUNT = Limit("sql_links", 200, "SQL sources and sinks")
PREVIEW_ROWS = 5


class Databases(Service):
    def __init__(self, storage: Storage, fleet: Fleet, telemetry: Telemetry) -> None:
        self._storage = storage
        self._fleet = fleet
        self._telemetry = telemetry
        self._running: dict[tuple[str, str], tuple[Follower | Mirror, Worker]] = {}
        self._changing = threading.Lock()

    def start(self) -> None:
        with self._storage.state.read() as db:
            stored = [
                (table, name)
                for table in (sources, sinks)
                for name in db.execute(select(table.c.name)).scalars()
            ]
        for table, name in stored:
            self._run(table, name)

    def close(self) -> None:
        for job, _ in self._running.values():
            job.disconnect()

    def sources(self) -> list[Source]:
        return [job.describe() for _, (job, _) in sorted(self._running.items()) if isinstance(job, Follower)]

    def sinks(self) -> list[Sink]:
        return [job.describe() for _, (job, _) in sorted(self._running.items()) if isinstance(job, Mirror)]

    def preview(self, new: NewSource) -> Preview:
        engine = open_database(new.url)
        with explained():
            table = layouts.reflect(engine, new.table)
            layout = layouts.complete(Layout(**new.model_dump(exclude={"name", "url"})), table)
            with closing(Pages(engine, table, layout)) as pages:
                page, warnings = pages.fetch(None, PREVIEW_ROWS), layouts.warnings(engine, table, layout)
        rows = []
        if len(page):
            readings = convert(page, layout).readings
            rows = readings.set_column(1, "time", readings["time"].cast(pa.int64())).to_pylist()
        return Preview(
            layout=layout,
            warnings=warnings,
            rows=[row | {"time": times.format_instant(row["time"])} for row in rows],
        )

    def add_source(self, new: NewSource) -> Preview:
        preview = self.preview(new)
        start = {"backfilled": False, "row_count": 0, "skipped": 0}
        self._add(sources, new.name, new.url, layout=preview.layout.model_dump_json(), **start)
        return preview

    def add_sink(self, new: NewSink) -> None:
        url, plan = new.url, SinkPlan(**new.model_dump(exclude={"name", "url", "source"}))
        if new.source and isinstance(source := self._find(sources, new.source), Follower):
            metrics = plan.metrics or (() if source.layout.metric_column else source.layout.value_columns)
            url, plan = url or source.url, plan.model_copy(update={"metrics": metrics})
        if not url or not plan.metrics:
            raise Invalid("a sink needs a database, by --source or --url, and at least one --metric")
        self._fleet.search.match(plan.query)
        self._refuse_taken(sinks, new.name)
        engine, table = open_database(url, writable=True), rollup_table(plan.table)
        with explained(), engine.begin() as connection:
            if inspect(connection).has_table(table.name, table.schema):
                raise Conflict(
                    f"{plan.table} exists already; a sink deletes rows, so it makes a table of its own"
                )
            table.create(connection)
        engine.dispose()
        self._add(sinks, new.name, url, plan=plan.model_dump_json())

    def remove_source(self, name: str) -> None:
        """Its readings stay."""
        self._remove(sources, name)

    def remove_sink(self, name: str) -> None:
        """Its table stays."""
        self._remove(sinks, name)

    def _find(self, table: Table, name: str) -> Follower | Mirror:
        if (table.name, name) not in self._running:
            raise NotFound(f"no {_kind(table)} is named {name!r}")
        return self._running[table.name, name][0]

    def _refuse_taken(self, table: Table, name: str) -> None:
        COUNT.check(len(self._running) + 1)
        if (table.name, name) in self._running:
            raise AlreadyExists(f"the {_kind(table)} {name!r} exists already")

    def _add(self, table: Table, name: str, url: str, **columns: object) -> None:
        row = {"name": name, "url": self._storage.secrets.encrypt(url), **columns}
        with self._changing:
            self._refuse_taken(table, name)
            self._storage.state.run(lambda tx: tx.execute(insert(table), row))
            self._run(table, name)

    def _run(self, table: Table, name: str) -> None:
        with self._storage.state.read() as db:
            row = db.execute(select(table).where(table.c.name == name)).one()
        job: Follower | Mirror
        if table is sources:
            job, interval = Follower(self._storage, self._telemetry, row), LOOK_EVERY
        else:
            job, interval = Mirror(self._storage, self._fleet, self._telemetry, row), PASS_EVERY
        self._running[table.name, name] = (
            job,
            self._storage.worker(f"{_kind(table)} {name}", job.step, interval),
        )

    def _remove(self, table: Table, name: str) -> None:
        def forget(tx: Transaction) -> None:
            tx.execute(delete(table).where(table.c.name == name))
            if table is sinks:
                tx.execute(delete(sink_days).where(sink_days.c.sink == name))

        with self._changing:
            job = self._find(table, name)
            self._running[table.name, name][1].close()
            job.disconnect()
            self._storage.state.run(forget)
            del self._running[table.name, name]


def _kind(table: Table) -> str:
    return "source" if table is sources else "sink"
