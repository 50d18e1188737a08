"""Opens one data folder, and hands its parts to the services."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import Engine, make_url, select

from fleetward import times
from fleetward.errors import Conflict, Invalid
from fleetward.storage import migrations
from fleetward.storage.bus import Bus, LocalBus
from fleetward.storage.engines import open_engine
from fleetward.storage.feed import Feed
from fleetward.storage.file_log import FileLog
from fleetward.storage.holds import Holds
from fleetward.storage.leases import Leases, SoleLeases
from fleetward.storage.log import Log, SqlLog
from fleetward.storage.objects import FolderStore, ObjectStore
from fleetward.storage.schema import counters
from fleetward.storage.secrets import Secrets
from fleetward.storage.sql import Reader, Transaction
from fleetward.storage.state import State
from fleetward.storage.worker import Worker

STATE_FILE, LOG_FILE, OBJECTS_FOLDER = "state.db", "log.db", "objects"
#: There for as long as a restore has not finished.
RESTORING_FILE = "restoring"


class Service:
    """A part of the server. Parts start in the order in which they were built, and close in reverse."""

    def start(self) -> None:
        """Begins background work."""

    def close(self) -> None:
        """Puts away what must last. All workers have stopped by now."""


class Storage:
    def __init__(
        self,
        folder: Path,
        database: str | None = None,
        secret_key: str | None = None,
        clock: times.Clock = times.now,
    ) -> None:
        self.folder = folder
        self.clock = clock
        #: For each worker whose last step failed, the monotonic time of its first failure in a row.
        self.failing_since: dict[str, float] = {}
        self._workers: list[Worker] = []
        with ExitStack() as opened:
            opened.callback(lock(folder).release)
            if (folder / RESTORING_FILE).exists():
                raise Conflict(f"a restore into {folder} did not finish; run `fleetward restore` again")
            self.secrets = Secrets(folder, secret_key)
            engine = open_state(folder, database)
            migrations.upgrade(engine, folder)
            self.state = State(engine, clock)
            opened.callback(self.state.close)
            self.feed = Feed(open_log(folder, database), self.state, clock)
            opened.callback(self.feed.close)
            files = FolderStore(folder / OBJECTS_FOLDER)
            files.discard_unfinished()
            self._holds = Holds(files, self.feed)
            self.objects: ObjectStore = self._holds
            self.bus: Bus = LocalBus()
            self.leases: Leases = SoleLeases(self.state)
            self._opened = opened.pop_all()

    def worker(self, name: str, step: Callable[[], object], interval: float) -> Worker:
        """Starts a `Worker` at once. `interval` is in seconds."""

        def watched() -> object:
            try:
                again = step()
            except Exception:
                self.failing_since.setdefault(name, time.monotonic())
                raise
            self.failing_since.pop(name, None)
            return again

        self._workers.append(Worker(self.state, self.leases.acquire(name), watched, interval))
        return self._workers[-1]

    def trim_log(self) -> None:
        self._holds.trim_log()

    @contextmanager
    def frozen(self) -> Iterator[tuple[Reader, list[int]]]:
        """The state and the log's heads at one moment. All that they refer to stays until the block ends."""
        with self._holds.hold(), ExitStack() as reading:

            def look(_: Transaction) -> tuple[Reader, list[int]]:
                # Nothing commits while the writer is here. So the log names no device that the snapshot
                # lacks, and no consumer in the snapshot is past the heads.
                db = reading.enter_context(self.state.read())
                db.execute(select(counters)).all()  # a snapshot begins with its first read
                return db, self.feed.heads()

            yield self.state.run(look)

    def stop_workers(self) -> None:
        while self._workers:
            self._workers.pop().close()

    def close(self) -> None:
        self.stop_workers()
        self._opened.close()


def open_state(folder: Path, database: str | None) -> Engine:
    return open_engine(database or f"sqlite:///{folder / STATE_FILE}")


def open_log(folder: Path, database: str | None) -> Log:
    if database and make_url(database).get_backend_name() == "postgresql":
        return SqlLog(open_engine(database))
    return FileLog(folder / LOG_FILE)


def lock(folder: Path) -> FileLock:
    held = FileLock(folder / "lock", thread_local=False)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        held.acquire(blocking=False)
    except Timeout:
        raise Conflict(f"another server is using {folder}; stop it, or pass another --data") from None
    except OSError as error:
        raise Invalid(f"cannot use {folder} as the data folder: {error.strerror}") from None
    return held
