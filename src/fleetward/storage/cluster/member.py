"""Joins a cluster, and keeps this node in step with it."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from sqlalchemy import func, select, text

from fleetward.errors import Conflict, Unavailable
from fleetward.storage.cluster.announcements import ANNOUNCED, Announcements
from fleetward.storage.cluster.calls import BusCalls
from fleetward.storage.cluster.clock import SharedClock
from fleetward.storage.cluster.feed import SharedFeed
from fleetward.storage.cluster.membership import Membership
from fleetward.storage.cluster.nats_bus import NatsBus
from fleetward.storage.cluster.steward import Steward
from fleetward.storage.company import Company, Footing
from fleetward.storage.layout import Layout
from fleetward.storage.objects import DELETED, ObjectStore
from fleetward.storage.postgres import Statements
from fleetward.storage.postgres_log import PostgresLog
from fleetward.storage.schema import announcements, beats
from fleetward.storage.secrets import Secrets
from fleetward.storage.sql import Reader, Transaction
from fleetward.storage.worker import Worker

logger = logging.getLogger(__name__)

#: Seconds between beats, and between looks for what the bus may have lost.
INTERVAL = 1.0
#: PostgreSQL's advisory lock that a backup holds.
BACKUP_LOCK = 0x466C6262

_ENGINES = ("database", "log", "objects")
#: Holds one empty object, named after the node that joined last.
_MARKS = "joined"
_MOVED = "leases moved"
_IDENTITY = (
    "SELECT system_identifier, oid FROM pg_control_system(), pg_database WHERE datname = current_database()"
)
_HELD = f"""
SELECT NOT EXISTS (SELECT FROM nodes WHERE id = %(node)s::bigint) OR EXISTS (
  SELECT FROM pg_locks JOIN pg_database ON oid = database
  WHERE locktype = 'advisory' AND objid = {BACKUP_LOCK} AND datname = current_database())
"""


class Member(Company):
    bus: NatsBus
    feed: SharedFeed
    calls: BusCalls

    def __init__(self, footing: Footing, layout: Layout, secrets: Secrets, objects: ObjectStore) -> None:
        state, opened, log = footing.state, footing.opened, cast(PostgresLog, footing.log)
        self._outages: dict[str, str] = {}
        self._expelled: Callable[[], object] | None = None
        self._patience = layout.lease
        self._workers: dict[str, Worker] = {}
        self._database = database = Statements(layout.database or "", footing.session)
        opened.callback(database.close)
        clock = cast(SharedClock, footing.clock)
        clock.set_by(database)

        def join(tx: Transaction) -> int:
            running = [other.id for other in footing.nodes.connected(tx)]
            alike = secrets.derive(f"layout with {len(layout.log_urls)} logs").hex()
            self.node = footing.nodes.join(tx, footing.session, alike)
            _check_shared(objects, running, self.node)
            heard = tx.execute(select(func.max(announcements.c.id))).scalar() or 0
            tx.insert_rows(beats, [(self.node, 0, False, heard)])
            return int(heard)

        heard = state.run(join)
        self._membership = Membership(self.node, footing.nodes, state, database, log, layout.lease)
        opened.callback(self._leave)
        # Clusters that share a NATS stay apart, even one and its restored copy.
        cluster = secrets.derive(f"subjects {database.run(_IDENTITY)}").hex()[:16]
        self.bus = NatsBus(layout.bus or "", self.node, cluster, secrets)
        opened.callback(self.bus.close)
        self._announcements = Announcements(state, database, self.bus, footing.channels, secrets, heard)
        self._announcements.node = self.node
        state.turns = self._announcements
        self.feed = SharedFeed(log, state, footing.clock, footing.channels, self.bus, self.outages)
        opened.callback(self.feed.close)
        self._steward = Steward(self.node, state, footing.leadership, self.catch_up, self._tell_moved)
        self.calls = BusCalls(
            self.node,
            self.bus,
            self._membership,
            footing.leadership,
            self._announcements,
            self.feed,
            lambda: self._workers["database"].wake(),
        )
        opened.callback(self.calls.close)
        beat = self._watch("database", self._beat, INTERVAL)
        hear = self._watch("announcements", self._announcements.catch_up, INTERVAL)
        self._watch("clock", lambda: clock.set_by(database), 2 * INTERVAL)
        self._watch("log", self.feed.catch_up, INTERVAL)
        self._watch("objects", lambda: any(objects.list(_MARKS)), 2 * INTERVAL)
        opened.callback(self._stop_watching)
        footing.leadership.lead(lambda term: term.worker("announcement-trim", self._announcements.trim, 10))
        self.bus.subscribe(DELETED, lambda key: (layout.copies / key).unlink(missing_ok=True))
        self.bus.subscribe(_MOVED, lambda _: beat.wake())
        self.bus.subscribe(
            ANNOUNCED, lambda number: hear.wake() if number > self._announcements.heard else None
        )

    def begin(self, expelled: Callable[[], object]) -> None:
        self._expelled = expelled
        self._announcements.start()
        self._membership.takes_leases = True
        self._workers["database"].wake()

    def catch_up(self) -> None:
        # In this order, no reading is known before its device and its metric are.
        self.feed.catch_up()
        self._announcements.catch_up()

    def outages(self) -> dict[str, str]:
        found = {engine: reason for engine, reason in list(self._outages.items()) if engine in _ENGINES}
        if time.monotonic() - self._membership.beaten_at > self._patience:
            found.setdefault("database", "PostgreSQL does not answer")
        if reason := self.bus.outage():
            found["bus"] = reason
        return found

    def hold(self, db: Reader) -> None:
        db.execute(text(f"SELECT pg_advisory_xact_lock_shared({BACKUP_LOCK})"))

    def held_elsewhere(self) -> bool:
        """Also true once this node has been expelled, since it may then delete nothing."""
        return bool(self._database.run(_HELD, {"node": self.node})[0][0])

    def stop(self) -> None:
        self._membership.takes_leases = False
        self._workers["database"].wake()
        self._steward.stop()

    def _watch(self, engine: str, step: Callable[[], object], interval: float) -> Worker:
        def probe() -> None:
            try:
                step()
            except Unavailable as error:
                if engine not in self._outages:
                    logger.error("%s: %s", engine, error.message)
                self._outages[engine] = error.message
            else:
                if self._outages.pop(engine, None):
                    logger.info("%s: in reach again", engine)

        self._workers[engine] = Worker(f"cluster-{engine}", probe, interval)
        return self._workers[engine]

    def _stop_watching(self) -> None:
        for worker in self._workers.values():
            worker.stop()
        for worker in self._workers.values():
            worker.close()

    def _beat(self) -> None:
        before = self._membership.view
        view = self._membership.beat(self._announcements.delivered, self._tell_moved)
        if self.node not in view.members:
            if expelled := self._expelled:
                self._expelled = None
                expelled()
            raise Unavailable("this node was silent for too long, and has been expelled from its cluster")
        if (self.node in before.takers) != (self.node in view.takers) or not before.members:
            self.bus.tell_others(_MOVED)
        self._steward.follow(view.holders, view.takers)

    def _tell_moved(self) -> None:
        self.bus.publish(_MOVED)

    def _leave(self) -> None:
        with suppress(Unavailable):  # the others will notice the silence
            self._membership.leave()


def _check_shared(objects: ObjectStore, running: list[int], node: int) -> None:
    """A folder of the same name on each machine would work until one of them was lost."""
    marks = {int(found.key.rpartition("/")[2]) for found in objects.list(_MARKS)}
    if max(marks, default=0) < max(running, default=0):
        raise Conflict("--objects is not the store that the running nodes use; all nodes need the same")
    objects.put(f"{_MARKS}/{node}", [])
    for mark in marks - {node}:
        objects.delete(f"{_MARKS}/{mark}")
