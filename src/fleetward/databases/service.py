"""Sources and sinks as any node manages them. The coordinator runs them."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import pyarrow as pa
from sqlalchemy import inspect

from fleetward import times
from fleetward.databases import layouts
from fleetward.databases.connections import explained, open_database
from fleetward.databases.mirror import rollup_table
from fleetward.databases.pages import Pages
from fleetward.databases.rows import convert
from fleetward.databases.runner import Kind, Runner, refuse_taken, stored
from fleetward.databases.values import Layout, NewSink, NewSource, Preview, Sink, SinkPlan, Source
from fleetward.errors import Conflict, Invalid
from fleetward.fleet import Fleet
from fleetward.storage import Service, Storage, Term
from fleetward.telemetry import Telemetry

PREVIEW_ROWS = 5


class Databases(Service):
    _runner: Runner

    def __init__(self, storage: Storage, fleet: Fleet, telemetry: Telemetry) -> None:
        self._storage = storage
        self._fleet = fleet
        self._telemetry = telemetry
        self._remote = storage.remote("databases", self._serve)

    def start(self) -> None:
        self._storage.lead(self._begin)

    def sources(self) -> list[Source]:
        return list(self._remote.at_leader(None, Runner.describe, "source"))

    def sinks(self) -> list[Sink]:
        return list(self._remote.at_leader(None, Runner.describe, "sink"))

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
        self._add("source", new.name, new.url, layout=preview.layout.model_dump_json(), **start)
        return preview

    def add_sink(self, new: NewSink) -> None:
        url, plan = new.url, SinkPlan(**new.model_dump(exclude={"name", "url", "source"}))
        with self._storage.state.read() as db:
            refuse_taken(db, "sink", new.name)
            source = stored(db, "source", new.source) if new.source else None
        if source:
            layout = Layout.model_validate_json(source.layout)
            metrics = plan.metrics or (() if layout.metric_column else layout.value_columns)
            url = url or self._storage.secrets.decrypt(source.url)
            plan = plan.model_copy(update={"metrics": metrics})
        if not url or not plan.metrics:
            raise Invalid("a sink needs a database, by --source or --url, and at least one --metric")
        self._fleet.search.match(plan.query)
        engine, table = open_database(url, writable=True), rollup_table(plan.table)
        with explained(), engine.begin() as connection:
            if inspect(connection).has_table(table.name, table.schema):
                raise Conflict(
                    f"{plan.table} exists already; a sink deletes rows, so it makes a table of its own"
                )
            table.create(connection)
        engine.dispose()
        self._add("sink", new.name, url, plan=plan.model_dump_json())

    def remove_source(self, name: str) -> None:
        """Its readings stay."""
        self._remote.at_leader(None, Runner.remove, "source", name)

    def remove_sink(self, name: str) -> None:
        """Its table stays."""
        self._remote.at_leader(None, Runner.remove, "sink", name)

    def _add(self, kind: Kind, name: str, url: str, **columns: object) -> None:
        row = {"name": name, "url": self._storage.secrets.encrypt(url), **columns}
        self._remote.at_leader(None, Runner.add, kind, row)

    def _begin(self, term: Term) -> None:
        self._runner = Runner(self._storage, self._fleet, self._telemetry, term)

    def _serve(self, method: Callable[..., Any], *given: Any) -> Any:
        return method(self._runner, *given)
