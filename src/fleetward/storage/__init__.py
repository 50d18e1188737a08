"""All that lasts: SQL state, the log of readings, objects; and the bus and leases that coordinate work."""

from fleetward.storage.bundle import Service, Storage
from fleetward.storage.bus import Bus
from fleetward.storage.feed import PARTITIONS, Consumer, Entry, Feed, Origin
from fleetward.storage.leases import Lease, Leases
from fleetward.storage.objects import ObjectStore
from fleetward.storage.schema import Name, metadata
from fleetward.storage.sql import Prepared, Reader, Transaction
from fleetward.storage.state import State
from fleetward.storage.worker import Worker

__all__ = [
    "PARTITIONS",
    "Bus",
    "Consumer",
    "Entry",
    "Feed",
    "Lease",
    "Leases",
    "Name",
    "ObjectStore",
    "Origin",
    "Prepared",
    "Reader",
    "Service",
    "State",
    "Storage",
    "Transaction",
    "Worker",
    "metadata",
]
