"""The retained message of each topic. As on AWS's broker, a filter with a wildcard gets none."""

from collections import Counter

from sqlalchemy import delete, select

from fleetward.limits import Limit
from fleetward.mqtt import tables
from fleetward.mqtt.journal import Journal
from fleetward.mqtt.packets import Message
from fleetward.storage import Storage

TOTAL = Limit("mqtt_retained", 256 << 20, "bytes of retained messages")
SHARE = Limit(
    "mqtt_retained_per_device", 1 << 20, "bytes of messages that one device credential has retained"
)


class Retained:
    def __init__(self, storage: Storage, journal: Journal) -> None:
        self._storage, self._journal = storage, journal
        self._messages: dict[str, tuple[Message, str | None]] = {}
        self._size = 0
        self._shares = Counter[str | None]()
        with storage.state.read() as db:
            for row in db.execute(select(tables.retained)):
                self.remember(tables.message_of(row), row.device)

    def get(self, topic: str) -> Message | None:
        message, _ = self._messages.get(topic, (None, None))
        if message and message.has_expired(self._storage.clock()):
            self.remember(Message(topic, b""), None)
            return None
        return message

    def put(self, message: Message, device: str | None) -> None:
        """An empty payload clears the topic. `device` is the sender's credential's."""
        old, old_device = self._messages.get(message.topic, (None, None))
        if message.payload:
            freed = old.size if old else 0
            TOTAL.check(self._size - freed + message.size)
            if device:
                SHARE.check(self._shares[device] - freed * (old_device == device) + message.size)
            self._journal.put(
                tables.retained, message.topic, lambda: tables.message_row(message, device=device)
            )
        elif old or self._journal.shared:
            self._journal.put(tables.retained, message.topic, None)
        self.remember(message, device)

    def remember(self, message: Message, device: str | None) -> None:
        """Changes memory alone."""
        old, old_device = self._messages.pop(message.topic, (None, None))
        if old:
            self._size -= old.size
            self._shares[old_device] -= old.size
        if message.payload:
            self._messages[message.topic] = message, device
            self._size += message.size
            self._shares[device] += message.size

    def delete_expired(self) -> None:
        """From the table, on any thread. A delete by topic could hit what another node has just retained."""
        expired = delete(tables.retained).where(tables.retained.c.expires <= self._storage.clock())
        self._storage.state.run(lambda tx: tx.execute(expired))
