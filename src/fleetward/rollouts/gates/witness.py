"""Keeps this node's record of contacts: from the fleet, from check-ins, and at first from an older node."""

from contextlib import suppress
from functools import partial

from fleetward.errors import Unavailable
from fleetward.fleet import Announced, Fleet, PresenceChanged
from fleetward.rollouts.gates.contacts import Contacts, Copy, Sign
from fleetward.rollouts.service import Rollouts
from fleetward.storage import Storage


class Witness:
    def __init__(self, storage: Storage, fleet: Fleet, rollouts: Rollouts) -> None:
        self._storage = storage
        self.contacts = contacts = Contacts(storage.clock())
        self._has_history = not storage.shared
        self._copies = storage.remote("gates-contacts", self._give_copy)
        fleet.listen(self._on_fleet_change)
        rollouts.on_check_in(lambda device, now: contacts.note(device, Sign.CHECK_IN, now))

    def start(self) -> None:
        self.contacts.since = self._storage.clock()
        self._storage.local_worker("gates-contacts", self.catch_up, 0.5)

    def catch_up(self) -> None:
        self._has_history = self._has_history or self._copy_history()
        self.contacts.absorb()

    def _copy_history(self) -> bool:
        """Says whether there is no more to get."""
        with self._storage.state.read() as db:
            older = sorted(node for node in self._storage.nodes.alive(db) if node < self._storage.node)
        for node in older:
            with suppress(Unavailable):
                self.contacts.adopt(partial(self._fetch_copy, node))
                return True
        return not older

    def _fetch_copy(self, node: int) -> Copy:
        copy = self._copies.at(node)
        self._storage.catch_up()
        return copy

    def _give_copy(self) -> Copy:
        self._storage.catch_up()
        self.catch_up()
        return self.contacts.copy()

    def _on_fleet_change(self, change: Announced) -> None:
        for event in change.events if isinstance(change, PresenceChanged) else ():
            sign = Sign.CONNECT if event.connected else Sign.CUT_OFF if event.is_cut_off else Sign.DISCONNECT
            self.contacts.note(event.device, sign, event.at)
