"""Writes the broker's lasting state behind it. Memory is the truth; the tables are read at the start."""

import asyncio
import logging
from collections.abc import Callable
from itertools import islice
from typing import Any

from sqlalchemy import Table, bindparam, delete, insert

from fleetward.errors import Unavailable
from fleetward.storage import Storage, Transaction

log = logging.getLogger(__name__)

_SLICE = 2_000
_RETRY_SECONDS = 1

Row = Callable[[], dict[str, Any]]
Changes = dict[tuple[Table, str], Row | None]


class Journal:
    """Only the last change to a key is written. A row is a function, so that it is built only if it is."""

    def __init__(self, storage: Storage) -> None:
        self.changes = 0  # counts up, so that a caller can tell whether it has anything to wait for
        self._state = storage.state
        self._pending: Changes = {}
        self._waiters: list[asyncio.Future[None]] = []
        self._writer: asyncio.Task[None] | None = None

    def put(self, table: Table, key: str, row: Row | None) -> None:
        """None deletes."""
        self._pending[table, key] = row
        self.changes += 1
        self._writer = self._writer or asyncio.create_task(self._write_all())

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

    async def _write_all(self) -> None:
        while self._pending or self._waiters:
            changes, waiters = self._pending, self._waiters
            self._pending, self._waiters = {}, []
            failure = None
            try:
                items = iter(changes.items())
                while part := dict(islice(items, _SLICE)):
                    await self._write(part)
            except Exception as error:  # whatever it is, no acknowledgement may follow
                log.error("MQTT sessions and retained messages could not be saved: %s", error)
                failure = Unavailable("the server cannot write to its database")
                self._pending = changes | self._pending
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_exception(failure) if failure else waiter.set_result(None)
            if failure:
                await asyncio.sleep(_RETRY_SECONDS)
        self._writer = None

    async def _write(self, changes: Changes) -> None:
        keys: dict[Table, list[dict[str, str]]] = {}
        rows: dict[Table, list[dict[str, Any]]] = {}
        for (table, key), row in changes.items():
            keys.setdefault(table, []).append({"gone": key})
            if row:
                rows.setdefault(table, []).append({"key": key, **row()})

        def write(tx: Transaction) -> None:
            for table, gone in keys.items():
                tx.execute(delete(table).where(table.c.key == bindparam("gone")), gone)
            for table, new in rows.items():
                tx.execute(insert(table), new)

        await self._state.write(write)
