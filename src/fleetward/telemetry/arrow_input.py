"""Reads Arrow record batches into sorted runs.

A batch has `device` and `time`, and either a column for each metric or, in the long form, `metric` and any of
`value`, `flag`, `text` and `integer`. Nulls and NaN are gaps.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetward import times
from fleetward.errors import Invalid
from fleetward.limits import Limit
from fleetward.readings import Kind
from fleetward.telemetry.runs import Columns, Floats, Ints, Run, series_keys, sort_rows
from fleetward.telemetry.tiers import BEGINNING, END

TEXT_BYTES = Limit("load_text_bytes", 256 << 20, "bytes of text in one batch of a bulk load")

_NUMERIC = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_null
_TEXTS = {pa.string(), pa.large_string(), pa.string_view()}
_LONG_VALUES = ("value", "flag", "text", "integer")
# Few enough to be sorted within the processor's cache.
_ROWS_AT_ONCE = 1 << 17
_VALUES_AT_ONCE = 1 << 20
_EXACT = 2**53
# From 1973 to 2286. Anything else is far more likely to be in another unit.
_EPOCH_MILLISECONDS = 10**11, 10**13


class Numbering:
    """Numbers names as they appear, so that nothing is registered until all rows are known to be good."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self._dictionary: tuple[pa.Array, Ints] | None = None

    def of(self, name: str) -> int:
        return self.numbers.setdefault(name, len(self.numbers))

    def named(self, numbers: Any) -> dict[int, str]:
        """The names of those that occur; a column's dictionary may hold others."""
        names = list(self.numbers)
        return {number: names[number] for number in np.bincount(numbers).nonzero()[0].tolist()}

    def of_column(self, column: pa.Array, title: str) -> Ints:
        encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
        if encoded.null_count or encoded.dictionary.null_count:
            raise Invalid(f"a row has no {title}")
        if self._dictionary is None or not self._dictionary[0].equals(encoded.dictionary):
            names = encoded.dictionary.cast(pa.string()).to_pylist()
            self._dictionary = encoded.dictionary, np.array([self.of(name) for name in names], np.int64)
        return self._dictionary[1].take(encoded.indices.to_numpy())  # type: ignore[no-any-return]


class ArrowInput:
    """The keys of its runs are made of the numbers in `devices` and `metrics`."""

    def __init__(self, timezone: str | None) -> None:
        self.devices, self.metrics = Numbering(), Numbering()
        self.count = 0
        self._zone = None if timezone is None else str(times.parse_zone(timezone))

    def runs(self, batch: pa.RecordBatch) -> Iterator[Run]:
        names = batch.schema.names
        if "device" not in names or "time" not in names or len(set(names)) < max(len(names), 3):
            raise Invalid(
                f"readings need the columns device, time and one for each metric, once each; got {names}"
            )
        rows = max(1, min(_ROWS_AT_ONCE, _VALUES_AT_ONCE // len(names)))
        try:
            for offset in range(0, len(batch), rows):
                some = batch.slice(offset, rows)
                device, time = self.devices.of_column(some["device"], "device"), self._times(some["time"])
                values = {name: some[name] for name in names if name not in ("device", "time")}
                found = (
                    self._long(device, time, values)
                    if "metric" in values
                    else self._wide(device, time, values)
                )
                yield from filter(len, found)
        except pa.ArrowException as error:
            raise Invalid(f"the readings cannot be loaded: {error}") from None

    def _wide(self, device: Ints, time: Ints, arrays: dict[str, pa.Array]) -> Iterator[Run]:
        full: dict[int, Floats] = {}
        for name, array in arrays.items():
            columns, present = _values(name, array)
            if present is None and len(columns) == 1:
                full[self.metrics.of(name)] = columns["value"]
            else:
                yield self._sorted(series_keys(self.metrics.of(name), device), time, columns, present)
        # Columns without gaps, which most are, share one sort.
        if full:
            self.count += len(time) * len(full)
            run = sort_rows(device, {"time": time, "row": np.arange(len(time))})
            ids, value = sorted(full), np.empty((len(full), len(run)))
            for id, into in zip(ids, value, strict=True):
                full[id].take(run.columns["row"], out=into, mode="clip")
            yield Run.of(
                series_keys(np.c_[ids], run.keys).ravel(),
                np.append(np.c_[: value.size : len(run)] + run.begin, value.size),
                {"time": np.tile(run.columns["time"], len(full)), "value": value.ravel()},
            )

    def _long(self, device: Ints, time: Ints, arrays: dict[str, pa.Array]) -> Iterator[Run]:
        keys = series_keys(self.metrics.of_column(arrays.pop("metric"), "metric"), device)
        if not arrays or arrays.keys() - set(_LONG_VALUES):
            raise Invalid(f"beside `metric`, values go in {', '.join(_LONG_VALUES)}; got {list(arrays)}")
        found = [
            _integers(array) if name == "integer" else _values(name, array)
            for name, array in arrays.items()
            if array.null_count < len(array)
        ]
        if len(found) == 1:
            yield self._sorted(keys, time, *found[0])
        elif found:
            masks = [np.ones(len(time), np.bool_) if present is None else present for _, present in found]
            if np.sum(masks, axis=0).max() > 1:
                raise Invalid(f"a row has a value in more than one of {', '.join(arrays)}")
            columns = {
                name: np.select(masks, [each.get(name, np.uint8(0)) for each, _ in found])
                for name in ("value", "kind")
            }
            if texts := [each["text"] for each, _ in found if "text" in each]:
                columns["text"] = pc.coalesce(*texts)
            yield self._sorted(keys, time, columns, np.any(masks, axis=0))

    def _times(self, array: pa.Array) -> Ints:
        if array.null_count:
            raise Invalid("a row has no time")
        if pa.types.is_integer(array.type):
            low, high = (scalar.as_py() for scalar in pc.min_max(array).values())
            if low < _EPOCH_MILLISECONDS[0] or high >= _EPOCH_MILLISECONDS[1]:
                raise Invalid(
                    f"times from {low} to {high} do not look like epoch milliseconds; send timestamps"
                )
            return array.to_numpy().astype(np.int64) * times.MILLISECOND  # type: ignore[no-any-return]
        if pa.types.is_date(array.type):
            array = array.cast(pa.timestamp("us"))
        elif _is_text(array.type):
            array = array.cast(pa.timestamp("us", "UTC"))
        if not pa.types.is_timestamp(array.type):
            raise Invalid(f"`time` is of type {array.type}; send timestamps")
        if array.type.tz is None:
            if self._zone is None:
                raise Invalid(
                    "the times have no time zone; give one, such as timezone='UTC'", needs="timezone"
                )
            array = pc.assume_timezone(array, self._zone)
        options = pc.CastOptions(pa.timestamp("us", array.type.tz), allow_time_truncate=True)
        time: Ints = pc.cast(array, options=options).view(pa.int64()).to_numpy()
        if time.min() < BEGINNING or time.max() >= END:
            raise Invalid("a time is outside the years 2 to 9998; is its unit right?")
        return time

    def _sorted(self, keys: Ints, time: Ints, columns: Columns, present: Any) -> Run:
        columns = {"time": time, **columns}
        if present is not None:
            rows = np.flatnonzero(present)
            keys, columns = keys[rows], {name: column.take(rows) for name, column in columns.items()}
        self.count += len(keys)
        return sort_rows(keys, columns)


def _is_text(kind: pa.DataType) -> bool:
    return kind in _TEXTS


def _present(array: pa.Array) -> Any:
    return array.is_valid().to_numpy(zero_copy_only=False) if array.null_count else None


def _values(name: str, array: pa.Array) -> tuple[Columns, Any]:
    """The columns of readings, and a mask of the rows that hold one (None for all)."""
    if pa.types.is_dictionary(array.type):
        if _is_text(array.type.value_type):
            lengths = pc.binary_length(array.dictionary.cast(pa.string())).take(array.indices)
            TEXT_BYTES.check(pc.sum(lengths, min_count=0).as_py())
        array = array.dictionary_decode()
    if _is_text(array.type):
        value, kind = np.full(len(array), np.nan), np.full(len(array), Kind.TEXT, np.uint8)
        return {"value": value, "kind": kind, "text": array.cast(pa.string())}, _present(array)
    if pa.types.is_decimal(array.type):
        digits = array.cast(pa.string())
        if array.type.scale == 0:
            return _integers(digits)
        array = digits.cast(pa.float64())
    if not any(is_(array.type) for is_ in _NUMERIC):
        raise Invalid(f"the column {name!r} is of type {array.type}; readings are numbers, booleans or text")
    value = array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if pa.types.is_boolean(array.type):
        return {"value": value, "kind": np.full(len(array), Kind.BOOLEAN, np.uint8)}, _present(array)
    if pa.types.is_integer(array.type) and (np.abs(value) >= _EXACT).any():
        return _integers(array.cast(pa.string()))
    if (finite := np.isfinite(value)).all():
        return {"value": value}, None
    if np.isinf(value).any():
        raise Invalid(f"the column {name!r} holds an infinite number")
    return {"value": value}, finite


def _integers(digits: pa.Array) -> tuple[Columns, Any]:
    digits = digits.cast(pa.string())
    if not pc.all(pc.match_substring_regex(digits, r"^(0|-?[1-9][0-9]{0,299})$"), min_count=0).as_py():
        raise Invalid("the column 'integer' holds something other than a whole number")
    value = digits.cast(pa.float64()).to_numpy(zero_copy_only=False)
    big = np.abs(value) >= _EXACT
    kind = np.where(big, Kind.INTEGER, Kind.NUMBER).astype(np.uint8)
    return {"value": value, "kind": kind, "text": pc.if_else(big, digits, None)}, _present(digits)
