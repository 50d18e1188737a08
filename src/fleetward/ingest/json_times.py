"""The time of each JSON record: its timestamp, its age, or else its arrival."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetward import times
from fleetward.compiled import kernel
from fleetward.errors import FleetwardError, Invalid
from fleetward.ingest import words
from fleetward.ingest.batch import EARLIEST, Refusals, explain_time, out_of_range
from fleetward.ingest.json_scan import Scan
from fleetward.ingest.layout import Layout, Role
from fleetward.ingest.spans import Floats, Indexes, Instants, Mask, excerpt

_OFFSET = re.compile(r".{11,}[Z+-]")  # past the date


def read_times(
    scan: Scan,
    role: Indexes,
    numbers: Floats,
    arrival: Instants,
    traits: np.ndarray,
    layout_of: Callable[[int], Layout],
    refusals: Refusals,
) -> tuple[Instants, Mask]:
    """`arrival`, `traits` and `layout_of` go by record. Returns the times, and which are only arrivals."""
    time, untimed = arrival.copy(), np.ones(len(arrival), np.bool_)
    is_age = role == Role.AGE
    [nodes] = ((is_age | (role == Role.TIME)) & (scan.kind != words.NULL)).nonzero()
    if not len(nodes):
        return time, untimed
    record, kind, is_age = scan.record.take(nodes), scan.kind[nodes], is_age[nodes]
    number, arrived = numbers[nodes], arrival.take(record)
    number[kind == words.BOOLEAN] = np.nan  # as it is for all else that is no number
    instant = np.empty(len(nodes))
    _to_instants(number, is_age, arrived, traits["unit"].take(record), instant)

    if np.count_nonzero(kind):
        spelled = np.flatnonzero(((kind == words.TEXT) | (kind == words.ESCAPED)) & ~is_age)
        zones = traits["zone"].take(record[spelled])
        for alike in (spelled[zones == zone] for zone in np.unique(zones)):
            texts, zone = scan.values[nodes[alike]].to_arrow(), layout_of(record[alike[0]]).timezone
            instant[alike] = _read_spelled(texts, zone, arrived[alike])

    def explain(item: int) -> FleetwardError:
        layout, sent = layout_of(record[item]), excerpt(scan.values.item(nodes[item]))
        if is_age[item]:
            return Invalid(
                f"{layout.age_field} is {sent}; it must be the seconds since the reading was taken"
            )
        if not np.isnan(number[item]):
            advice = "set the mapping's time_unit to {unit}" if layout.mapping else "send milliseconds"
            return explain_time(sent, float(number[item]), layout.time_unit, int(arrived[item]), advice)
        if np.isnan(instant[item]):
            return Invalid(f"the time {sent} is neither a number nor ISO 8601, such as 2026-03-04T12:00:00Z")
        side = "before 2000" if instant[item] < EARLIEST else "over a day ahead"
        return Invalid(f"the time {sent} is {side}; check the device's clock")

    bad = out_of_range(instant, arrived)
    refusals.add(bad, explain, record)
    twice = record[1:] == record[:-1]
    refusals.add(twice, lambda _: Invalid("there are two times; send one timestamp, or one age"), record)
    time.put(record, np.where(bad, arrived, instant))
    untimed.put(record, False)
    return time, untimed


@kernel
def _to_instants(number: Floats, is_age: Mask, arrived: Instants, unit: Floats, instant: Floats) -> None:
    for item in range(len(number)):
        if not is_age[item]:
            instant[item] = np.rint(number[item] * unit[item])
        elif number[item] >= 0:
            instant[item] = np.rint(arrived[item] - number[item] * 1e6)
        else:
            instant[item] = np.nan


def _read_spelled(texts: pa.Array, zone: str, arrivals: Instants) -> Any:
    """All at once, if they are alike: all with offsets, or all without and none in a skipped hour."""
    with suppress(pa.ArrowInvalid):
        strings = texts.cast(pa.string())
        if _OFFSET.match(strings[0].as_py()):
            return np.floor_divide(strings.cast(pa.timestamp("ns", "UTC")).cast(pa.int64()), 1_000)
        local, name = strings.cast(pa.timestamp("us")), str(times.parse_zone(zone))
        early, late = (
            pc.assume_timezone(local, name, ambiguous=fold).cast(pa.int64()).to_numpy()
            for fold in ("earliest", "latest")
        )
        return np.where(abs(early - arrivals) <= abs(late - arrivals), early, late)
    return list(map(_read_iso, texts.to_pylist(), repeat(zone), arrivals.tolist()))


def _read_iso(text: bytes, zone: str, arrival: int) -> float:
    try:
        moment = datetime.fromisoformat(text.decode().replace("\\u002B", "+"))  # as .NET writes it
    except ValueError:
        return np.nan
    if moment.tzinfo:
        return times.from_datetime(moment)
    # A local time occurs twice when the clocks go back, and a live reading means the nearer one.
    local = moment.replace(tzinfo=times.parse_zone(zone))
    return min(
        (times.from_datetime(local.replace(fold=fold)) for fold in (0, 1)), key=lambda at: abs(at - arrival)
    )
