"""The state database: many readers, and one writer that commits many callers' work with one sync."""

import asyncio
import logging
import queue
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import OperationalError

from fleetward.errors import Unavailable
from fleetward.storage.sql import Reader, Transaction
from fleetward.storage.turns import Turns
from fleetward.times import Clock

Result = TypeVar("Result")
logger = logging.getLogger(__name__)

#: Seconds for which a commit takes on more work. Those who came first wait this long for the others.
GATHER_TIME = 0.02


@dataclass(slots=True)
class _Job:
    work: Callable[[Transaction], Any]
    future: Future[Any]
    prelude: Callable[[Transaction], None] | None
    tx: Transaction | None = None
    result: Any = None
    error: BaseException | None = None


#: A job, something to do between commits, or the end.
_Queued = _Job | Callable[[], object] | None


class State:
    def __init__(self, engine: Engine, clock: Clock) -> None:
        self.engine = engine
        #: Runs first in each transaction that this context asks for: a lease's check, or a request's audit.
        self.prelude: ContextVar[Callable[[Transaction], None] | None] = ContextVar("prelude", default=None)
        self._clock = clock
        self._snapshots, self.turns = engine, Turns()
        if engine.dialect.name == "postgresql":
            from fleetward.storage.postgres_turns import PostgresTurns

            self.turns = PostgresTurns()
            self._snapshots = engine.execution_options(isolation_level="REPEATABLE READ")
        self._jobs: queue.SimpleQueue[_Queued] = queue.SimpleQueue()
        self._connection: Connection | None = None
        self._closed = False
        self._closing = threading.Lock()
        self._writer = threading.Thread(target=self._write_all, name="state-writer", daemon=True)
        self._writer.start()

    @contextmanager
    def read(self) -> Iterator[Reader]:
        with (
            self.turns.reaching(),
            self._snapshots.connect() as connection,
            connection.begin(),
            closing(Reader(connection)) as reader,
        ):
            yield reader

    def submit(self, work: Callable[[Transaction], Result]) -> Future[Result]:
        """Runs `work` on the writer's thread. The future is done once its changes are on disk."""
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()  # queued work cannot be taken back
        with self._closing:
            if refusal := "the server is shutting down" if self._closed else self.turns.refusal:
                future.set_exception(Unavailable(refusal))
            else:
                self._jobs.put(_Job(work, future, self.prelude.get()))
        return future

    def run(self, work: Callable[[Transaction], Result]) -> Result:
        if self.is_writer():
            raise RuntimeError("the writer cannot wait for itself; use the open transaction, or submit()")
        return self.submit(work).result()

    async def write(self, work: Callable[[Transaction], Result]) -> Result:
        return await asyncio.wrap_future(self.submit(work))

    def is_writer(self) -> bool:
        return threading.current_thread() is self._writer

    def between_commits(self, callback: Callable[[], object]) -> None:
        """Runs `callback` on the writer's thread, outside any transaction."""
        self._jobs.put(callback)

    def close(self) -> None:
        self.turns.closing.set()
        with self._closing:
            self._closed = True
            self._jobs.put(None)
        self._writer.join()
        self.engine.dispose()

    def _write_all(self) -> None:
        while (first := self._jobs.get()) is not None:
            afterwards: list[Callable[[], object]] = []
            if isinstance(first, _Job):
                self._commit([first], afterwards)
            else:
                afterwards.append(first)
            call_each(afterwards)
        self._disconnect()

    def _begin(self) -> Connection:
        """The writer keeps its connection: SQLite empties the page cache of all but the one that wrote."""
        kept = self._connection
        self._connection = connection = kept or self.engine.connect()
        try:
            connection.begin()
            self.turns.begin(connection)
        except Exception:
            if not kept:
                raise
            self._disconnect()  # it may have died while idle
            return self._begin()
        return connection

    def _disconnect(self) -> None:
        """Rolls back whatever is left."""
        if connection := self._connection:
            self._connection = None
            connection.invalidate()
            connection.close()

    def _commit(self, jobs: list[_Job], afterwards: list[Callable[[], object]]) -> None:
        try:
            connection = self._begin()
            deadline = time.monotonic() + GATHER_TIME
            # The first needs no savepoint, since nothing else is lost if all is rolled back.
            if self._attempt(connection, jobs[0]):
                while time.monotonic() < deadline and self._take(jobs, afterwards):
                    self._attempt_apart(connection, jobs[-1], len(jobs))
                self.turns.commit(connection, [job.tx for job in jobs if job.tx and job.error is None])
            else:
                connection.rollback()
        except Exception as error:
            self._disconnect()
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            logger.error("a commit failed: %s", cause)
            # With the database out of reach, each job that waits would wait as long again.
            while jobs[0].tx is None and self._take(jobs, afterwards):
                pass
            for job in reversed(jobs):
                _undo(job, Unavailable(f"cannot write to the database: {cause}"))
        for job in jobs:
            if job.error is None and job.tx:
                call_each(job.tx.committed)
        for job in jobs:
            if job.error is None:
                job.future.set_result(job.result)
            else:
                job.future.set_exception(job.error)

    def _take(self, jobs: list[_Job], afterwards: list[Callable[[], object]]) -> bool:
        """Adds the next job that is waiting, if there is one."""
        while not self._jobs.empty():
            if (queued := self._jobs.get()) is None:
                self._jobs.put(None)
                break
            if isinstance(queued, _Job):
                jobs.append(queued)
                return True
            afterwards.append(queued)
        return False

    def _attempt_apart(self, connection: Connection, job: _Job, number: int) -> None:
        driver: Any = connection.connection.driver_connection
        self.turns.mark(driver, replacing=number > 2)
        if not self._attempt(connection, job):
            driver.execute("ROLLBACK TO job")

    def _attempt(self, connection: Connection, job: _Job) -> bool:
        job.tx = tx = Transaction(connection, self._clock())
        try:
            if job.prelude:
                job.prelude(tx)
            job.result = job.work(tx)
        except Exception as error:
            of_disk = isinstance(error, OperationalError | sqlite3.OperationalError) and "disk" in str(error)
            if of_disk or connection.invalidated:
                raise  # the whole commit may be gone
            tx.close()  # the error's traceback would keep its cursors open
            _undo(job, error)
        return job.error is None


def _undo(job: _Job, error: BaseException) -> None:
    if job.error is None and job.tx:
        call_each(job.tx.rolled_back[::-1])
    job.error = error


def call_each(callbacks: list[Callable[[], object]]) -> None:
    for callback in callbacks:
        try:
            callback()
        except Exception:
            logger.exception("a listener failed; the transaction's outcome stands")
