"""Every node's copy of all sessions' subscriptions. It changes only on the state writer's thread."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlalchemy import select

from fleetward.mqtt import tables
from fleetward.mqtt.packets import Subscription
from fleetward.mqtt.sessions import read_subscriptions
from fleetward.mqtt.subscribers import Subscribers
from fleetward.storage import Storage, Transaction


class Entry(NamedTuple):
    node: int | None
    device: str | None
    lasting: bool
    subscriptions: dict[str, Subscription]


class Directory:
    """By session key. A session without subscriptions has no entry."""

    def __init__(self, storage: Storage) -> None:
        self.entries: dict[str, Entry] = {}
        self.subscribers = Subscribers[str]()
        self._node = storage.node
        self._changed = storage.channel("mqtt-subscriptions", self._apply)
        sessions, holders = tables.sessions, tables.holders
        listed = select(sessions, holders.c.node).outerjoin(holders, holders.c.key == sessions.c.key)
        with storage.state.read() as db:
            self._apply({row["key"]: _entry(row, row["node"]) for row in db.execute(listed).mappings()})

    def publish(self, tx: Transaction, rows: Mapping[str, Mapping[Any, Any] | None]) -> None:
        """Tells all nodes how this node's sessions are now."""
        entries = {key: _entry(row, self._node) for key, row in rows.items()}
        if changed := {key: entry for key, entry in entries.items() if entry != self.entries.get(key)}:
            self._changed.announce(tx, changed)

    def _apply(self, entries: dict[str, Entry | None]) -> None:
        # The new goes in before the old goes out, so that a reader never misses a subscription that stays.
        for key, entry in entries.items():
            old, kept = self.entries.get(key), entry.subscriptions if entry else {}
            if entry:
                self.entries[key] = entry
            for topic_filter, subscription in kept.items():
                self.subscribers.add(topic_filter, key, subscription)
            for topic_filter in old.subscriptions.keys() - kept.keys() if old else ():
                self.subscribers.remove(topic_filter, key)
            if not entry:
                self.entries.pop(key, None)


def _entry(row: Mapping[Any, Any] | None, node: int | None) -> Entry | None:
    if row and (subscriptions := read_subscriptions(row["subscriptions"])):
        return Entry(node, row["device"], bool(row["lifetime"]), subscriptions)
    return None
