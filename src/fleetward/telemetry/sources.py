"""Reads rows from segments and from runs in memory as one table, in which the last write wins."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from pyroaring import FrozenBitMap

from fleetward.compiled import kernel
from fleetward.telemetry.runs import Columns, Ints, Part, Run, bitmap, devices_of, merge, metrics_of

#: Rows that are held in memory at once, where a job may be of any size.
WINDOW_ROWS = 1 << 20

_SOURCES_AT_ONCE = 24


@dataclass(frozen=True)
class Wanted:
    """Some series: each of the metrics (None for all) of each of the devices."""

    devices: FrozenBitMap
    metrics: FrozenBitMap | None = None

    @classmethod
    def covering(cls, keys: Ints) -> "Wanted":
        return cls(bitmap(devices_of(keys)), bitmap(metrics_of(keys)))

    @cached_property
    def device_ids(self) -> Ints:
        return np.array(self.devices.to_array(), np.int64)

    @cached_property
    def metric_ids(self) -> Ints:
        return np.array(() if self.metrics is None else self.metrics.to_array(), np.int64)

    def among(self, keys: Ints) -> Ints:
        """The indexes of the wanted ones among sorted keys."""
        return _among(keys, self.device_ids, self.metric_ids, self.metrics is None)

    def meets(self, devices: FrozenBitMap, metrics: FrozenBitMap) -> bool:
        return self.devices.intersect(devices) and (self.metrics is None or self.metrics.intersect(metrics))

    def only(self, devices: FrozenBitMap) -> "Wanted":
        return self if len(devices) == len(self.devices) else Wanted(devices, self.metrics)


class Erasure(NamedTuple):
    """Rows that were deleted, but are still in the segments written before."""

    wanted: Wanted
    start: int
    end: int


class Pieces(NamedTuple):
    """The index of a source, by key and time. A piece is rows `begin:end` of a block, all of one series."""

    keys: Ints
    first: Ints
    last: Ints
    block: Ints
    begin: Ints
    end: Ints


class Source(Protocol):
    erasures: Sequence[Erasure]
    start: int
    end: int

    def pieces(self) -> Pieces: ...

    def block(self, block: int, names: Sequence[str]) -> Columns:
        """Those of the named columns that it has."""


class RunSource:
    def __init__(self, run: Run) -> None:
        time = run.columns["time"]
        self.run = run
        self.erasures: Sequence[Erasure] = ()
        self._pieces = Pieces(
            run.keys, time[run.begin], time[run.end - 1], np.zeros_like(run.keys), run.begin, run.end
        )
        self.start = int(self._pieces.first.min())
        self.end = int(self._pieces.last.max()) + 1

    def pieces(self) -> Pieces:
        return self._pieces

    def block(self, block: int, names: Sequence[str]) -> Columns:
        return {name: self.run.columns[name] for name in names if name in self.run.columns}


def read(
    sources: Sequence[Source], wanted: Wanted, start: int, end: int, names: Sequence[str]
) -> Iterator[Part]:
    """`sources` are in the order of writing. Yields each series in order of time, with no instant twice."""
    starts = sorted(source.start for source in sources if start < source.start < end)
    for a, b in pairwise((start, *starts[_SOURCES_AT_ONCE::_SOURCES_AT_ONCE], end)):
        picks = [_Pick.of(source, wanted, a, b) for source in sources if source.start < b and source.end > a]
        if picks := [pick for pick in picks if len(pick.chosen)]:
            yield from _read(picks, a, b, names)


def windows(
    read: Callable[[int, int], Iterable[Part]], start: int, end: int, rows: int, step: int = 1
) -> Iterator[tuple[int, int, list[Part]]]:
    """Cuts a range, at multiples of `step`, into windows of about `rows` rows, and at most twice as many."""
    span = end - start
    while start < end:
        stop = min(end, start + max(step, span - span % step))
        parts, weight = [], 0
        for part in read(start, stop):
            parts.append(part.trimmed())
            weight += parts[-1].weight
            if weight > 2 * rows and stop - start > step:
                reached = max(int(part.columns["time"][part.end - 1].max()) for part in parts)
                span = (min(stop, reached + step) - start) * 2 // 3
                break
        else:
            yield start, stop, parts
            start, span = stop, (stop - start) * rows // max(weight, rows // 16, 1)


class _Pick(NamedTuple):
    source: Source
    pieces: Pieces
    chosen: Ints

    @classmethod
    def of(cls, source: Source, wanted: Wanted, start: int, end: int) -> "_Pick":
        pieces = source.pieces()
        return cls(source, pieces, wanted.among(pieces.keys)).within(start, end)

    def within(self, start: int, end: int) -> "_Pick":
        if start <= self.source.start and self.source.end <= end:
            return self
        return self.where(_overlapping(self.pieces.first, self.pieces.last, self.chosen, start, end))

    def where(self, mask: NDArray[np.bool_]) -> "_Pick":
        return _Pick(self.source, self.pieces, self.chosen[mask])

    @property
    def keys(self) -> Ints:
        return self.pieces.keys[self.chosen]


def _read(picks: list[_Pick], start: int, end: int, names: Sequence[str]) -> Iterator[Part]:
    by_time = sorted(picks, key=lambda pick: pick.source.start)
    tangled, a, b = _tangle(by_time)
    a, b = max(a, start), min(b, end)
    if a >= b:
        yield from _parts(by_time, start, end, names)
        return
    yield from _parts([pick.within(start, a) for pick in by_time], start, a, names)
    yield from _parts(
        [pick.where(~np.isin(pick.keys, tangled)).within(a, b) for pick in by_time], a, b, names
    )
    mixed = [pick.where(np.isin(pick.keys, tangled)) for pick in picks]

    def read_mixed(start: int, end: int) -> Iterator[Part]:
        return _parts([pick.within(start, end) for pick in mixed], start, end, names)

    for _, _, parts in windows(read_mixed, a, b, WINDOW_ROWS):
        if parts:
            yield merge(parts)
    yield from _parts([pick.within(b, end) for pick in by_time], b, end, names)


def _tangle(picks: list[_Pick]) -> tuple[Ints, int, int]:
    """The series that are out of order when the sources are read one after another, and over which range."""
    if all(earlier.source.end <= later.source.start for earlier, later in pairwise(picks)):
        return np.zeros(0, np.int64), 0, 0
    keys = np.concatenate([pick.keys for pick in picks])
    first = np.concatenate([pick.pieces.first[pick.chosen] for pick in picks])
    last = np.concatenate([pick.pieces.last[pick.chosen] for pick in picks])
    conflicts, start, end = _conflicts(keys, first, last, np.argsort(keys, kind="stable"))
    return keys[conflicts], start, end


def _parts(picks: list[_Pick], start: int, end: int, names: Sequence[str]) -> Iterator[Part]:
    for source, pieces, chosen in picks if start < end else ():
        for a, b in pairwise(_changes(pieces.block, chosen).tolist()):
            some = chosen[a:b]
            columns = source.block(int(pieces.block[some[0]]), names)
            part = Part(
                *_clip(columns["time"], pieces.keys, pieces.begin, pieces.end, some, start, end), columns
            )
            for erasure in source.erasures:
                part = without(part, erasure)
            if len(part.keys):
                yield part


def without(part: Part, erasure: Erasure) -> Part:
    hit = erasure.wanted.among(part.keys)
    ranges, begin, end = _clip(
        part.columns["time"], np.arange(len(part.keys)), part.begin, part.end, hit, erasure.start, erasure.end
    )
    bounds = np.column_stack([part.begin, part.end, part.end, part.end])
    bounds[ranges, 1], bounds[ranges, 2] = begin, end
    halves = Part(np.repeat(part.keys, 2), bounds[:, 0::2].ravel(), bounds[:, 1::2].ravel(), part.columns)
    return halves[halves.begin < halves.end]


@kernel
def _search(values: Ints, low: int, high: int, value: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _among(keys: Ints, devices: Ints, metrics: Ints, every_metric: bool) -> Ints:
    found = np.empty(len(keys), np.int64)
    size = at = 0
    while at < len(keys):
        metric = keys[at] >> 32
        stop = _search(keys, at, len(keys), (metric + 1) << 32)
        known = _search(metrics, 0, len(metrics), metric)
        is_wanted = every_metric or (known < len(metrics) and metrics[known] == metric)
        next_device = 0 if is_wanted else len(devices)
        while at < stop and next_device < len(devices):
            device = keys[at] & 0xFFFFFFFF
            if device == devices[next_device]:
                found[size] = at
                size += 1
                at += 1
            elif device < devices[next_device]:
                at = _search(keys, at, stop, metric << 32 | devices[next_device])
            elif next_device + 1 < len(devices) and devices[next_device + 1] >= device:
                next_device += 1
            else:
                next_device = _search(devices, next_device, len(devices), device)
        at = stop
    return found[:size]


@kernel
def _overlapping(first: Ints, last: Ints, chosen: Ints, start: int, end: int) -> NDArray[np.bool_]:
    mask = np.empty(len(chosen), np.bool_)
    for i in range(len(chosen)):
        mask[i] = first[chosen[i]] < end and last[chosen[i]] >= start
    return mask


@kernel
def _changes(blocks: Ints, chosen: Ints) -> Ints:
    bounds = np.empty(len(chosen) + 1, np.int64)
    size = 0
    for i in range(len(chosen)):
        if i == 0 or blocks[chosen[i]] != blocks[chosen[i - 1]]:
            bounds[size] = i
            size += 1
    bounds[size] = len(chosen)
    return bounds[: size + 1]


@kernel
def _clip(
    time: Ints, keys: Ints, begin: Ints, end: Ints, chosen: Ints, start: int, stop: int
) -> tuple[Ints, Ints, Ints]:
    """The keys and rows of the chosen ranges between two instants, leaving out those with none."""
    kept, low, high = (
        np.empty(len(chosen), np.int64),
        np.empty(len(chosen), np.int64),
        np.empty(len(chosen), np.int64),
    )
    size = 0
    for i in chosen:
        low[size] = begin[i] if time[begin[i]] >= start else _search(time, begin[i], end[i], start)
        high[size] = end[i] if time[end[i] - 1] < stop else _search(time, low[size], end[i], stop)
        kept[size] = keys[i]
        size += low[size] < high[size]
    return kept[:size], low[:size], high[:size]


@kernel
def _conflicts(keys: Ints, first: Ints, last: Ints, order: Ints) -> tuple[NDArray[np.bool_], int, int]:
    conflicts = np.zeros(len(keys), np.bool_)
    start, end, key, reached = 1 << 62, -(1 << 62), -1, 0
    for i in order:
        if keys[i] != key:
            key, reached = keys[i], last[i]
        else:
            if first[i] <= reached:
                conflicts[i] = True
                start, end = min(start, first[i]), max(end, reached + 1)
            reached = max(reached, last[i])
    return conflicts, start, end
