"""Whether the server can do its work, and a heartbeat that stops when it cannot."""

import logging
import shutil
import time
from contextlib import suppress
from enum import StrEnum

import httpx

from fleetward.errors import Unavailable
from fleetward.settings import Settings
from fleetward.storage import PARTITIONS, Service, Storage
from fleetward.storage.leases import lease_name

logger = logging.getLogger(__name__)

#: Seconds between trial writes.
PROBE_INTERVAL = 5.0
#: Seconds for which writes or background work may fail before that is trouble.
PATIENCE = 30.0
#: Room for a full backlog in the log, and for merging the largest segments.
LOW_DISK_BYTES = 1_000_000_000
HEARTBEAT_TIMEOUT = 10


class Trouble(StrEnum):
    STATE = "state_not_writable"
    LOG = "readings_not_accepted"
    WORK = "background_work_failing"
    DISK = "disk_nearly_full"
    DAMAGE = "log_damaged"
    # The engines of a cluster, by their names in `Storage.outages`.
    NO_DATABASE = "database_unreachable"
    NO_LOG = "log_unreachable"
    NO_BUS = "bus_unreachable"
    NO_OBJECTS = "objects_unreachable"


#: With these the server cannot acknowledge what it is sent.
FATAL = frozenset(Trouble) - {Trouble.WORK, Trouble.DISK, Trouble.DAMAGE}


class Health(Service):
    def __init__(self, storage: Storage, settings: Settings) -> None:
        self._storage = storage
        self._settings = settings
        self._committed_at = time.monotonic()
        self._appended_at: float | None = None  # None until the listeners are up, and ticks begin
        self._free_bytes = LOW_DISK_BYTES
        self._reported: list[Trouble] = []
        self._troubles_of = storage.remote("troubles", self.troubles)

    def start(self) -> None:
        self._committed_at = time.monotonic()
        self._storage.feed.listen(self._note_append)
        self._storage.local_worker("health", self._probe, PROBE_INTERVAL)

    def begin_heartbeat(self) -> None:
        """Call it once the listeners are up."""
        self._note_append()
        if self._settings.heartbeat_url:
            self._storage.local_worker("heartbeat", self.beat, self._settings.heartbeat_interval)

    def troubles(self) -> list[Trouble]:
        """Never blocks, so it answers even while the disk does not."""
        long_ago = time.monotonic() - PATIENCE
        found = {
            Trouble.STATE: self._committed_at < long_ago,
            Trouble.LOG: self._appended_at is not None and self._appended_at < long_ago,
            Trouble.WORK: any(since < long_ago for since in list(self._storage.failing_since.values())),
            Trouble.DISK: self._free_bytes < LOW_DISK_BYTES,
            Trouble.DAMAGE: bool(self._storage.feed.damaged),
        }
        down = [Trouble(f"{engine}_unreachable") for engine in sorted(self._storage.outages())]
        return down + [trouble for trouble, present in found.items() if present]

    def leases(self) -> list[str]:
        """Those whose work this node is doing."""
        return [lease_name(each) for each in (None, *range(PARTITIONS)) if self._storage.leads(each)]

    def _note_append(self) -> None:
        self._appended_at = time.monotonic()

    def _probe(self) -> None:
        self._free_bytes = shutil.disk_usage(self._storage.folder).free
        with suppress(Unavailable):  # the writer logs the cause
            self._storage.state.run(lambda tx: tx.next_id("health_probes"))
            self._committed_at = time.monotonic()
        if (troubles := self.troubles()) != self._reported:
            self._reported = troubles
            logger.warning("health: %s", ", ".join(troubles) or "ok again")

    def beat(self) -> None:
        """Nodes may share one URL, so each stays silent while any other has trouble."""
        url = self._settings.heartbeat_url
        if not url or self.troubles() or any(self._troubles_of.everywhere()):
            return
        # The URL is a secret, and httpx's messages repeat it.
        try:
            with httpx.stream("GET", url.get_secret_value(), timeout=HEARTBEAT_TIMEOUT) as response:
                if not response.is_success:
                    logger.warning("the heartbeat URL answered %d", response.status_code)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            logger.warning("cannot reach the heartbeat URL: %s", type(error).__name__)
