"""Topics and filters. As on AWS's broker, `a/#` matches what is below `a`, and not `a` itself."""

import re
from collections.abc import Iterator
from typing import Generic, TypeVar

from fleetward.errors import Invalid
from fleetward.limits import Limit

TOPIC_SIZE = Limit("mqtt_topic_size", 1_024, "bytes in an MQTT topic or filter")
TOPIC_LEVELS = Limit("mqtt_topic_levels", 32, "levels in an MQTT topic or filter")

_FILTER = re.compile(r"((\+|[^+#/\0]*)/)*(\+|#|[^+#/\0]*)")

Item = TypeVar("Item")


def has_wildcard(topic_filter: str) -> bool:
    return "+" in topic_filter or "#" in topic_filter


def check_filter(topic_filter: str) -> None:
    TOPIC_SIZE.check(len(topic_filter.encode()))
    TOPIC_LEVELS.check(topic_filter.count("/") + 1)
    if not topic_filter or not _FILTER.fullmatch(topic_filter):
        raise Invalid(
            f"{topic_filter!r} is not a topic or filter; + and # stand alone in a level, # in the last"
        )


def check_topic(topic: str) -> None:
    if has_wildcard(topic):
        raise Invalid(f"{topic!r} has a wildcard, which only a subscription may have")
    check_filter(topic)


def wildcard_parts(topic_filter: str, topic: str) -> tuple[str, ...]:
    """What each wildcard of a filter stands for, in a topic that it matches."""
    wanted = topic_filter.split("/")
    levels = topic.split("/", len(wanted) - 1)
    return tuple(level for level, want in zip(levels, wanted, strict=True) if want in ("+", "#"))


class FilterTree(Generic[Item]):
    """One item for each filter, found by topic. One thread changes it; any thread may read it."""

    __slots__ = ("_below", "_item")

    def __init__(self) -> None:
        self._below: dict[str, FilterTree[Item]] = {}
        self._item: Item | None = None

    def setdefault(self, topic_filter: str, item: Item) -> Item:
        node = self
        for level in topic_filter.split("/"):
            node = node._below.get(level) or node._below.setdefault(level, FilterTree())
        if node._item is None:
            node._item = item
        return node._item

    def remove(self, topic_filter: str) -> None:
        level, slash, rest = topic_filter.partition("/")
        node = self._below[level]
        if slash:
            node.remove(rest)
        else:
            node._item = None
        if node._item is None and not node._below:
            del self._below[level]

    def match(self, topic: str) -> Iterator[Item]:
        """The items whose filters match a topic or, given a filter, match all that it does."""
        nodes = [self]
        wildcards = not topic.startswith("$")
        for level in topic.split("/"):
            reached = []
            for node in nodes:
                below = node._below
                if level not in ("+", "#") and (exact := below.get(level)):
                    reached.append(exact)
                if wildcards:
                    if (rest := below.get("#")) and (item := rest._item) is not None:
                        yield item
                    if level != "#" and (single := below.get("+")):
                        reached.append(single)
            if not reached:
                return
            nodes, wildcards = reached, True
        for node in nodes:
            if (item := node._item) is not None:
                yield item

    def matches(self, topic: str) -> bool:
        return next(self.match(topic), None) is not None
