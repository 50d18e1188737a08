"""Where a server keeps its state, its log and its objects."""

from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Engine

from fleetward.errors import Invalid
from fleetward.storage.engines import is_postgres, needing_cluster_extra, open_engine
from fleetward.storage.file_log import FileLog
from fleetward.storage.log import Log
from fleetward.storage.objects import ObjectStore, open_objects

STATE_FILE, LOG_FILE, OBJECTS_FOLDER = "state.db", "log.db", "objects"
#: Seconds of silence after which a node loses its leases.
LEASE = 8.0


@dataclass(frozen=True, repr=False)  # the addresses hold passwords
class Layout:
    """What is not given is in `folder`. With a `bus`, the server is one node of a cluster."""

    folder: Path
    database: str | None = None
    logs: tuple[str, ...] = ()
    objects: str | None = None
    bus: str | None = None
    dask: str | None = None
    lease: float = LEASE

    def __post_init__(self) -> None:
        if not all(map(is_postgres, self.logs)):
            raise Invalid("--log takes a URL such as postgresql://user@host/name")
        if self.bus and not self.bus.startswith(("nats://", "tls://")):
            raise Invalid("--bus takes a URL such as nats://host:4222")
        if self.bus and not (is_postgres(self.database) and self.objects):
            raise Invalid("the nodes of a cluster share --database postgresql://… and --objects; give both")

    @property
    def objects_url(self) -> str:
        return self.objects or (self.folder / OBJECTS_FOLDER).absolute().as_uri()

    @property
    def log_urls(self) -> tuple[str, ...]:
        """Empty if the log is a file."""
        return self.logs or ((self.database,) if self.database and is_postgres(self.database) else ())

    @property
    def copies(self) -> Path:
        """Where this machine keeps copies of a bucket's objects."""
        return self.folder / "cache" / OBJECTS_FOLDER

    def open_state(self, session: str = "fleetward") -> Engine:
        return open_engine(self.database or f"sqlite:///{self.folder / STATE_FILE}", session)

    def open_log(self, session: str = "fleetward") -> Log:
        if not self.log_urls:
            return FileLog(self.folder / LOG_FILE)
        with needing_cluster_extra("PostgreSQL"):
            from fleetward.storage.postgres_log import PostgresLog
        return PostgresLog(self.log_urls, session)

    def open_objects(self) -> ObjectStore:
        return open_objects(self.objects_url, self.copies)
