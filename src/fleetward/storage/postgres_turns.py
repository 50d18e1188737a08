"""How the state's writers take turns in PostgreSQL, and learn the fate of a commit whose answer was lost."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from psycopg.pq import TransactionStatus
from sqlalchemy import Connection

from fleetward.errors import Unavailable
from fleetward.storage.postgres import reaching
from fleetward.storage.sql import Transaction
from fleetward.storage.turns import WRITER_LOCK, Turns

logger = logging.getLogger(__name__)

_LOCK = f"SELECT pg_advisory_xact_lock({WRITER_LOCK})"
#: Seconds between tries to learn whether a commit happened.
_RETRY_DELAY = 0.5


class PostgresTurns(Turns):
    """Each commit counts up its node's row. So a node whose row is gone can write nothing."""

    def __init__(self) -> None:
        super().__init__()
        self._commits = 0

    def reaching(self) -> AbstractContextManager[None]:
        return reaching()

    def begin(self, connection: Connection) -> None:
        self._begin(connection)

    def mark(self, driver: Any, replacing: bool) -> None:
        driver.execute("RELEASE job; SAVEPOINT job" if replacing else "SAVEPOINT job", prepare=False)

    def commit(self, connection: Connection, done: Sequence[Transaction]) -> None:
        # PostgreSQL would answer the commit with a silent rollback.
        if done[-1].driver.pgconn.transaction_status == TransactionStatus.INERROR:
            raise Unavailable("a statement failed, and its transaction went on")
        try:
            with reaching():
                connection.commit()
        except Unavailable as error:
            if self.node is None or not self._happened(connection, error):
                raise

    def _begin(self, connection: Connection, then: str = "") -> Any:
        """Gives a cursor over the rows of the statement `then`, which runs in the same round trip."""
        driver: Any = connection.connection.driver_connection
        if self.node is None:
            return driver.execute(_LOCK)
        count = f"UPDATE nodes SET commits = commits + 1 WHERE id = {self.node} RETURNING commits"
        cursor = driver.execute(f"{_LOCK}; {count}; {then}", prepare=False)
        cursor.nextset()
        if not (counted := cursor.fetchone()):
            raise Unavailable("another server has taken this one's place")
        self._commits = counted[0]
        cursor.nextset()
        return cursor

    def _happened(self, connection: Connection, error: Unavailable) -> bool:
        """Caches follow commits, so nothing more is written until the answer is known."""
        self.refusal, attempted = error.message, self._commits
        logger.warning("a commit was cut short: %s", error.message)
        # It writes, so that a standby has the earlier commit by the time that this one returns.
        ask = f"UPDATE nodes SET commits = commits WHERE id = {self.node} RETURNING commits"
        try:
            while not self.closing.is_set():
                try:
                    with reaching(), connection.engine.begin() as again:
                        again.exec_driver_sql(_LOCK)
                        found = again.exec_driver_sql(ask).scalar()
                except Unavailable:
                    self.closing.wait(_RETRY_DELAY)
                else:
                    return found == attempted
            return False
        finally:
            self.refusal = None
