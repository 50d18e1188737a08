"""What the gateway tells the adapters that serve topics."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fleetward.access import Principal


@dataclass(frozen=True, slots=True)
class Peer:
    """One accepted connection. `device` is its credential's, or else the one that its client id names."""

    client_id: str
    principal: "Principal"
    device: str | None
    address: str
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
    def principal(self) -> "Principal":
        return self.peer.principal


Handler = Callable[[Request], Awaitable[None]]


@dataclass(frozen=True, slots=True)
class Listeners:
    connect: list[Callable[[Peer], None]] = field(default_factory=list)
    disconnect: list[Callable[[Peer, Departure], None]] = field(default_factory=list)
    subscribe: list[Callable[[Peer, list[str]], None]] = field(default_factory=list)
    unsubscribe: list[Callable[[Peer, list[str]], None]] = field(default_factory=list)
