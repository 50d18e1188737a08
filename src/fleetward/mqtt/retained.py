"""The retained message of each topic. As on AWS's broker, a filter with a wildcard gets none."""

from collections import Counter
from dataclasses import asdict

from fleetward.limits import Limit
from fleetward.mqtt import tables
from fleetward.mqtt.journal import Journal
from fleetward.mqtt.packets import Message

TOTAL = Limit("mqtt_retained", 256 << 20, "bytes of retained messages")
SHARE = Limit(
    "mqtt_retained_per_device", 1 << 20, "bytes of messages that one device credential has retained"
)


class Retained:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._messages: dict[str, tuple[Message, str | None]] = {}
        self._size = 0
        self._shares = Counter[str | None]()

    def get(self, topic: str, now: int) -> Message | None:
        message, _ = self._messages.get(topic, (None, None))
        if message and message.has_expired(now):
            self.put(Message(topic, b""), None)
            return None
        return message

    def put(self, message: Message, device: str | None) -> None:
        """An empty payload clears the topic. `device` is the sender's credential's."""
        old, old_device = self._messages.get(message.topic, (None, None))
        freed = old.size if old else 0
        if message.payload:
            TOTAL.check(self._size - freed + message.size)
            if device:
                SHARE.check(self._shares[device] - freed * (old_device == device) + message.size)
        if old:
            del self._messages[message.topic]
            self._size -= freed
            self._shares[old_device] -= freed
        if message.payload:
            self.restore(message, device)
            self._journal.put(tables.retained, message.topic, lambda: {"device": device, **asdict(message)})
        elif old:
            self._journal.put(tables.retained, message.topic, None)

    def restore(self, message: Message, device: str | None) -> None:
        self._messages[message.topic] = message, device
        self._size += message.size
        self._shares[device] += message.size
