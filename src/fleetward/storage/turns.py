"""How the state's writer begins and ends a commit in SQLite. `postgres_turns` has PostgreSQL's way."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from sqlalchemy import Connection, Engine

from fleetward.storage.sql import Transaction

#: PostgreSQL's advisory lock under which writers take turns, as they do in SQLite.
WRITER_LOCK = 0x466C6565


class Turns:
    def __init__(self) -> None:
        #: The node that writes, once it has joined.
        self.node: int | None = None
        #: Why no work is taken for now.
        self.refusal: str | None = None
        self.closing = threading.Event()
        self._kept: Connection | None = None

    def reaching(self) -> AbstractContextManager[None]:
        return nullcontext()

    @contextmanager
    def connected(self, engine: Engine) -> Iterator[Connection]:
        """Always the same connection, since SQLite empties the page cache of all but the one that wrote."""
        self._kept = self._kept or engine.connect()
        try:
            yield self._kept
        except Exception:
            self.close()  # which rolls back whatever is left
            raise

    def begin(self, connection: Connection) -> None: ...

    def mark(self, driver: Any, replacing: bool) -> None:
        """Sets the savepoint `job`."""
        if replacing:
            driver.execute("RELEASE job")
        driver.execute("SAVEPOINT job")

    def commit(self, connection: Connection, done: Sequence[Transaction]) -> None:
        connection.commit()

    def close(self) -> None:
        if self._kept:
            self._kept.invalidate()
            self._kept.close()
            self._kept = None
