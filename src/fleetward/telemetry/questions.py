"""A series query with its names and times resolved."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import NamedTuple

import numpy as np
from pyroaring import FrozenBitMap

from fleetward.errors import Invalid
from fleetward.fleet import Fleet, Selection
from fleetward.telemetry.buckets import Step
from fleetward.telemetry.cells import Aggregate
from fleetward.telemetry.periods import NOBODY
from fleetward.telemetry.queries import Devices, SeriesQuery
from fleetward.telemetry.runs import Ints
from fleetward.telemetry.sources import Wanted


class Layer(NamedTuple):
    """Devices that can be read in one pass, as each goes to one series: `labels[rows[i]]` for the i-th."""

    wanted: Wanted
    rows: Ints
    labels: list[str | None]


@dataclass(frozen=True)
class Question:
    metrics: dict[str, FrozenBitMap]
    devices: FrozenBitMap
    by: str | None
    layers: list[Layer]
    start: int
    end: int
    zone: tzinfo
    every: str
    step: Step | None  # None for `raw` and `all`
    aggregates: tuple[Aggregate, ...]
    limit: int | None


def named_devices(fleet: Fleet, named: Devices) -> FrozenBitMap:
    if isinstance(named, SeriesQuery) and named.selection:
        if named.names_any:
            raise Invalid("give `selection`, or `device`, `group` and `query`, but not both")
        return FrozenBitMap(fleet.selections.resolve(named.selection))
    if not named.names_any:
        raise Invalid("say which devices with `device`, `group` or `query`; query=* is all of them")
    if named.query is not None and not named.query.strip():
        raise Invalid("the query is empty; write * for every device")
    devices = FrozenBitMap(map(fleet.names.require, named.device))
    if named.group or named.query:
        return devices | fleet.selections.resolve(Selection(query=named.query, groups=tuple(named.group)))
    return devices


def layers_by(fleet: Fleet, devices: FrozenBitMap, by: str | None) -> list[Layer]:
    if by is None:
        return [Layer(Wanted(devices), np.zeros(len(devices), np.int64), [None])]
    if by == "device":
        return [Layer(Wanted(devices), np.arange(len(devices)), fleet.names.names_of(devices))]
    sets = fleet.selections.split(devices, by)
    return layers_of({label: FrozenBitMap(sets[label]) for label in sorted(sets)})


def layers_of(sets: dict[str | None, FrozenBitMap]) -> list[Layer]:
    """One layer, unless some device is in several of the sets."""
    wanted = Wanted(NOBODY.union(NOBODY, *sets.values()))
    if sum(map(len, sets.values())) > len(wanted.devices):
        return [layer for label, devices in sets.items() for layer in layers_of({label: devices})]
    rows = np.zeros(len(wanted.devices), np.int64)
    for row, devices in enumerate(sets.values()):
        rows[wanted.device_ids.searchsorted(devices.to_array())] = row
    return [Layer(wanted, rows, list(sets))]
