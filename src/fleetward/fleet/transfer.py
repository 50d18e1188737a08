"""Devices in bulk: from a file, to a file, and made up for a demonstration."""

import re
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import filterfalse, islice, repeat
from typing import Any, Literal

import msgspec
from pydantic import Field
from pyroaring import AbstractBitMap

from fleetward import files
from fleetward.errors import FleetwardError, Invalid
from fleetward.fleet.devices import DEVICES_IN_A_COMMIT, Devices, Entry, entry
from fleetward.fleet.names import Directory, check_device_name
from fleetward.fleet.rows import dump, load
from fleetward.fleet.sets import slices
from fleetward.fleet.shadow_rules import Json, merge
from fleetward.fleet.shadows import Shadows
from fleetward.fleet.values import NewDevice
from fleetward.fleet.views import UNINDEXED
from fleetward.limits import Limit
from fleetward.storage import Storage
from fleetward.values import Value

IMPORT_SIZE = Limit("device_import_size", 5_000_000, "devices in one import")
EXPORT_COLUMNS = Limit("device_export_columns", 2_000, "distinct attributes in a CSV export")

_TYPE_COLUMN = re.compile(r"(device|thing)?[ _-]?type([ _-]?name)?", re.IGNORECASE)
_SHADOW_COLUMN = re.compile(r"shadow\.(desired|reported)\..+")
_USUAL_KEYS = frozenset(("name", "type", "attributes", "shadow"))
_SAMPLE_SIZE = 10

_BATCH = msgspec.msgpack.Decoder(list[Entry])


class Imported(Value):
    created: int
    existing: int = Field(description="Devices that were registered already. The file is merged into them.")
    sample: list[NewDevice] = Field(description="The first devices, as they were read.")


class Transfer:
    def __init__(
        self,
        storage: Storage,
        names: Directory,
        devices: Devices,
        shadows: Shadows,
        settle: Callable[[], object],
    ) -> None:
        self._settle = settle
        self._storage = storage
        self._names = names
        self._devices = devices
        self._shadows = shadows

    def import_records(
        self, records: Iterable[files.Record], filename: str, preview: bool = False
    ) -> Imported:
        """Reads the whole file before it writes, so a bad row leaves the fleet as it was."""
        sizes: list[int] = []
        sample: list[Entry] = []
        created = count = 0
        with tempfile.TemporaryFile() as spool:
            for batch in _batches(_entries(records, filename)):
                sample += batch[: _SAMPLE_SIZE - len(sample)]
                IMPORT_SIZE.check(count := count + len(batch))
                created += self._names.ids_of([new.name for new in batch]).count(None)
                sizes.append(spool.write(msgspec.msgpack.encode(batch)))
            if not count:
                raise Invalid(f"{filename} holds no devices")
            if not preview:
                spool.seek(0)
                created = self._put(_BATCH.decode(spool.read(size)) for size in sizes)
        shown = [
            NewDevice(name=name, type=type, attributes=load(attributes), shadow=load(shadow or "null"))
            for name, type, attributes, shadow in sample
        ]
        return Imported(created=created, existing=count - created, sample=shown)

    def seed(self, prefix: str, count: int) -> Imported:
        """Makes `prefix0` and so on. Devices that have those names already are left alone."""
        IMPORT_SIZE.check(count)
        check_device_name(f"{prefix}{count - 1}")
        names = (f"{prefix}{number}" for number in range(count))
        created = self._put(_batches(_made_up(name) for name in names if not self._names.id_of(name)))
        return Imported(created=created, existing=count - created, sample=[])

    def _put(self, batches: Iterable[list[Entry]]) -> int:
        created = count = 0
        for batch in batches:
            created += self._storage.state.run(partial(self._devices.put, given=batch))
            count += len(batch)
        if count > UNINDEXED:
            # The importer waits for the index, so that whoever searches next does not have to.
            self._settle()
        return created

    def export(self, devices: AbstractBitMap, format: Literal["csv", "jsonl"]) -> Iterator[bytes]:
        """JSON lines keep the types of values, and hold the classic shadow too."""
        return self._export_csv(devices) if format == "csv" else self._export_lines(devices)

    def _export_lines(self, devices: AbstractBitMap) -> Iterator[bytes]:
        for part in slices(devices, DEVICES_IN_A_COMMIT):
            states = self._shadows.read(part)
            yield msgspec.json.Encoder().encode_lines(
                {
                    "name": name,
                    "type": type,
                    "attributes": msgspec.Raw(attributes),
                    "shadow": states.get(device),
                }
                for device, name, type, attributes, *_ in self._devices.rows(part)
            )

    def _export_csv(self, devices: AbstractBitMap) -> Iterator[bytes]:
        found: set[str] = set()
        for part in slices(devices, DEVICES_IN_A_COMMIT):
            found.update(*self._devices.attributes_of(part).values())
            EXPORT_COLUMNS.check(len(found))
        keys = sorted(found)
        rows = (
            [row.name, row.type, *map(_cell, map(load(row.attributes).get, keys, repeat("")))]
            for part in slices(devices, DEVICES_IN_A_COMMIT)
            for row in self._devices.rows(part)
        )
        return files.write_records(["name", "type", *(f"attributes.{key}" for key in keys)], rows)


def _cell(value: Any) -> str:
    return value if isinstance(value, str) else dump(value)


def _batches(entries: Iterator[Entry]) -> Iterator[list[Entry]]:
    while batch := list(islice(entries, DEVICES_IN_A_COMMIT)):
        yield batch


def _entries(records: Iterable[files.Record], filename: str) -> Iterator[Entry]:
    seen: dict[str, int] = {}
    for record in records:
        try:
            new = _entry(record.fields)
            if new.name not in seen:
                seen[new.name] = hash(new)
                yield new
            elif seen[new.name] != hash(new):
                raise Invalid(f"{new.name!r} is also on an earlier line, with other values; keep one of them")
        except FleetwardError as error:
            raise type(error)(f"{filename} line {record.line}: {error.message}", **error.details) from None


@lru_cache(maxsize=256)
def _sort_keys(keys: tuple[str, ...]) -> tuple[list[str], list[tuple[str, list[str]]], list[tuple[str, str]]]:
    """A record's other keys: those that may give its type, shadow values with their paths, and attributes."""
    types, paths, attributes = [], [], []
    for key in filterfalse(_USUAL_KEYS.__contains__, keys):
        if _TYPE_COLUMN.fullmatch(key):
            types.append(key)
        elif _SHADOW_COLUMN.fullmatch(key):
            paths.append((key, key.split(".")[:0:-1]))
        else:
            attributes.append((key, key.removeprefix("attributes.")))
    return types, paths, attributes


def _entry(fields: Json) -> Entry:
    kind, shadow, attributes = fields.get("type"), fields.get("shadow"), fields.get("attributes") or {}
    if not isinstance(attributes, dict):
        attributes = {"attributes": attributes}
    types, paths, others = _sort_keys(tuple(fields))
    for key, attribute in others:
        attributes[attribute] = fields[key]
    for key in types:
        if kind is None:
            kind = fields[key]
        else:
            attributes[key] = fields[key]
    for key, path in paths:
        value = fields[key]
        for part in path:
            value = {part: value}
        shadow = merge(shadow if isinstance(shadow, dict) else {}, value)
    if kind is not None and not isinstance(kind, str):
        raise Invalid("the device's type must be text")
    if None in attributes.values():
        attributes = {key: value for key, value in attributes.items() if value is not None}
    return entry(fields["name"], kind or None, attributes, shadow)


def _made_up(name: str) -> Entry:
    draw = zlib.crc32(name.encode())
    attributes = {"site": ("berlin", "lyon", "osaka", "denver")[draw % 4], "rev": 1 + draw // 4 % 4}
    reported = {"firmware": f"1.{draw // 16 % 3}.0", "battery": 5 + draw // 48 % 96}
    kind = ("pump", "valve", "meter")[draw // 4_608 % 3]
    return Entry(name, kind, dump(attributes), dump({"reported": reported}))
