"""Puts the parts of the fleet together, and keeps its caches warm."""

import threading
from collections.abc import Callable
from functools import partial

from pyroaring import AbstractBitMap

from fleetward.fleet.bulk import Bulk
from fleetward.fleet.changes import Announced, Change, DevicesDeleted
from fleetward.fleet.device_types import DeviceTypes
from fleetward.fleet.devices import Devices
from fleetward.fleet.facts import Facts
from fleetward.fleet.groups import Groups
from fleetward.fleet.journal import KEPT_CHANGES, Journal, trim
from fleetward.fleet.lists import Lists
from fleetward.fleet.names import Directory
from fleetward.fleet.presence import Presence
from fleetward.fleet.search import Search
from fleetward.fleet.selections import Selections
from fleetward.fleet.shadows import Shadows
from fleetward.fleet.sources import COMMON, Source
from fleetward.fleet.transfer import Transfer
from fleetward.fleet.views import FleetView, Views
from fleetward.storage import Service, Storage, Transaction, Worker

#: Seconds between catching up in the background, which leaves a query little to do on its way.
UPKEEP_INTERVAL = 2.0


class Fleet(Service):
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._journal = journal = Journal(storage)
        self.names = Directory()
        self.listen(self.names.follow)
        self.types = DeviceTypes(storage, journal)
        self.shadows = Shadows(storage, journal)
        self.devices = Devices(storage, journal, self.types, self.shadows)
        self.presence = Presence(storage, journal, self.devices)
        self.lists = Lists(storage, journal, self.names)
        self._views = views = Views(storage, self.names, self.lists)
        self.facts = Facts(journal, views.fields)
        self.groups = Groups(storage, journal, views)
        self.selections = Selections(storage, views)
        self.search = Search(views)
        self.bulk = Bulk(storage, self.selections, self.devices, self.shadows)
        self.transfer = Transfer(storage, self.names, self.devices, self.shadows, self._catch_up)
        self._upkeep: Worker | None = None
        self._maintaining = threading.Lock()
        self._trimmed_at = 0

    def start(self) -> None:
        with self._storage.state.read() as db:
            self.names.catch_up(db)
            self._views.index.load(db)
        self.presence.start()
        self._upkeep = self._storage.local_worker("fleet-index", self.maintain, UPKEEP_INTERVAL)

    def close(self) -> None:
        if self._upkeep:
            self._upkeep.close()

    def on_change(self, hook: Callable[[Transaction, Change], None]) -> None:
        """The hook runs inside the transaction, once the change is written, so only on the writing node."""
        self._journal.hooks.append(hook)

    def on_delete(self, hook: Callable[[Transaction, AbstractBitMap, list[str]], None]) -> None:
        """The hook gets the ids and names of devices, inside the transaction that deletes them."""

        def select(tx: Transaction, change: Change) -> None:
            if isinstance(change, DevicesDeleted):
                hook(tx, change.devices, change.names)

        self.on_change(select)

    def listen(self, listener: Callable[[Announced], None]) -> None:
        """The listener runs on every node, after the commit, on the writer's thread."""
        self._journal.listeners.append(listener)

    def maintain(self) -> None:
        """Brings the index up to date, merges and saves it, and forgets old changes."""
        with self._maintaining:
            for source in self._catch_up():
                self._views.index.compact(source)
                self._views.index.save(source, self._storage.state)
            self.selections.previewer.near_misses.keys()
            self.presence.flush()
            if self.names.revision - self._trimmed_at > KEPT_CHANGES // 20:
                self._storage.state.run(trim)
                self._trimmed_at = self.names.revision

    def _catch_up(self) -> list[Source]:
        """Returns the sources that are in use."""
        editions = self._views.index.editions()
        used = [source for source, edition in editions.items() if source in COMMON or edition.revision >= 0]
        for source in used:
            self._views.ask(partial(FleetView.edition, source=source))
        return used
