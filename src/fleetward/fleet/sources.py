"""Where the values of each query field come from. The index and the scan of rows both read these."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pyroaring import AbstractBitMap
from sqlalchemy import select

from fleetward.fleet.changes import Part
from fleetward.fleet.names import pairs_by_id
from fleetward.fleet.query.fields import as_classic
from fleetward.fleet.rows import Lookup, load
from fleetward.fleet.shadow_rules import Json, delta, metadata
from fleetward.fleet.shadows import OF_REGISTERED, states_by_id
from fleetward.fleet.tables import devices, facts, presence, shadows
from fleetward.storage import Reader
from fleetward.times import MILLISECOND

Documents = Iterator[tuple[int, Json]]


@dataclass(frozen=True)
class Source:
    """`read` gives any number of documents for a device. Their nested keys, joined by dots, are fields."""

    part: Part
    read: Callable[[Reader, AbstractBitMap], Documents]


_registry = Lookup(select(devices.c.id, devices.c.name, devices.c.type, devices.c.attributes), devices.c.id)
_stamps = Lookup(OF_REGISTERED.add_columns(shadows.c.stamps), devices.c.id)
_facts = Lookup(select(facts), facts.c.device)
_presence = Lookup(
    select(devices.c.id, presence.c.connected, presence.c.at, presence.c.reason).outerjoin_from(
        devices, presence, devices.c.id == presence.c.device
    ),
    devices.c.id,
)


def _read_registry(db: Reader, ids: AbstractBitMap) -> Documents:
    for device, name, type, attributes in _registry(db, ids):
        yield device, {"thingName": name, "thingTypeName": type, "attributes": load(attributes)}


def _read_ids(db: Reader, ids: AbstractBitMap) -> Documents:
    for device, _ in pairs_by_id(db, ids):
        yield device, {"thingId": device}


def _shadow_field(name: str) -> str:
    return f"shadow.name.{name}" if name else "shadow"


def _read_shadows(db: Reader, ids: AbstractBitMap) -> Documents:
    for device, name, text in states_by_id(db, ids):
        state: dict[str, Any] = load(text)
        if "desired" in state and (difference := delta(state["desired"], state.get("reported") or {})):
            state["delta"] = difference
        state["hasDelta"] = "delta" in state
        yield device, {_shadow_field(name): state}


def _read_metadata(db: Reader, ids: AbstractBitMap) -> Documents:
    for device, name, state, stamps in _stamps(db, ids):
        yield device, {f"{_shadow_field(name)}.metadata": metadata(load(state), load(stamps))}


def _read_presence(db: Reader, ids: AbstractBitMap) -> Documents:
    never = {"connectivity.connected": False}
    for device, connected, at, reason in _presence(db, ids):
        if at is None:
            yield device, never
        else:
            connection = {
                "connected": bool(connected),
                "timestamp": at // MILLISECOND,
                "disconnectReason": reason,
            }
            yield device, {"connectivity": connection}


def _read_facts(db: Reader, ids: AbstractBitMap) -> Documents:
    for device, field, value in _facts(db, ids):
        yield device, {field: load(value)}


REGISTRY = Source(Part.REGISTRY, _read_registry)
IDS = Source(Part.CREATED | Part.DELETED, _read_ids)
SHADOWS = Source(Part.SHADOW, _read_shadows)
METADATA = Source(Part.SHADOW, _read_metadata)
PRESENCE = Source(Part.PRESENCE, _read_presence)
FACTS = Source(Part.FACTS, _read_facts)

#: Those that most fleets query. The others are indexed when a query first needs them.
COMMON = (REGISTRY, SHADOWS, PRESENCE, FACTS)
ALL = (*COMMON, IDS, METADATA)

_BY_ROOT = {
    "thingName": REGISTRY,
    "thingTypeName": REGISTRY,
    "attributes": REGISTRY,
    "thingId": IDS,
    "shadow": SHADOWS,
    "connectivity": PRESENCE,
}


def source_of(field: str) -> Source:
    if as_classic(field).startswith("shadow.metadata."):
        return METADATA
    return _BY_ROOT.get(field.partition(".")[0], FACTS)


def sources_of(field: str | None) -> tuple[Source, ...]:
    return (REGISTRY, SHADOWS) if field is None else (source_of(field),)


def is_searched(field: str) -> bool:
    """A term without a field looks at stored values, not at those worked out from them."""
    return as_classic(field) != "shadow.hasDelta"
