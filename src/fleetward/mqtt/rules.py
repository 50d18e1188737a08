"""Who may do what on which topic. A device credential acts for that device alone."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from fleetward.access import Principal, Role
from fleetward.errors import Forbidden
from fleetward.ingest import SENDER, Intake, Source, Sources, unmapped
from fleetward.mqtt.requests import Handler
from fleetward.mqtt.topics import FilterTree, Item

TIME_REQUEST = "devices/+/time/get"
TIME_ANSWER = "devices/+/time"

_BASIC_INGEST = "$aws/rules/"
_TOPICS_REMEMBERED = 4_096
_OF_A_DEVICE = re.compile(r"(?:devices|\$aws/things|\$aws/commands/things)/([^/]+)/")
_TIME = re.compile(r"devices/[^/]+/time(/get)?")


class Reach(Enum):
    NONE = auto()
    OWN = auto()  # the topics of the credential's device
    ALL = auto()


@dataclass(frozen=True)
class Rights:
    """`report` is sending readings and events, and asking the time. `publish` is all other publishing."""

    report: Reach
    publish: Reach
    subscribe: Reach


# fmt: off
RIGHTS = {
    Role.DEVICE:   Rights(report=Reach.OWN,  publish=Reach.OWN,  subscribe=Reach.OWN),
    Role.INGEST:   Rights(report=Reach.ALL,  publish=Reach.NONE, subscribe=Reach.NONE),
    Role.VIEWER:   Rights(report=Reach.NONE, publish=Reach.NONE, subscribe=Reach.ALL),
    Role.OPERATOR: Rights(report=Reach.ALL,  publish=Reach.ALL,  subscribe=Reach.ALL),
    Role.ADMIN:    Rights(report=Reach.ALL,  publish=Reach.ALL,  subscribe=Reach.ALL),
}
# fmt: on


def rights_of(principal: Principal) -> Rights:
    if principal.role not in RIGHTS:
        raise Forbidden(f"a key with the role {principal.role} cannot use MQTT")
    return RIGHTS[principal.role]


def session_owner(principal: Principal) -> str:
    """Only its owner resumes a session. Operators, who may subscribe to anything, are one owner."""
    if principal.device is not None:
        return f"device:{principal.device}"
    return "" if principal.allows(Role.OPERATOR) else f"key:{principal.credential}"


def session_realm(principal: Principal, client_id: str) -> str:
    """Client ids clash only within a realm, so nobody can evict what is another's."""
    return "" if client_id == principal.device else session_owner(principal)


@dataclass(frozen=True, slots=True)
class Route:
    order: int
    topic_filter: str
    handler: Handler


class Meaning(NamedTuple):
    """What a topic is for, or all that a filter matches."""

    route: Route | None
    source: Source | None
    #: The one device that it belongs to.
    owner: str | None
    #: Nobody gets its messages.
    is_reserved: bool
    #: Unless it has a route or a source, only the server publishes on it.
    is_protected: bool


class Rules:
    def __init__(self, intake: Intake) -> None:
        self._reserved, self._protected = FilterTree[bool](), FilterTree[bool]()
        self._routes = FilterTree[Route]()
        self._route_count = 0
        self._mappings = intake.mappings
        self._meaning = lru_cache(_TOPICS_REMEMBERED)(self._work_out)

    def add_route(self, topic_filter: str, handler: Handler) -> None:
        self._route_count += 1
        self._add(self._routes, topic_filter, Route(self._route_count, topic_filter, handler))

    def reserve(self, topic_filter: str) -> None:
        self._add(self._reserved, topic_filter, True)

    def protect(self, topic_filter: str) -> None:
        self._add(self._protected, topic_filter, True)

    def meaning(self, topic: str) -> Meaning:
        return self._meaning(self._mappings.sources, topic)

    def check_publish(self, principal: Principal, topic: str) -> Meaning:
        """Raises Forbidden for a trespass, and `Unread` for a topic that a mapping might yet explain."""
        rights, meaning = rights_of(principal), self.meaning(topic)
        route, source, owner, _, is_protected = meaning
        reach = rights.report if source or _TIME.fullmatch(topic) else rights.publish
        if rights.report is rights.publish is Reach.NONE:
            raise Forbidden("a viewer's key can only subscribe")
        if is_protected and not source and not route:
            if topic.startswith(_BASIC_INGEST):
                raise unmapped(topic)
            raise Forbidden(f"only the server publishes on {topic}")
        # Where the topic does not name the device, `ingest` checks the one that the payload names.
        if reach is Reach.ALL or (
            reach is Reach.OWN and (owner == principal.device or (source and not owner))
        ):
            return meaning
        if reach is Reach.OWN and owner:
            raise Forbidden(f"{topic} belongs to another device than {principal.device!r}")
        if route:
            raise Forbidden(f"this credential cannot make requests on {topic}")
        raise unmapped(topic)

    def check_subscribe(self, principal: Principal, topic_filter: str) -> None:
        rights, meaning = rights_of(principal), self.meaning(topic_filter)
        if meaning.is_reserved:
            raise Forbidden(f"nobody can subscribe to {topic_filter}")
        if rights.subscribe is Reach.OWN and meaning.owner != principal.device:
            raise Forbidden(f"{topic_filter} reaches beyond the topics of {principal.device!r}")
        if rights.subscribe is Reach.NONE and not _TIME.fullmatch(topic_filter):
            raise Forbidden("an ingest key cannot subscribe")

    def may_receive(self, device: str | None, topic: str) -> bool:
        """Checked at each delivery too, since mappings change and a subscription lasts."""
        meaning = self.meaning(topic)
        return not meaning.is_reserved and device in (None, meaning.owner)

    def _add(self, tree: FilterTree[Item], topic_filter: str, item: Item) -> None:
        tree.setdefault(topic_filter, item)
        self._meaning.cache_clear()

    def _work_out(self, sources: Sources, topic: str) -> Meaning:
        route = min(self._routes.match(topic), key=lambda route: route.order, default=None)
        reserved, protected = self._reserved.matches(topic), self._protected.matches(topic)
        # No mapping can take over a topic that the server has its own use for.
        if source := None if route or reserved or protected else sources.find(topic):
            owner = None if source.device == SENDER else source.device
        else:
            owner = found[1] if (found := _OF_A_DEVICE.match(topic)) else sources.owner(topic)
        reserved = reserved or topic.startswith(_BASIC_INGEST)
        return Meaning(route, source, owner, reserved, reserved or protected or topic.startswith("$"))
