"""Topics and filters. As on AWS's broker, `a/#` matches what is below `a`, and not `a` itself."""

import re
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

    def __init__(self) -> None:
        # Nearly all of a fleet's filters have no wildcard, and a tree would take a node for each level.
        self._exact: dict[str, Item] = {}
        self._root = _Level[Item]()

    def setdefault(self, topic_filter: str, item: Item) -> Item:
        if not has_wildcard(topic_filter):
            return self._exact.setdefault(topic_filter, item)
        node = self._root
        for level in topic_filter.split("/"):
            node = node.below.get(level) or node.below.setdefault(level, _Level())
        if node.item is None:
            node.item = item
        return node.item

    def remove(self, topic_filter: str) -> None:
        if has_wildcard(topic_filter):
            self._root.remove(topic_filter)
        else:
            del self._exact[topic_filter]

    def match(self, topic: str) -> list[Item]:
        """The items whose filters match a topic or, given a filter, match all that it does."""
        found, nodes = [self._exact.get(topic)], [self._root]
        wildcards = not topic.startswith("$")
        for level in topic.split("/"):
            reached = []
            for node in nodes:
                below = node.below
                if level not in ("+", "#") and (exact := below.get(level)):
                    reached.append(exact)
                if wildcards:
                    if rest := below.get("#"):
                        found.append(rest.item)
                    if level != "#" and (single := below.get("+")):
                        reached.append(single)
            nodes, wildcards = reached, True
            if not nodes:
                break
        found += [node.item for node in nodes]
        return [item for item in found if item is not None]

    def matches(self, topic: str) -> bool:
        return bool(self.match(topic))


class _Level(Generic[Item]):
    __slots__ = ("below", "item")

    def __init__(self) -> None:
        self.below: dict[str, _Level[Item]] = {}
        self.item: Item | None = None

    def remove(self, topic_filter: str) -> None:
        level, slash, rest = topic_filter.partition("/")
        node = self.below[level]
        if slash:
            node.remove(rest)
        else:
            node.item = None
        if node.item is None and not node.below:
            del self.below[level]
