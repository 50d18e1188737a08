"""Opens one data folder, and hands its parts to the services."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock, Timeout

from fleetward import times
from fleetward.errors import Conflict, Invalid
from fleetward.storage import migrations
from fleetward.storage.bus import Bus, LocalBus
from fleetward.storage.engines import open_engine
from fleetward.storage.feed import Feed
from fleetward.storage.file_log import FileLog
from fleetward.storage.leases import Leases, SoleLeases
from fleetward.storage.log import SqlLog
from fleetward.storage.objects import FolderStore, ObjectStore
from fleetward.storage.secrets import Secrets
from fleetward.storage.state import State
from fleetward.storage.worker import Worker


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
        self._workers: list[Worker] = []
        with ExitStack() as opened:
            opened.callback(_lock(folder).release)
            self.secrets = Secrets(folder, secret_key)
            engine = open_engine(database or f"sqlite:///{folder / 'state.db'}")
            migrations.upgrade(engine, folder)
            self.state = State(engine, clock)
            opened.callback(self.state.close)
            shared = database if engine.dialect.name == "postgresql" else None
            log = SqlLog(open_engine(shared)) if shared else FileLog(folder / "log.db")
            self.feed = Feed(log, self.state, clock)
            opened.callback(self.feed.close)
            self.objects: ObjectStore = FolderStore(folder / "objects")
            self.bus: Bus = LocalBus()
            self.leases: Leases = SoleLeases(self.state)
            self._opened = opened.pop_all()

    def worker(self, name: str, step: Callable[[], object], interval: float) -> Worker:
        """Starts a `Worker` at once. `interval` is in seconds."""
        self._workers.append(Worker(self.state, self.leases.acquire(name), step, interval))
        return self._workers[-1]

    def stop_workers(self) -> None:
        while self._workers:
            self._workers.pop().close()

    def close(self) -> None:
        self.stop_workers()
        self._opened.close()


def _lock(folder: Path) -> FileLock:
    lock = FileLock(folder / "lock", thread_local=False)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise Conflict(f"another server is using {folder}; stop it, or pass another --data") from None
    except OSError as error:
        raise Invalid(f"cannot use {folder} as the data folder: {error.strerror}") from None
    return lock
