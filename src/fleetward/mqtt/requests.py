"""What the gateway tells the adapters that serve topics."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto

from fleetward.access import Principal

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Peer:
    """One accepted connection. `device` is its credential's, or else the one that its client id names."""

    client_id: str
    principal: Principal
    device: str | None
    address: str
    local_address: str  # the server's own, as this client reached it
    version: int  # 4 for MQTT 3.1.1
    connection_id: str


class Departure(StrEnum):
    """Why a connection ended."""

    CLIENT = auto()
    LOST = auto()
    KEEP_ALIVE = auto()
    TAKEN_OVER = auto()
    REVOKED = auto()
    CLIENT_ERROR = auto()
    THROTTLED = auto()
    SERVER_ERROR = auto()
    SHUTDOWN = auto()


@dataclass(frozen=True, slots=True)
class Request:
    """A message on a routed topic. `reply(topic, payload)` reaches its connection, subscribed or not."""

    topic: str
    parts: tuple[str, ...]
    payload: bytes
    peer: Peer
    reply: Callable[[str, bytes], None]

    @property
    def principal(self) -> Principal:
        return self.peer.principal


Handler = Callable[[Request], Awaitable[None]]


@dataclass(frozen=True, slots=True)
class Listeners:
    connect: list[Callable[[Peer], None]] = field(default_factory=list)
    disconnect: list[Callable[[Peer, Departure], None]] = field(default_factory=list)
    resume: list[Callable[[Peer, list[str]], None]] = field(default_factory=list)
    subscribe: list[Callable[[Peer, list[str]], None]] = field(default_factory=list)
    unsubscribe: list[Callable[[Peer, list[str]], None]] = field(default_factory=list)


def notify(listeners: Sequence[Callable[..., None]], *arguments: object) -> None:
    for listener in listeners:
        try:
            listener(*arguments)
        except Exception:  # one listener's fault must not leave a connection half opened or half closed
            log.exception("an MQTT listener failed")
