"""AWS's `$aws/events/` topics, and the operations that turn them on."""

import uuid
from collections.abc import Iterable
from typing import Literal, get_args

import msgspec
from pydantic import Field

from fleetward.aws import configuration
from fleetward.aws.attributes import as_text
from fleetward.aws.shapes import Json, Shape, arn, compact, seconds
from fleetward.fleet import (
    Change,
    Device,
    DevicesCreated,
    DevicesDeleted,
    DevicesUpdated,
    Fleet,
    GroupChanged,
    MembersChanged,
    TypeChanged,
)
from fleetward.mqtt import Departure, Gateway, Peer
from fleetward.storage import Storage, Transaction

EventType = Literal[
    "THING",
    "THING_GROUP",
    "THING_TYPE",
    "THING_GROUP_MEMBERSHIP",
    "THING_GROUP_HIERARCHY",
    "THING_TYPE_ASSOCIATION",
    "JOB",
    "JOB_EXECUTION",
    "POLICY",
    "CERTIFICATE",
    "CA_CERTIFICATE",
]

_REASONS = {
    Departure.CLIENT: "CLIENT_INITIATED_DISCONNECT",
    Departure.LOST: "CONNECTION_LOST",
    Departure.KEEP_ALIVE: "MQTT_KEEP_ALIVE_TIMEOUT",
    Departure.TAKEN_OVER: "DUPLICATE_CLIENTID",
    Departure.REVOKED: "AUTH_ERROR",
    Departure.CLIENT_ERROR: "CLIENT_ERROR",
    Departure.THROTTLED: "THROTTLED",
    Departure.SERVER_ERROR: "SERVER_ERROR",
    Departure.SHUTDOWN: "SERVER_INITIATED_DISCONNECT",
}


class Switch(Shape):
    enabled: bool = Field(False, alias="Enabled")


class Events:
    def __init__(self, storage: Storage, fleet: Fleet, gateway: Gateway) -> None:
        self._storage = storage
        self._fleet = fleet
        self._gateway = gateway
        with storage.state.read() as db:
            self._configured = configuration.load(db, "events")
        self._reconfigured = storage.channel("aws-events", self._configured.update)
        fleet.on_change(self._registry_changed)
        gateway.on_connect(
            lambda peer: self._about_client("presence", "connected", peer, ipAddress=peer.address)
        )
        gateway.on_disconnect(self._disconnected)
        gateway.on_subscribe(
            lambda peer, topics: self._about_client("subscriptions", "subscribed", peer, topics=topics)
        )
        gateway.on_unsubscribe(
            lambda peer, topics: self._about_client("subscriptions", "unsubscribed", peer, topics=topics)
        )

    def is_on(self, kind: EventType) -> bool:
        return bool(self._configured.get(kind))

    def send(
        self, topic: str, event_type: str, operation: str, members: Json, timestamp: int | None = None
    ) -> None:
        """`topic` is below `$aws/events/`. `timestamp` defaults to now, in milliseconds."""
        if self._gateway.has_subscriber(f"$aws/events/{topic}"):
            head = {
                "eventType": event_type,
                "eventId": uuid.uuid4().hex,
                "timestamp": timestamp or self._storage.clock() // 1000,
                "operation": operation,
            }
            self._gateway.publish(f"$aws/events/{topic}", msgspec.json.encode(head | compact(members)))

    def describe_event_configurations(self) -> Json:
        return {
            "eventConfigurations": {kind: {"Enabled": self.is_on(kind)} for kind in get_args(EventType)},
            "creationDate": seconds(self._configured.get("created")),
            "lastModifiedDate": seconds(self._configured.get("modified")),
        }

    async def update_event_configurations(
        self, event_configurations: dict[EventType, Switch] | None = None
    ) -> None:
        def update(tx: Transaction) -> None:
            members: Json = {kind: switch.enabled for kind, switch in (event_configurations or {}).items()}
            dates = {"created": self._configured.get("created", tx.now), "modified": tx.now}
            merged = configuration.merge(tx, "events", members | dates)
            self._reconfigured.announce(tx, merged)

        await self._storage.state.write(update)

    def _disconnected(self, peer: Peer, departure: Departure) -> None:
        own = departure == Departure.CLIENT
        self._about_client(
            "presence",
            "disconnected",
            peer,
            disconnectReason=_REASONS[departure],
            clientInitiatedDisconnect=own,
        )

    def _about_client(self, family: str, event: str, peer: Peer, **members: object) -> None:
        topic = f"$aws/events/{family}/{event}/{peer.client_id}"
        if "+" not in topic and "#" not in topic and self._gateway.has_subscriber(topic):
            head = {
                "clientId": peer.client_id,
                "timestamp": self._storage.clock() // 1000,
                "eventType": event,
                "sessionIdentifier": str(peer.connection_id),
                "principalIdentifier": peer.principal.credential,
                "versionNumber": peer.connection_id,
            }
            self._gateway.publish(topic, msgspec.json.encode(head | members))

    def _registry_changed(self, tx: Transaction, change: Change) -> None:
        """Reads what the events say inside the transaction, and sends them after it."""
        if events := list(self._describe(tx, change)):
            tx.on_commit(lambda: [self.send(*event) for event in events])  # type: ignore[func-returns-value]

    def _describe(self, tx: Transaction, change: Change) -> Iterable[tuple[str, str, str, Json]]:
        if isinstance(change, DevicesDeleted) and self.is_on("THING"):
            yield from (_thing_event(row.decode(), "deleted") for row in change.rows)
        elif isinstance(change, DevicesCreated | DevicesUpdated) and self.is_on("THING"):
            operation = "created" if isinstance(change, DevicesCreated) else "updated"
            yield from (
                _thing_event(device, operation) for device in self._fleet.devices.read(change.devices, tx)
            )
        elif isinstance(change, TypeChanged) and self.is_on("THING_TYPE"):
            members: Json = {
                "thingTypeId": str(change.type.id),
                "thingTypeName": change.type.name,
                "isDeprecated": change.type.deprecated_at is not None,
                "description": change.type.description,
            }
            yield (
                f"thingType/{change.type.name}/{change.operation}",
                "THING_TYPE_EVENT",
                change.operation.upper(),
                members,
            )
        elif isinstance(change, GroupChanged) and self.is_on("THING_GROUP"):
            group = change.group
            members = {
                "thingGroupId": str(group.id),
                "thingGroupName": group.name,
                "versionNumber": group.version,
                "parentGroupName": group.parent,
                "description": group.description,
                "attributes": as_text(group.attributes),
            }
            yield (
                f"thingGroup/{group.name}/{change.operation}",
                "THING_GROUP_EVENT",
                change.operation.upper(),
                members,
            )
        elif isinstance(change, MembersChanged) and self.is_on("THING_GROUP_MEMBERSHIP"):
            group, moved = change.group, "added" if change.added else "removed"
            for device in self._fleet.devices.read(change.devices, tx):
                members = {
                    "groupArn": arn("thinggroup", group.name),
                    "groupId": str(group.id),
                    "thingArn": arn("thing", device.name),
                    "thingId": str(device.id),
                    "membershipId": f"{group.id}-{device.id}",
                }
                topic = f"thingGroupMembership/thingGroup/{group.name}/thing/{device.name}/{moved}"
                yield topic, "THING_GROUP_MEMBERSHIP_EVENT", moved.upper(), members


def _thing_event(device: Device, operation: str) -> tuple[str, str, str, Json]:
    members = {
        "thingId": str(device.id),
        "thingName": device.name,
        "versionNumber": device.version,
        "thingTypeName": device.type,
        "attributes": as_text(device.attributes),
    }
    return f"thing/{device.name}/{operation}", "THING_EVENT", operation.upper(), members
