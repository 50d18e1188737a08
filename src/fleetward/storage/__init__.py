"""All that lasts: SQL state, the log of readings, objects; and what coordinates the work of nodes."""

from fleetward.storage.bundle import Service, Storage
from fleetward.storage.bus import RECONNECTED, Bus
from fleetward.storage.calls import Remote
from fleetward.storage.channels import Channel
from fleetward.storage.feed import PARTITIONS, Consumer, Entry, Feed, Origin
from fleetward.storage.layout import Layout
from fleetward.storage.leases import Lease
from fleetward.storage.objects import ObjectStore, open_objects
from fleetward.storage.schema import Name, metadata
from fleetward.storage.sql import Prepared, Reader, Transaction
from fleetward.storage.state import State
from fleetward.storage.terms import CoordinatorWorker, Term
from fleetward.storage.worker import Worker

__all__ = [
    "PARTITIONS",
    "RECONNECTED",
    "Bus",
    "Channel",
    "Consumer",
    "CoordinatorWorker",
    "Entry",
    "Feed",
    "Layout",
    "Lease",
    "Name",
    "ObjectStore",
    "Origin",
    "Prepared",
    "Reader",
    "Remote",
    "Service",
    "State",
    "Storage",
    "Term",
    "Transaction",
    "Worker",
    "metadata",
    "open_objects",
]
