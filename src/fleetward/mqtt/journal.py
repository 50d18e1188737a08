"""Writes the broker's lasting state behind it. Memory is the truth; the tables are read at the start."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from sqlalchemy import Table, delete

from fleetward.errors import Unavailable
from fleetward.mqtt import tables
from fleetward.mqtt.packets import Message
from fleetward.storage import Storage, Transaction

if TYPE_CHECKING:
    from fleetward.mqtt.sessions import Session

log = logging.getLogger(__name__)

#: Changes in one transaction.
SLICE = 2_000
_RETRY_SECONDS = 1

Row = dict[str, Any]
#: By table and key. None deletes.
Rows = dict[Table, dict[str, Row | None]]


class Journal:
    """Only the last change to a key is written. A row is a function, so that it is built only if it is."""

    #: Whether other nodes read it, and so need the sessions that end with their connections too.
    shared = False

    def __init__(self, storage: Storage) -> None:
        self.changes = 0  # counts up, so that a caller can tell whether it has anything to wait for
        self._storage = storage
        self._pending: dict[tuple[Table, str], Callable[[], Row] | None] = {}
        self._waiters: list[asyncio.Future[None]] = []
        self._writer: asyncio.Task[None] | None = None
        self._last_queued = 0

    def put(self, table: Table, key: str, row: Callable[[], Row] | None) -> None:
        """None deletes."""
        self._pending[table, key] = row
        self._note_change()

    def queue(self, session: "Session", message: Message) -> str:
        """Keeps a message that waits for a session, and returns its key."""
        key = self._next_key()
        self.put(tables.queued, key, lambda: tables.message_row(message, session=session.key))
        return key

    def unqueue(self, key: str) -> None:
        self.put(tables.queued, key, None)

    def count_past(self, key: str) -> None:
        """Messages queued from now on sort after this one, whatever the clock does."""
        self._last_queued = max(self._last_queued, int(key.partition(".")[0]))

    async def synced(self) -> None:
        """Returns once every change so far is durable."""
        if self._writer:
            self._waiters.append(waiter := asyncio.get_running_loop().create_future())
            await waiter

    async def close(self) -> None:
        try:
            await self.synced()
        except Unavailable:
            if self._writer:
                self._writer.cancel()

    def _next_key(self) -> str:
        self._last_queued = max(self._last_queued + 1, self._storage.clock())
        return f"{self._last_queued:020}.{self._storage.node}"

    def _note_change(self) -> None:
        self.changes += 1
        self._writer = self._writer or asyncio.create_task(self._write_all())

    async def _write_all(self) -> None:
        written = None
        while written != self.changes or self._waiters:
            written, waiters, self._waiters = self.changes, self._waiters, []
            failure = None
            try:
                await self._write_pending()
            except Exception as error:  # whatever it is, no acknowledgement may follow
                log.error("MQTT sessions and retained messages could not be saved: %s", error)
                written, failure = None, Unavailable("the server cannot write to its database")
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_exception(failure) if failure else waiter.set_result(None)
            # Those who waited go first, so that what they change next joins the next batch.
            await asyncio.sleep(_RETRY_SECONDS if failure else 0)
        self._writer = None

    async def _write_pending(self) -> None:
        changes, self._pending = self._pending, {}
        items = iter(changes.items())
        try:
            while part := list(islice(items, SLICE)):
                rows: Rows = {}
                for (table, key), row in part:
                    rows.setdefault(table, {})[key] = row() if row else None
                await self._storage.state.write(partial(self._store, rows))
        except Exception:
            self._pending = changes | self._pending
            raise

    def _store(self, rows: Rows, tx: Transaction) -> None:
        for table, by_key in rows.items():
            replace_rows(tx, table, by_key)


def replace_rows(tx: Transaction, table: Table, rows: dict[str, Row | None]) -> None:
    if rows:
        tx.execute(delete(table).where(table.c.key.in_(rows)))
    names = table.c.keys()[1:]
    if new := [(key, *(row[name] for name in names)) for key, row in rows.items() if row]:
        tx.insert_rows(table, new)
