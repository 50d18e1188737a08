"""How the state's writer begins and ends a commit in SQLite. `postgres_turns` has PostgreSQL's way."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from sqlalchemy import Connection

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

    def reaching(self) -> AbstractContextManager[None]:
        return nullcontext()

    def begin(self, connection: Connection) -> None: ...

    def mark(self, driver: Any, replacing: bool) -> None:
        """Sets the savepoint `job`."""
        if replacing:
            driver.execute("RELEASE job")
        driver.execute("SAVEPOINT job")

    def commit(self, connection: Connection, done: Sequence[Transaction]) -> None:
        connection.commit()
