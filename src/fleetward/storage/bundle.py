"""Opens a server's storage, and hands its parts to the services."""

import secrets
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import inspect, select

from fleetward import times
from fleetward.errors import Conflict, Invalid
from fleetward.storage import migrations
from fleetward.storage.calls import Arguments, Remote, Result
from fleetward.storage.channels import Channels
from fleetward.storage.cluster.clock import SharedClock
from fleetward.storage.company import Alone, Company, Footing
from fleetward.storage.engines import needing_cluster_extra
from fleetward.storage.fanout import Fanout
from fleetward.storage.holds import Holds
from fleetward.storage.layout import Layout
from fleetward.storage.nodes import Nodes
from fleetward.storage.objects import FolderStore, ObjectStore
from fleetward.storage.schema import counters
from fleetward.storage.secrets import Secrets
from fleetward.storage.sql import Reader, Transaction
from fleetward.storage.state import State
from fleetward.storage.terms import CoordinatorWorker, Leadership
from fleetward.storage.worker import Step, Worker

#: A file in the folder, and a table in the state, for as long as a restore has not finished.
RESTORING_FILE = RESTORING_TABLE = "restoring"
#: Seconds after which a half-written object in a shared folder is taken to be abandoned.
ABANDONED = 86_400


class Service:
    """A part of the server. Parts start in the order in which they were built, and close in reverse."""

    def start(self) -> None:
        """Begins background work."""

    def close(self) -> None:
        """Puts away what must last. All workers have stopped by now."""


class Storage:
    def __init__(
        self, where: Path | Layout, secret_key: str | None = None, clock: times.Clock = times.now
    ) -> None:
        self.layout = layout = where if isinstance(where, Layout) else Layout(where)
        self.folder, self.objects_url = layout.folder, layout.objects_url
        self.clock: times.Clock = SharedClock(clock) if layout.bus else clock
        #: Whether other nodes may be using the same state.
        self.shared = layout.bus is not None
        #: For each worker whose last step failed, the monotonic time of its first failure in a row.
        self.failing_since: dict[str, float] = {}
        #: Done once the other nodes have given this one up. It can then write nothing, and must start anew.
        self.expelled = Future[None]()
        self.nodes = Nodes()
        self._workers: list[Worker] = []
        if self.shared and not secret_key:
            raise Invalid("the nodes of a cluster share FLEETWARD_SECRET_KEY; set it to one long random text")
        with ExitStack() as opened:
            self._company = company = self._open(secret_key, opened)
            self._opened = opened.pop_all()
        self.node, self.bus, self.feed = company.node, company.bus, company.feed
        self._holds = Holds(self._store, company)
        self.objects: ObjectStore = self._holds
        self.channel = self._channels.open
        self.lead, self.leads = self._leadership.lead, self._leadership.leads

    def _open(self, secret_key: str | None, opened: ExitStack) -> Company:
        layout, session = self.layout, f"fleetward-{secrets.token_hex(8)}"
        opened.callback(lock(self.folder).release)
        if (self.folder / RESTORING_FILE).exists():
            raise Conflict(f"a restore into {self.folder} did not finish; run `fleetward restore` again")
        self.secrets = Secrets(self.folder, secret_key)
        self.fanout = Fanout(layout.dask)
        opened.callback(self.fanout.close)
        # After a restore, a key may come back with other bytes.
        shutil.rmtree(layout.copies, ignore_errors=True)
        self._store = layout.open_objects()
        if isinstance(self._store, FolderStore):
            self._store.discard_unfinished(ABANDONED if layout.objects else 0)
        else:
            any(self._store.list("probe"))
        engine = layout.open_state(session)
        opened.callback(engine.dispose)
        if inspect(engine).has_table(RESTORING_TABLE):
            raise Conflict("a restore or migration into this database did not finish; run it again")
        migrations.upgrade(engine, self.folder)
        self.state = State(engine, self.clock)
        opened.callback(self.state.close)
        log = layout.open_log(session)
        opened.callback(log.close)
        self._channels, self._leadership = Channels(), Leadership(self.state, self.failing_since)
        footing = Footing(
            session, self.clock, self.state, log, self.nodes, self._channels, self._leadership, opened
        )
        if not self.shared:
            return Alone(footing)
        with needing_cluster_extra("--bus"):
            from fleetward.storage.cluster.member import Member
        return Member(footing, layout, self.secrets, self._store)

    def begin(self) -> None:
        """Call it once the services are built. Announcements are then delivered, and leases taken."""
        self._company.begin(lambda: self.expelled.set_result(None))

    def catch_up(self) -> None:
        """Blocks until this node knows of all that any node had committed or appended before the call."""
        self._company.catch_up()

    def outages(self) -> dict[str, str]:
        """Each engine of a cluster that is out of reach, with the reason. Never blocks."""
        return self._company.outages()

    def remote(self, name: str, handler: Callable[[*Arguments], Result]) -> Remote[*Arguments, Result]:
        return Remote(self._company.calls, name, handler)

    def worker(self, name: str, step: Step, interval: float) -> CoordinatorWorker:
        """Repeats `step` on one node, the coordinator. `interval` is in seconds."""
        return CoordinatorWorker(self._leadership, self.bus, name, step, interval)

    def local_worker(self, name: str, step: Step, interval: float) -> Worker:
        """Repeats `step` on this node, whatever it leads."""
        self._workers.append(worker := Worker(name, step, interval, self.failing_since))
        return worker

    def trim_log(self) -> None:
        self._holds.delete_doomed()
        if self.leads():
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
                self._company.hold(db)
                return db, self.feed.log.heads()

            yield self.state.run(look)

    def stop_workers(self) -> None:
        while self._workers:
            self._workers.pop().close()
        self._company.stop()

    def close(self) -> None:
        self.stop_workers()
        self._opened.close()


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
