"""Rows sorted by series and time: the form in which readings and roll-ups are held, merged and passed on."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyroaring import FrozenBitMap

from fleetward.compiled import kernel
from fleetward.readings import EMPTY, Kind, Readings

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

#: `time` is always there. Readings have `value`, and `kind` and `text` only where some row needs them.
Columns = dict[str, Any]

# Text weighs one row for each this many bytes, so that budgets in rows bound memory.
_BYTES_IN_A_ROW = 16


def series_keys(metric: Any, device: Any) -> Ints:
    """A series is one metric of one device. Its key sorts by metric first, as most queries name one."""
    keys: Ints = np.asarray(metric, np.int64) << 32 | np.asarray(device, np.int64)
    return keys


def devices_of(keys: Ints) -> NDArray[np.uint32]:
    return keys.astype(np.uint32)


def metrics_of(keys: Ints) -> NDArray[np.uint32]:
    return (keys >> 32).astype(np.uint32)


def bitmap(ids: NDArray[Any]) -> FrozenBitMap:
    return FrozenBitMap(array("I", ids.astype(np.uint32).tobytes()))


@dataclass(frozen=True, slots=True)
class Part:
    """Ranges of rows, not copied. Range i, which is never empty, is `begin[i]:end[i]` of series `keys[i]`."""

    keys: Ints
    begin: Ints
    end: Ints
    columns: Columns

    def __len__(self) -> int:
        return int((self.end - self.begin).sum())

    def __getitem__(self, ranges: NDArray[Any]) -> "Part":
        return Part(self.keys[ranges], self.begin[ranges], self.end[ranges], self.columns)

    @property
    def weight(self) -> int:
        rows = len(self)
        if "text" not in self.columns:
            return rows
        text = self.columns["text"]
        return rows + int(text.nbytes * rows // len(text) // _BYTES_IN_A_ROW)

    def lasts(self, count: int = 1) -> "Part":
        return Part(self.keys, np.maximum(self.begin, self.end - count), self.end, self.columns)

    def trimmed(self) -> "Part":
        """The same rows, without holding on to columns that are mostly other rows."""
        return merge([self]) if len(self) * 4 < len(self.columns["time"]) else self


@dataclass(frozen=True, slots=True)
class Run(Part):
    """A part with one range for each series, in order of key, and no rows but theirs."""

    @classmethod
    def of(cls, keys: Ints, offsets: Ints, columns: Columns) -> "Run":
        return cls(keys, offsets[:-1], offsets[1:], columns)

    def __len__(self) -> int:
        return len(self.columns["time"])

    @property
    def offsets(self) -> Ints:
        return np.append(self.begin, len(self))

    def readings(self) -> Readings:
        if not len(self):
            return EMPTY
        rows, columns = self.end - self.begin, self.columns
        return Readings(
            np.repeat(devices_of(self.keys), rows),
            np.repeat(metrics_of(self.keys), rows),
            columns["time"],
            columns["value"],
            columns.get("kind", np.zeros(len(self), np.uint8)),
            columns.get("text"),
        )


NO_ROWS = Run.of(np.zeros(0, np.int64), np.zeros(1, np.int64), {"time": np.zeros(0, np.int64)})


def plain_values(columns: Columns) -> NDArray[Any]:
    """The readings as they were sent: floats, or objects if some are not."""
    if "kind" not in columns or not columns["kind"].any():
        return columns["value"]  # type: ignore[no-any-return]
    kind, values = columns["kind"], columns["value"].astype(object)
    flags = kind == Kind.BOOLEAN
    values[flags] = (columns["value"][flags] != 0).tolist()
    if len(rows := np.flatnonzero(kind >= Kind.TEXT)):
        texts = zip(kind[rows].tolist(), columns["text"].take(rows).to_pylist(), strict=True)
        values[rows] = np.array([int(text) if each == Kind.INTEGER else text for each, text in texts], object)
    return values  # type: ignore[no-any-return]


def sort(readings: Readings) -> Run:
    """Of several readings for one series and instant, keeps the last."""
    columns: Columns = {"time": readings.time, "value": readings.value}
    if (readings.kind != Kind.NUMBER).any():
        columns["kind"] = readings.kind
    if readings.text is not None:
        columns["text"] = readings.text
    return sort_rows(series_keys(readings.metric, readings.device), columns)


def sort_rows(keys: Ints, columns: Columns) -> Run:
    slots, found, counts = _count_keys(keys)
    order = np.argsort(found)
    offsets = np.append(0, np.cumsum(counts[order]))
    places = np.empty_like(order)
    places[order] = offsets[:-1]
    return _in_time_order(Run.of(found[order], offsets, _take(columns, _place_rows(slots, places))))


def merge(parts: Sequence[Part]) -> Run:
    """Of several rows for one series and instant, keeps the one from the last part."""
    parts = [part for part in parts if len(part.keys)]
    if not parts:
        return NO_ROWS
    if len(parts) == 1 and isinstance(parts[0], Run):
        return parts[0]
    keys = np.concatenate([part.keys for part in parts])
    rows = np.concatenate([part.end - part.begin for part in parts])
    order = np.argsort(keys, kind="stable")
    offsets = np.append(0, np.cumsum(rows[order]))
    places = np.empty_like(order)
    places[order] = offsets[:-1]
    bounds = np.cumsum([0, *(len(part.keys) for part in parts)])
    targets = [places[a:b] for a, b in pairwise(bounds)]
    names = dict.fromkeys(name for part in parts for name in part.columns)
    columns = {name: _gather(parts, targets, name, int(offsets[-1])) for name in names if name != "text"}
    # Numbers often share a block with other metrics' text.
    if "text" in names and "kind" in columns and (columns["kind"] >= Kind.TEXT).any():
        columns["text"] = _gather(parts, targets, "text", int(offsets[-1]))
    keys = keys[order]
    firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    return _in_time_order(Run.of(keys[firsts], np.append(offsets[firsts], offsets[-1]), _needed(columns)))


def newest(parts: Sequence[Part], count: int) -> Run:
    """So many of the newest rows, and any that share the instant of the oldest of them."""
    if len(run := merge(parts)) <= count:
        return run
    time = run.columns["time"]
    rows = np.flatnonzero(time >= np.partition(time, -count)[-count])
    return sort_rows(np.repeat(run.keys, run.end - run.begin)[rows], _take(run.columns, rows))


def _gather(parts: Sequence[Part], targets: Sequence[Ints], name: str, total: int) -> Any:
    holders = [(part, places) for part, places in zip(parts, targets, strict=True) if name in part.columns]
    if name == "text":
        index, texts, base = np.full(total, -1), [], 0
        for part, places in holders:
            sizes, own = part.end - part.begin, np.arange(len(part))
            starts, text = sizes.cumsum() - sizes, part.columns[name]
            texts.append(
                text if isinstance(part, Run) else text.take(own + np.repeat(part.begin - starts, sizes))
            )
            _copy_ranges(own + base, starts, starts + sizes, index, places)
            base += len(own)
        return pa.concat_arrays(texts).take(pa.array(index, mask=index < 0))
    column = (np.empty if len(holders) == len(parts) else np.zeros)(total, holders[0][0].columns[name].dtype)
    for part, places in holders:
        _copy_ranges(part.columns[name], part.begin, part.end, column, places)
    return column


def _needed(columns: Columns) -> Columns:
    if "kind" in columns and not columns["kind"].any():
        del columns["kind"]
    if "text" in columns and columns["text"].null_count == len(columns["text"]):
        del columns["text"]
    return columns


def _take(columns: Columns, rows: Ints) -> Columns:
    return {name: column.take(rows) for name, column in columns.items()}


def _in_time_order(run: Run) -> Run:
    if _is_in_order(run.columns["time"], run.begin, run.end):
        return run
    rows, offsets = _order_by_time(run.columns["time"], run.begin, run.end)
    return Run.of(run.keys, offsets, _needed(_take(run.columns, rows)))


@kernel
def _count_keys(keys: Ints) -> tuple[NDArray[np.int32], Ints, Ints]:
    """Numbers the keys in order of appearance. Returns each row's number, the keys, and their counts."""
    slots = np.empty(len(keys), np.int32)
    found = np.empty(len(keys), np.int64)
    counts = np.empty(len(keys), np.int64)
    bits = 4
    while 1 << bits < 2 * len(keys):
        bits += 1
    table = np.zeros(1 << bits, np.int32)
    mask, size = len(table) - 1, 0
    for row in range(len(keys)):
        key = keys[row]
        at = (key * 0x61C8864680B583EB >> (64 - bits)) & mask
        while table[at] and found[table[at] - 1] != key:
            at = (at + 1) & mask
        if not table[at]:
            found[size], counts[size] = key, 0
            size += 1
            table[at] = size
        slots[row] = table[at] - 1
        counts[table[at] - 1] += 1
    return slots, found[:size], counts[:size]


@kernel
def _place_rows(slots: NDArray[np.int32], places: Ints) -> Ints:
    index = np.empty(len(slots), np.int64)
    for row in range(len(slots)):
        index[places[slots[row]]] = row
        places[slots[row]] += 1
    return index


@kernel
def _copy_ranges(source: NDArray[Any], begin: Ints, end: Ints, target: NDArray[Any], places: Ints) -> None:
    for i in range(len(begin)):
        rows, into = source[begin[i] : end[i]], target[places[i] :]
        for row in range(len(rows)):
            into[row] = rows[row]


@kernel
def _is_in_order(time: Ints, begin: Ints, end: Ints) -> bool:
    for i in range(len(begin)):
        times, falls = time[begin[i] : end[i]], 0
        for row in range(len(times) - 1):
            falls += times[row + 1] <= times[row]
        if falls:
            return False
    return True


@kernel
def _order_by_time(time: Ints, begin: Ints, end: Ints) -> tuple[Ints, Ints]:
    """The rows to keep, in order, and where each series starts among them.

    A series is mostly a few stretches that are in order already, which are merged in pairs until one is left.
    """
    kept, offsets, size = np.empty(len(time), np.int64), np.zeros(len(begin) + 1, np.int64), 0
    rows, spare, bounds = np.empty_like(kept), np.empty_like(kept), np.empty(len(time) + 2, np.int64)
    for series in range(len(begin)):
        count, stretches = end[series] - begin[series], 0
        for at in range(count):
            rows[at] = row = begin[series] + at
            if at == 0 or time[row] < time[row - 1]:
                bounds[stretches] = at
                stretches += 1
        while stretches > 1:
            bounds[stretches] = bounds[stretches + 1] = count
            for pair in range((stretches + 1) // 2):
                first, middle, last = bounds[2 * pair], bounds[2 * pair + 1], bounds[2 * pair + 2]
                left, right, bounds[pair] = first, middle, first
                for at in range(first, last):
                    if right == last or (left < middle and time[rows[left]] <= time[rows[right]]):
                        spare[at], left = rows[left], left + 1
                    else:
                        spare[at], right = rows[right], right + 1
            rows, spare, stretches = spare, rows, (stretches + 1) // 2
        for at in range(count):
            if at + 1 == count or time[rows[at]] != time[rows[at + 1]]:
                kept[size] = rows[at]
                size += 1
        offsets[series + 1] = size
    return kept[:size], offsets
