"""Devices, their types, groups and lists, as other packages and the API see them."""

from typing import Annotated, Any, NamedTuple

from pydantic import Field

from fleetward.fleet.rows import load
from fleetward.values import Instant, Value

Description = Annotated[str, Field(max_length=4096, pattern=r"^[^\x00]*$")]


class Device(Value):
    id: int
    name: str
    type: str | None
    attributes: dict[str, Any]
    version: int
    created_at: Instant
    updated_at: Instant


class StoredDevice(NamedTuple):
    """A device as it is stored, with its attributes still in JSON."""

    id: int
    name: str
    type: str | None
    attributes: str
    version: int
    created_at: int
    updated_at: int

    def decode(self) -> Device:
        return Device.model_validate(
            dict(zip(self._fields, self, strict=True), attributes=load(self.attributes))
        )


class NewDevice(Value):
    name: str
    type: str | None = None
    attributes: dict[str, Any] = Field(default_factory=dict)
    shadow: dict[str, Any] | None = Field(None, description="`desired` and `reported` of the classic shadow.")


class DeviceEdit(Value):
    """What is left out stays as it is. A `type` of null removes the type."""

    type: str | None = None
    attributes: dict[str, Any] | None = None
    merge: bool = Field(
        True, description="Merge the attributes, where null removes one, or replace them all."
    )
    version: int | None = None


class Connection(Value):
    connected: bool
    at: Instant | None = None
    reason: str | None = None


class TypeDetails(Value):
    description: Description = ""
    properties: dict[str, Any] = Field(default_factory=dict)


class DeviceType(TypeDetails):
    id: int
    name: str
    created_at: Instant
    deprecated_at: Instant | None


class NewGroup(Value):
    """A group with a query is dynamic. One without holds the devices added to it, and may have a parent."""

    name: str
    parent: str | None = None
    query: str | None = None
    description: Description = ""
    attributes: dict[str, Any] = Field(default_factory=dict)


class Group(NewGroup):
    id: int
    version: int
    created_at: Instant


class GroupEdit(Value):
    """What is left out stays as it is. A `parent` of null moves the group to the top."""

    parent: str | None = None
    query: str | None = None
    description: Description | None = None
    attributes: dict[str, Any] | None = None
    merge: bool = True
    version: int | None = None


class DeviceList(Value):
    name: str
    description: str
    owner: str | None = Field(description="Set for the names that were given to one rollout or model.")
    count: int
    version: int
    created_at: Instant
    updated_at: Instant
