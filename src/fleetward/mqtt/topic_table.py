"""What each topic that clients publish on means, as columns that the pump can use for a whole batch."""

from contextlib import suppress

import numpy as np

from fleetward.errors import FleetwardError
from fleetward.ingest import NOBODY, SENDER, Indexes, Intake, JsonReader, Lookup, Mask, Spans
from fleetward.mqtt.broker import Broker
from fleetward.mqtt.conversation import Conversation
from fleetward.mqtt.rules import Rules
from fleetward.mqtt.topics import check_topic

NO_READINGS = -1
BY_SENDER = -3

SenderRow = tuple[bool, int, int, bool]


class TopicTable:
    """It lasts until the mappings change or it grows large. Devices and layouts are `reader`'s numbers."""

    def __init__(self, intake: Intake, rules: Rules, broker: Broker) -> None:
        self.reader = JsonReader()
        self._mappings, self._sources = intake.mappings, intake.mappings.sources
        self._rules, self._broker = rules, broker
        self._lookup = Lookup(2, self._resolve)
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
        if (old := self._subscribed[ids] >> 1 != generation).any():
            for topic in np.unique(ids[old]).tolist():
                wanted = topic in self._topics and self._broker.has_subscriber(self._topics[topic])
                self._subscribed[topic] = generation << 1 | wanted
        return (self._subscribed[ids] & 1).astype(np.bool_)

    def sender_row(self, conversation: Conversation) -> SenderRow:
        """If it may report, the only device that it may report for, its name, and if it may add devices."""
        reader, row = conversation.cached_row
        if reader is not self.reader:
            sender, name = conversation.sender, NOBODY
            with suppress(FleetwardError):
                name = self.reader.devices.number(sender.name)
            only = NOBODY if sender.only_device is None else self.reader.devices.number(sender.only_device)
            row = conversation.may_report, only, name, sender.may_create
            conversation.cached_row = self.reader, row
        return row

    def _resolve(self, topic_id: int, _scope: int, data: bytes) -> tuple[int, int]:
        """What is wrong with a topic is left for the conversation to find and say."""
        with suppress(UnicodeDecodeError, FleetwardError):
            check_topic(topic := data.decode())
            if source := self._rules.source(topic):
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
