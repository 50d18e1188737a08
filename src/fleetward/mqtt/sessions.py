"""A session: its subscriptions, and the messages on their way to it."""

import json
from collections import deque
from dataclasses import dataclass, field
from typing import Any, Protocol

from fleetward.limits import Limit
from fleetward.mqtt import tables
from fleetward.mqtt.journal import Journal
from fleetward.mqtt.metrics import DROPPED
from fleetward.mqtt.packets import Message, Subscription

QUEUE = Limit("mqtt_queue", 16 << 20, "bytes of messages waiting for one subscriber; later ones are dropped")
ALL_QUEUES = Limit("mqtt_queues", 256 << 20, "bytes waiting for all subscribers, beyond 64 KiB for each")

_ASSURED = 64 << 10  # so that slow subscribers cannot crowd out the others


class Link(Protocol):
    """The connection that a session is using."""

    @property
    def accepting(self) -> bool: ...

    @property
    def window(self) -> int:
        """How many QoS 1 messages may be unacknowledged."""

    def send(self, message: Message, packet_id: int, duplicate: bool) -> bool:
        """False if the message has expired, or is larger than the client takes."""


@dataclass(slots=True)
class Queues:
    """What all sessions share."""

    journal: Journal
    size: int = 0


@dataclass(slots=True)
class Delivery:
    message: Message
    key: str | None  # of its row, if it has one
    packet_id: int = 0  # kept from an earlier connection, if it was sent on one


@dataclass(eq=False, slots=True)
class Session:
    queues: Queues
    realm: str
    client_id: str
    owner: str
    credential: str
    device: str | None
    lifetime: int = 0  # how long it outlasts its connection
    left_at: int | None = None
    subscriptions: dict[str, Subscription] = field(default_factory=dict)
    link: Link | None = None
    gone: bool = False  # erased, or held by another node now
    _waiting: deque[Delivery] = field(default_factory=deque)
    _in_flight: dict[int, Delivery] = field(default_factory=dict)
    _size: int = 0
    _packet_id: int = 0
    _saved: bool = False

    @property
    def key(self) -> str:
        return session_key(self.realm, self.client_id)

    @classmethod
    def restore(cls, queues: Queues, row: Any, now: int) -> "Session":
        subscriptions = read_subscriptions(row.subscriptions)
        who = row.realm, row.client_id, row.owner, row.credential, row.device
        return cls(queues, *who, row.lifetime, row.left_at or now, subscriptions, _saved=True)

    def has_expired(self, now: int) -> bool:
        return self.left_at is not None and self.left_at + self.lifetime <= now

    def save(self) -> None:
        kept = bool(self.lifetime) or self.queues.journal.shared
        if (kept or self._saved) and not self.gone:
            self._saved = kept
            self.queues.journal.put(tables.sessions, self.key, self._row if kept else None)

    def takes(self, message: Message) -> bool:
        if self.link is None and not message.qos:
            return False
        size = self._size + message.size
        if full := size > QUEUE.value or (size > _ASSURED and self.queues.size > ALL_QUEUES.value):
            DROPPED.inc()
        return not full

    def offer(self, message: Message) -> None:
        if self.takes(message):
            lasts = message.qos and self.lifetime
            self.enqueue(Delivery(message, self.queues.journal.queue(self, message) if lasts else None))

    def enqueue(self, delivery: Delivery) -> None:
        self._waiting.append(delivery)
        self._size += delivery.message.size
        self.queues.size += delivery.message.size
        self.drain()

    def drain(self) -> None:
        while self._waiting and (link := self.link) and link.accepting:
            delivery = self._waiting[0]
            if delivery.message.qos and len(self._in_flight) >= link.window:
                return
            self._waiting.popleft()
            duplicate = bool(delivery.packet_id)
            if delivery.message.qos and not duplicate:
                delivery.packet_id = self._free_packet_id()
            if link.send(delivery.message, delivery.packet_id, duplicate) and delivery.packet_id:
                self._in_flight[delivery.packet_id] = delivery
            else:
                self._forget(delivery)

    def acknowledge(self, packet_id: int) -> None:
        if delivery := self._in_flight.pop(packet_id, None):
            self._forget(delivery)
            self.drain()

    def detach(self, now: int) -> None:
        """What was not acknowledged goes first on the next connection."""
        self.link, self.left_at = None, now
        self._waiting.extendleft(reversed(self._in_flight.values()))
        self._in_flight.clear()
        self.save()

    def erase(self) -> None:
        while self._waiting:
            self._forget(self._waiting.pop())
        if self._saved:
            self.queues.journal.put(tables.sessions, self.key, None)
        self.gone = True

    def abandon(self) -> None:
        """Another node holds it now, and needs the rows of the messages that wait."""
        for delivery in (*self._waiting, *self._in_flight.values()):
            self._size -= delivery.message.size
            self.queues.size -= delivery.message.size
        self._waiting.clear()
        self._in_flight.clear()
        self.gone, self.left_at = True, None

    def _forget(self, delivery: Delivery) -> None:
        self._size -= delivery.message.size
        self.queues.size -= delivery.message.size
        if delivery.key:
            self.queues.journal.unqueue(delivery.key)

    def _free_packet_id(self) -> int:
        while True:
            self._packet_id = self._packet_id % 65_535 + 1
            if self._packet_id not in self._in_flight:
                return self._packet_id

    def _row(self) -> dict[str, Any]:
        row = {name: getattr(self, name) for name in tables.sessions.c.keys()}  # noqa: SIM118
        options = {
            name: (each.qos, each.no_local, each.keep_retain) for name, each in self.subscriptions.items()
        }
        return row | {"subscriptions": json.dumps(options)}


def session_key(realm: str, client_id: str) -> str:
    return f"{realm}/{client_id}"


def read_subscriptions(stored: str) -> dict[str, Subscription]:
    return {name: Subscription(*options) for name, options in json.loads(stored).items()}
