"""What hooks hear inside a transaction. Listeners on every node hear the `Announced` ones after it."""

from dataclasses import dataclass
from enum import IntFlag, auto
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

from pyroaring import AbstractBitMap

from fleetward.fleet.shadow_rules import Shadow
from fleetward.fleet.values import DeviceType, Group, StoredDevice

Operation = Literal["created", "updated", "deleted"]

SERVER_GONE = "SERVER_INITIATED_DISCONNECT"


class Part(IntFlag):
    """These are stored as numbers, so a new one goes last."""

    CREATED = auto()
    DELETED = auto()
    REGISTRY = auto()
    SHADOW = auto()
    PRESENCE = auto()
    FACTS = auto()
    GROUPS = auto()
    LISTS = auto()


OF_DEVICES = Part.REGISTRY | Part.SHADOW | Part.PRESENCE | Part.FACTS


@dataclass(frozen=True)
class Change:
    """`devices` are those that may have entered or left some selection."""

    parts: ClassVar[Part] = Part(0)
    devices: AbstractBitMap


@dataclass(frozen=True)
class DevicesCreated(Change):
    """`names` are in the order of `devices`."""

    parts = Part.CREATED | OF_DEVICES
    names: list[str]


@dataclass(frozen=True)
class DevicesUpdated(Change):
    parts = Part.REGISTRY


@dataclass(frozen=True)
class DevicesImported(DevicesUpdated):
    """An import changed devices that were already there, and perhaps their shadows."""

    parts = Part.REGISTRY | Part.SHADOW


@dataclass(frozen=True)
class DevicesDeleted(Change):
    parts = Part.DELETED | OF_DEVICES
    rows: list[StoredDevice]

    @cached_property
    def names(self) -> list[str]:
        return [row.name for row in self.rows]


@dataclass(frozen=True)
class ShadowUpdated(Change):
    parts = Part.SHADOW
    device: str
    name: str
    previous: Shadow | None
    current: Shadow
    patch: dict[str, Any] | None


@dataclass(frozen=True)
class ShadowDeleted(Change):
    parts = Part.SHADOW
    device: str
    name: str
    version: int


class PresenceEvent(NamedTuple):
    device: int
    connected: bool
    at: int
    reason: str | None

    @property
    def is_cut_off(self) -> bool:
        """The connection ended because its server stopped, failed or died, through no fault of the device."""
        return self.reason in (SERVER_GONE, "shutdown", "server_error")


@dataclass(frozen=True)
class PresenceChanged(Change):
    """`events` are in order, and may hold several for one device."""

    parts = Part.PRESENCE
    events: list[PresenceEvent]


@dataclass(frozen=True)
class FactsChanged(Change):
    parts = Part.FACTS
    field: str


@dataclass(frozen=True)
class GroupChange(Change):
    """`affected` names the group, and the ancestors that it has or had."""

    parts = Part.GROUPS
    group: Group
    affected: tuple[str, ...]


@dataclass(frozen=True)
class GroupChanged(GroupChange):
    operation: Operation


@dataclass(frozen=True)
class MembersChanged(GroupChange):
    added: bool


@dataclass(frozen=True)
class ListChanged(Change):
    parts = Part.LISTS
    name: str


@dataclass(frozen=True)
class TypeChanged(Change):
    type: DeviceType
    operation: Operation


Announced = DevicesCreated | DevicesDeleted | PresenceChanged
