"""Turns a page of rows into a table of readings."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetward import times
from fleetward.databases.values import Layout
from fleetward.errors import FleetwardError, Invalid
from fleetward.files.zones import Times, both_readings
from fleetward.fleet import is_device_name
from fleetward.telemetry import check_metric_name

#: An epoch number below each of these is in seconds, in milliseconds; else in microseconds.
_EPOCH_UNITS = ((10**11, times.SECOND), (10**14, times.MILLISECOND))


@dataclass(frozen=True)
class Rows:
    """`readings` has `device`, `time` and the values.

    `latest` differs from `time` only in a repeated hour.
    """

    readings: pa.Table
    time: Times
    latest: Times
    has_repeated_hour: bool


def instants(column: pa.ChunkedArray, layout: Layout) -> tuple[Times, Times]:
    """Each time by its first and by its second meaning."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        number = column.to_numpy()
        unit = np.select(
            [np.abs(number) < bound for bound, _ in _EPOCH_UNITS], [unit for _, unit in _EPOCH_UNITS], 1
        )
        return ((number * unit).round().astype(np.int64),) * 2
    if not pa.types.is_timestamp(column.type):
        zoned = (
            pa.types.is_string(column.type)
            and pc.match_substring_regex(column[:1], r":.*(Z|[-+][\d:]+)$")[0].as_py()
        )
        try:
            column = column.cast(
                pa.timestamp("ns" if pa.types.is_string(column.type) else "us", "UTC" if zoned else None)
            )
        except pa.ArrowException as error:
            raise Invalid(
                f"{layout.time_column} must hold times, ISO 8601 text or epoch numbers: {error}"
            ) from None
    given: Times = column.cast(pa.timestamp("us", column.type.tz), safe=False).cast(pa.int64()).to_numpy()
    if column.type.tz:
        return given, given
    if not layout.timezone:
        raise Invalid(f"the times in {layout.time_column} have no zone; pass --timezone", needs="timezone")
    return both_readings(given, times.parse_zone(layout.timezone))


def convert(page: pa.Table, layout: Layout) -> Rows:
    """A device or metric name that cannot be used is null."""
    columns = iter(page.columns)
    first, second = instants(next(columns), layout)
    device = _names(
        next(columns) if layout.device_column else pa.chunked_array([pa.repeat(layout.device, len(page))])
    )
    named = {"metric": _names(next(columns), _is_metric_name)} if layout.metric_column else {}
    values = dict(zip(["value"] if named else layout.value_columns, map(_finite, columns), strict=True))
    time, repeated = first.copy(), np.flatnonzero(first < second)
    # Of two rows of a series with the same local time, the second came after the clocks went back.
    seen = set()
    for row, *series in zip(
        repeated, *(column.take(repeated).to_pylist() for column in (device, *named.values())), strict=True
    ):
        if (first[row], *series) in seen:
            time[row] = second[row]
        seen.add((first[row], *series))
    readings = pa.table(
        {"device": device, "time": pa.array(time, pa.timestamp("us", "UTC")), **named, **values}
    )
    return Rows(readings, time, np.maximum(first, second), len(repeated) > 0)


def _is_metric_name(name: str) -> bool:
    with suppress(FleetwardError):
        check_metric_name(name)
        return True
    return False


def _names(column: pa.ChunkedArray, is_usable: Callable[[str], bool] = is_device_name) -> pa.DictionaryArray:
    if column.type == pa.uuid():
        column = pa.chunked_array([[value and str(value) for value in column.to_pylist()]], pa.string())
    encoded = column.cast(pa.string()).combine_chunks().dictionary_encode()
    names = [name.strip() for name in encoded.dictionary.to_pylist()]
    usable = pa.array([is_usable(name) for name in names], pa.bool_()).take(encoded.indices)
    return pa.DictionaryArray.from_arrays(
        pc.if_else(usable, encoded.indices, None), pa.array(names, pa.string())
    )


def _finite(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type) and pc.any(infinite := pc.is_inf(column)).as_py():
        return pc.if_else(infinite, None, column)
    return column
