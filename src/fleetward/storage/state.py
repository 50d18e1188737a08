"""The state database: many readers, and one writer that commits many callers' work with one sync."""

import asyncio
import logging
import queue
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import OperationalError

from fleetward.errors import Unavailable
from fleetward.storage.sql import Reader, Transaction
from fleetward.times import Clock

Result = TypeVar("Result")
logger = logging.getLogger(__name__)

#: Seconds for which a commit takes on more work. Those who came first wait this long for the others.
GATHER_TIME = 0.02
#: PostgreSQL's advisory lock under which writers take turns, as they do in SQLite.
WRITER_LOCK = 0x466C6565


@dataclass(slots=True)
class _Job:
    work: Callable[[Transaction], Any]
    future: Future[Any]
    check: Callable[[Transaction], None] | None
    tx: Transaction | None = None
    result: Any = None
    error: BaseException | None = None


class State:
    def __init__(self, engine: Engine, clock: Clock) -> None:
        self.engine = engine
        #: A check that runs first in each transaction that this thread asks for. Workers set their lease's.
        self.fence: ContextVar[Callable[[Transaction], None] | None] = ContextVar("fence", default=None)
        self._clock = clock
        self._snapshots = engine
        if engine.dialect.name == "postgresql":
            self._snapshots = engine.execution_options(isolation_level="REPEATABLE READ")
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._closed = False
        self._closing = threading.Lock()
        self._writer = threading.Thread(target=self._write_all, name="state-writer", daemon=True)
        self._writer.start()

    @contextmanager
    def read(self) -> Iterator[Reader]:
        with self._snapshots.connect() as connection, connection.begin():
            yield Reader(connection)

    def submit(self, work: Callable[[Transaction], Result]) -> Future[Result]:
        """Runs `work` on the writer's thread. The future is done once its changes are on disk."""
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()  # queued work cannot be taken back
        with self._closing:
            if self._closed:
                future.set_exception(Unavailable("the server is shutting down"))
            else:
                self._jobs.put(_Job(work, future, self.fence.get()))
        return future

    def run(self, work: Callable[[Transaction], Result]) -> Result:
        if threading.current_thread() is self._writer:
            raise RuntimeError("the writer cannot wait for itself; use the open transaction, or submit()")
        return self.submit(work).result()

    async def write(self, work: Callable[[Transaction], Result]) -> Result:
        return await asyncio.wrap_future(self.submit(work))

    def close(self) -> None:
        with self._closing:
            self._closed = True
            self._jobs.put(None)
        self._writer.join()
        self.engine.dispose()

    def _write_all(self) -> None:
        while (first := self._jobs.get()) is not None:
            jobs = [first]
            try:
                with self.engine.begin() as connection:
                    self._gather(connection, jobs)
            except Exception as error:
                logger.error("a commit failed: %s", error)
                for job in reversed(jobs):
                    _undo(job, Unavailable(f"cannot write to the database: {getattr(error, 'orig', error)}"))
            for job in jobs:
                if job.error is None and job.tx:
                    _call_each(job.tx.committed)
            for job in jobs:
                if job.error is None:
                    job.future.set_result(job.result)
                else:
                    job.future.set_exception(job.error)

    def _gather(self, connection: Connection, jobs: list[_Job]) -> None:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({WRITER_LOCK})")
        deadline = time.monotonic() + GATHER_TIME
        while True:
            self._attempt(connection, jobs[-1])
            if time.monotonic() > deadline or self._jobs.empty():
                return
            if (job := self._jobs.get()) is None:
                self._jobs.put(None)
                return
            jobs.append(job)

    def _attempt(self, connection: Connection, job: _Job) -> None:
        job.tx = tx = Transaction(connection, self._clock())
        tx.driver.execute("SAVEPOINT job")
        try:
            if job.check:
                job.check(tx)
            job.result = job.work(tx)
        except Exception as error:
            if isinstance(error, OperationalError | sqlite3.OperationalError) and "disk" in str(error):
                raise  # SQLite may have rolled back the whole commit
            tx.driver.execute("ROLLBACK TO job")
            _undo(job, error)
        tx.driver.execute("RELEASE job")


def _undo(job: _Job, error: BaseException) -> None:
    if job.error is None and job.tx:
        _call_each(job.tx.rolled_back[::-1])
    job.error = error


def _call_each(callbacks: list[Callable[[], object]]) -> None:
    for callback in callbacks:
        try:
            callback()
        except Exception:
            logger.exception("a listener failed; the transaction's outcome stands")
