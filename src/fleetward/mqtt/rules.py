"""Who may do what on which topic. A device credential acts for that device alone."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from fleetward.access import Principal, Role
from fleetward.errors import Forbidden
from fleetward.ingest import SENDER, Intake, Source, unmapped
from fleetward.mqtt.requests import Handler
from fleetward.mqtt.topics import FilterTree

TIME_REQUEST = "devices/+/time/get"
TIME_ANSWER = "devices/+/time"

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


class Rules:
    def __init__(self, intake: Intake) -> None:
        self.reserved = FilterTree[bool]()
        self.protected = FilterTree[bool]()
        self._routes = FilterTree[Route]()
        self._route_count = 0
        self._mappings = intake.mappings

    def add_route(self, topic_filter: str, handler: Handler) -> None:
        self._route_count += 1
        self._routes.setdefault(topic_filter, Route(self._route_count, topic_filter, handler))

    def route(self, topic: str) -> Route | None:
        return min(self._routes.match(topic), key=lambda route: route.order, default=None)

    def source(self, topic: str) -> Source | None:
        """No mapping can take over a topic that the server has its own use for."""
        source = self._mappings.sources.find(topic)
        taken = source and any(tree.matches(topic) for tree in (self._routes, self.reserved, self.protected))
        return None if taken else source

    def owner(self, topic: str) -> str | None:
        """The one device that a topic, or all that a filter matches, belongs to."""
        if (source := self.source(topic)) is not None:
            return None if source.device == SENDER else source.device
        found = _OF_A_DEVICE.match(topic)
        return found[1] if found else self._mappings.sources.owner(topic)

    def check_publish(self, principal: Principal, topic: str) -> None:
        """Raises Forbidden for a trespass, and `Unread` for a topic that a mapping might yet explain."""
        rights, source = rights_of(principal), self.source(topic)
        reach = rights.report if source or _TIME.fullmatch(topic) else rights.publish
        if rights.report is rights.publish is Reach.NONE:
            raise Forbidden("a viewer's key can only subscribe")
        if not source and not self.route(topic):
            if topic.startswith("$aws/rules/"):
                raise unmapped(topic)
            if topic.startswith("$") or self.reserved.matches(topic) or self.protected.matches(topic):
                raise Forbidden(f"only the server publishes on {topic}")
        owner = self.owner(topic)
        # Where the topic does not name the device, `ingest` checks the one that the payload names.
        if reach is Reach.ALL or (
            reach is Reach.OWN and (owner == principal.device or (source and not owner))
        ):
            return
        if reach is Reach.OWN and owner:
            raise Forbidden(f"{topic} belongs to another device than {principal.device!r}")
        if self.route(topic):
            raise Forbidden(f"this credential cannot make requests on {topic}")
        raise unmapped(topic)

    def check_subscribe(self, principal: Principal, topic_filter: str) -> None:
        rights = rights_of(principal)
        if topic_filter.startswith("$aws/rules/") or self.reserved.matches(topic_filter):
            raise Forbidden(f"nobody can subscribe to {topic_filter}")
        if rights.subscribe is Reach.OWN and self.owner(topic_filter) != principal.device:
            raise Forbidden(f"{topic_filter} reaches beyond the topics of {principal.device!r}")
        if rights.subscribe is Reach.NONE and not _TIME.fullmatch(topic_filter):
            raise Forbidden("an ingest key cannot subscribe")

    def may_receive(self, device: str | None, topic: str) -> bool:
        """Checked at each delivery too, since mappings change and a subscription lasts."""
        if topic.startswith("$aws/rules/") or self.reserved.matches(topic):
            return False
        return device is None or self.owner(topic) == device
