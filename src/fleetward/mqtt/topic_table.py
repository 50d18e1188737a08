"""What each topic that clients publish on means, as columns that the pump can use for a whole batch."""

from contextlib import suppress
from typing import cast

import numpy as np

from fleetward.errors import FleetwardError
from fleetward.ingest import NOBODY, SENDER, Indexes, Intake, JsonReader, Lookup, Mask, Spans
from fleetward.mqtt.broker import Broker
from fleetward.mqtt.connection import Connection
from fleetward.mqtt.conversation import Conversation
from fleetward.mqtt.rules import Rules
from fleetward.mqtt.topics import check_topic

NO_READINGS = -1
BY_SENDER = -3


class TopicTable:
    """It lasts until the mappings change or it grows large. Devices and layouts are `reader`'s numbers."""

    def __init__(self, intake: Intake, rules: Rules, broker: Broker) -> None:
        self.reader = JsonReader()
        self._mappings, self._sources = intake.mappings, intake.mappings.sources
        self._rules, self._broker = rules, broker
        self._lookup = Lookup(2, self._resolve)
        self._token = object()  # stands for the table in connections, which must not keep an old one alive
        self._topics: dict[int, str] = {}
        # Of each topic: the broker's generation when last asked, doubled, plus 1 if it had a subscriber.
        self._subscribed = np.zeros(0, np.int64)

    @property
    def is_stale(self) -> bool:
        return self._sources is not self._mappings.sources or self._lookup.is_full or self.reader.is_full

    def classify(self, topics: Spans) -> tuple[Indexes, Indexes, Indexes]:
        """The id, layout and device of each. The layout is negative unless the topic carries readings."""
        ids = self._lookup.intern(topics, np.zeros(len(topics), np.int32))
        layout, device = self._lookup.rows(ids)
        return ids, layout, device

    def has_subscriber(self, ids: Indexes) -> Mask:
        if len(self._subscribed) < self._lookup.columns.shape[1]:
            self._subscribed = np.full(self._lookup.columns.shape[1], -1)
        generation = self._broker.generation
        if np.count_nonzero(old := self._subscribed.take(ids) >> 1 != generation):
            for topic in np.unique(ids[old]).tolist():
                wanted = topic in self._topics and self._broker.count_filters(self._topics[topic]) > 0
                self._subscribed[topic] = generation << 1 | wanted
        return (self._subscribed.take(ids) & 1).astype(np.bool_)

    def senders(self, connections: list[Connection]) -> Indexes:
        """If each may report, the only device that it may report for, its name, and if it may add devices."""
        rows = [
            each.sender_row if each.sender_table is self._token else self._sender_row(each)
            for each in connections
        ]
        return np.frombuffer(b"".join(rows), np.int32).reshape(-1, 4).T

    def _sender_row(self, connection: Connection) -> bytes:
        conversation = cast(Conversation, connection.conversation)
        sender, name = conversation.sender, NOBODY
        with suppress(FleetwardError):
            name = self.reader.devices.number(sender.name)
        only = NOBODY if sender.only_device is None else self.reader.devices.number(sender.only_device)
        row = np.array([conversation.may_report, only, name, sender.may_create], np.int32).tobytes()
        connection.sender_table, connection.sender_row = self._token, row
        return row

    def _resolve(self, topic_id: int, _scope: int, data: bytes) -> tuple[int, int]:
        """What is wrong with a topic is left for the conversation to find and say."""
        with suppress(UnicodeDecodeError, FleetwardError):
            check_topic(topic := data.decode())
            if source := self._rules.meaning(topic).source:
                named = source.device
                device = (
                    NOBODY
                    if named is None
                    else BY_SENDER
                    if named == SENDER
                    else self.reader.devices.number(named)
                )
                self._topics[topic_id] = topic
                return self.reader.layout_number(source.layout), device
        return NO_READINGS, NOBODY
