"""Where the values of each query field come from. The index and the scan of rows both read these."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

from pyroaring import AbstractBitMap
from sqlalchemy import func, select

from fleetward.fleet.changes import Part
from fleetward.fleet.query.fields import as_classic
from fleetward.fleet.rows import Columns, Lookup, load_each
from fleetward.fleet.shadow_rules import delta, metadata
from fleetward.fleet.shadows import OF_REGISTERED
from fleetward.fleet.tables import devices, facts, presence, shadows
from fleetward.storage import Reader
from fleetward.times import MILLISECOND


class Column(NamedTuple):
    """A JSON value for each device. The keys of an object, joined by dots, continue the field's name."""

    field: str
    ids: Sequence[int]
    values: Sequence[Any]


@dataclass(frozen=True)
class Source:
    name: str
    part: Part
    read: Callable[[Reader, AbstractBitMap], Iterator[Column]]


_ids = Columns(select(devices.c.id), devices.c.id)
_registry = Columns(
    select(devices.c.id, devices.c.name, func.coalesce(devices.c.type, ""), devices.c.attributes),
    devices.c.id,
)
_states = Columns(OF_REGISTERED, devices.c.id)
_stamps = Columns(OF_REGISTERED.add_columns(shadows.c.stamps), devices.c.id)
_facts = Columns(select(facts), facts.c.device)
_presence = Lookup(select(presence), presence.c.device)


def _by_field(rows: Iterator[tuple[str, int, Any]]) -> Iterator[Column]:
    columns: dict[str, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
    for field, device, value in rows:
        ids, values = columns[field]
        ids.append(device)
        values.append(value)
    return (Column(field, *column) for field, column in columns.items())


def _read_registry(db: Reader, wanted: AbstractBitMap) -> Iterator[Column]:
    found, names, types, attributes = _registry(db, wanted)
    ids = load_each(found)
    yield Column("thingName", ids, names)
    yield Column("thingTypeName", list(compress(ids, types)), list(filter(None, types)))
    yield Column("attributes", ids, load_each(attributes))


def _read_ids(db: Reader, wanted: AbstractBitMap) -> Iterator[Column]:
    ids = load_each(_ids(db, wanted)[0])
    yield Column("thingId", ids, ids)


def _shadow_field(name: str) -> str:
    return f"shadow.name.{name}" if name else "shadow"


def _read_shadows(db: Reader, wanted: AbstractBitMap) -> Iterator[Column]:
    ids, names, texts = _states(db, wanted)
    states = load_each(texts)
    for state in states:
        if "desired" in state and (difference := delta(state["desired"], state.get("reported") or {})):
            state["delta"] = difference
        state["hasDelta"] = "delta" in state
    return _by_field(zip(map(_shadow_field, names), load_each(ids), states, strict=True))


def _read_metadata(db: Reader, wanted: AbstractBitMap) -> Iterator[Column]:
    ids, names, states, stamps = _stamps(db, wanted)
    fields = (f"{_shadow_field(name)}.metadata" for name in names)
    return _by_field(
        zip(fields, load_each(ids), map(metadata, load_each(states), load_each(stamps)), strict=True)
    )


def _read_presence(db: Reader, wanted: AbstractBitMap) -> Iterator[Column]:
    seen = {
        device: {"connected": bool(connected), "timestamp": at // MILLISECOND, "disconnectReason": reason}
        for device, connected, at, reason in _presence(db, wanted)
    }
    never = [device for device in load_each(_ids(db, wanted)[0]) if device not in seen]
    yield Column("connectivity", list(seen), list(seen.values()))
    yield Column("connectivity.connected", never, [False] * len(never))


def _read_facts(db: Reader, wanted: AbstractBitMap) -> Iterator[Column]:
    ids, fields, values = _facts(db, wanted)
    return _by_field(zip(fields, load_each(ids), load_each(values), strict=True))


REGISTRY = Source("registry", Part.REGISTRY, _read_registry)
IDS = Source("ids", Part.CREATED | Part.DELETED, _read_ids)
SHADOWS = Source("shadows", Part.SHADOW, _read_shadows)
METADATA = Source("metadata", Part.SHADOW, _read_metadata)
PRESENCE = Source("presence", Part.PRESENCE, _read_presence)
FACTS = Source("facts", Part.FACTS, _read_facts)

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
    return not field.endswith(".hasDelta") or as_classic(field) != "shadow.hasDelta"
