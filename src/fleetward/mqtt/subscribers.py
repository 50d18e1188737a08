"""Who subscribes to which filter, and the copy of a message that each is due."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Generic, TypeVar

from fleetward.mqtt.packets import Message, Subscription
from fleetward.mqtt.topics import FilterTree

Who = TypeVar("Who", bound=Hashable)


class Subscribers(Generic[Who]):
    """One thread changes it; any thread may read it."""

    def __init__(self) -> None:
        self.generation = 0  # counts up when a filter gets its first subscriber or loses its last
        self._filters = FilterTree[dict[Who, Subscription]]()

    def add(self, topic_filter: str, who: Who, subscription: Subscription) -> None:
        subscribers = self._filters.setdefault(topic_filter, {})
        first = not subscribers
        subscribers[who] = subscription
        self.generation += first

    def remove(self, topic_filter: str, who: Who) -> None:
        subscribers = self._filters.setdefault(topic_filter, {})
        del subscribers[who]
        if not subscribers:
            self._filters.remove(topic_filter)
            self.generation += 1

    def count_filters(self, topic: str) -> int:
        return len(self._filters.match(topic))

    def includes(self, topic: str, who: Who) -> bool:
        return any(who in subscribers for subscribers in self._filters.match(topic))

    def copies(self, message: Message, sender: Who | None) -> dict[Who, Message]:
        """A subscriber with overlapping filters gets one, by the most generous of them."""
        wanted: dict[Who, tuple[int, bool]] = {}
        for subscribers in self._filters.match(message.topic):
            for who, subscription in subscribers.copy().items():
                if not (subscription.no_local and who == sender):
                    qos, retain = wanted.get(who, (0, False))
                    wanted[who] = max(qos, subscription.qos), retain or subscription.keep_retain
        return {
            who: message
            if qos >= message.qos and retain >= message.retain
            else replace(message, qos=min(qos, message.qos), retain=retain and message.retain)
            for who, (qos, retain) in wanted.items()
        }
