"""Runs the sources and sinks, each on a thread of its own, for one term of the coordinator."""

import threading
from typing import Any, Literal

from sqlalchemy import delete, insert, select

from fleetward.databases.follower import LOOK_EVERY, Follower
from fleetward.databases.mirror import PASS_EVERY, Mirror
from fleetward.databases.tables import sink_days, sinks, sources
from fleetward.databases.values import Sink, Source
from fleetward.errors import AlreadyExists, NotFound, Unavailable
from fleetward.fleet import Fleet
from fleetward.limits import Limit
from fleetward.storage import Reader, Storage, Term, Transaction, Worker
from fleetward.telemetry import Telemetry

COUNT = Limit("sql_links", 200, "SQL sources and sinks")

Kind = Literal["source", "sink"]
TABLES = {"source": sources, "sink": sinks}


def stored(db: Reader, kind: Kind, name: str) -> Any:
    table = TABLES[kind]
    if (row := db.execute(select(table).where(table.c.name == name)).first()) is None:
        raise NotFound(f"no {kind} is named {name!r}")
    return row


def refuse_taken(db: Reader, kind: Kind, name: str) -> None:
    names = {each: db.execute(select(table.c.name)).scalars().all() for each, table in TABLES.items()}
    COUNT.check(sum(map(len, names.values())) + 1)
    if name in names[kind]:
        raise AlreadyExists(f"the {kind} {name!r} exists already")


class Runner:
    def __init__(self, storage: Storage, fleet: Fleet, telemetry: Telemetry, term: Term) -> None:
        self._storage, self._fleet, self._telemetry, self._term = storage, fleet, telemetry, term
        self._running: dict[tuple[str, str], tuple[Follower | Mirror, Worker]] = {}
        self._changing = threading.Lock()
        self._closed = False
        self._run_stored()
        term.on_end(self._close)

    def describe(self, kind: Kind) -> list[Source | Sink]:
        return [job.describe() for (each, _), (job, _) in sorted(self._running.items()) if each == kind]

    def add(self, kind: Kind, row: dict[str, Any]) -> None:
        def add(tx: Transaction) -> None:
            self._term.lease.check(tx)
            refuse_taken(tx, kind, row["name"])
            tx.execute(insert(TABLES[kind]), row)

        with self._changing:
            try:
                self._storage.state.run(add)
            finally:
                self._run_stored()

    def remove(self, kind: Kind, name: str) -> None:
        def forget(tx: Transaction) -> None:
            self._term.lease.check(tx)
            stored(tx, kind, name)
            tx.execute(delete(TABLES[kind]).filter_by(name=name))
            if kind == "sink":
                tx.execute(delete(sink_days).where(sink_days.c.sink == name))

        with self._changing:
            self._stop((kind, name))
            try:
                self._storage.state.run(forget)
            except Unavailable:
                self._run_stored()
                raise

    def _run_stored(self) -> None:
        with self._storage.state.read() as db:
            rows = [(kind, row) for kind, table in TABLES.items() for row in db.execute(select(table))]
        for kind, row in rows:
            if (kind, row.name) in self._running or self._closed:
                continue
            job: Follower | Mirror
            if kind == "source":
                job, interval = Follower(self._storage, self._telemetry, row), LOOK_EVERY
            else:
                job, interval = Mirror(self._storage, self._fleet, self._telemetry, row), PASS_EVERY
            self._running[kind, row.name] = job, self._term.worker(f"{kind} {row.name}", job.step, interval)

    def _stop(self, key: tuple[str, str]) -> None:
        if key in self._running:
            job, worker = self._running.pop(key)
            worker.close()
            job.disconnect()

    def _close(self) -> None:
        with self._changing:
            self._closed = True
            for key in list(self._running):
                self._stop(key)
