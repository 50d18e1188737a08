"""Answers series queries: finds what their names mean now, then gathers the buckets or the readings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from pyroaring import FrozenBitMap

from fleetward import times
from fleetward.errors import Invalid
from fleetward.fleet import Fleet, Selection
from fleetward.limits import Limit
from fleetward.telemetry.aggregation import aggregate
from fleetward.telemetry.buckets import Step
from fleetward.telemetry.cells import Aggregate
from fleetward.telemetry.history import History
from fleetward.telemetry.metrics import Metrics
from fleetward.telemetry.queries import Devices, SeriesParameters
from fleetward.telemetry.runs import Columns, Ints, Run, bitmap, devices_of, merge, metrics_of, plain_values
from fleetward.telemetry.sources import Wanted
from fleetward.telemetry.tiers import BEGINNING, END

POINTS = Limit("query_points", 2_000_000, "points in an answer; use a longer `every`, or export them")
CELLS = Limit("query_cells", 1_000_000_000, "series times buckets in a query; use a longer `every`")

CELLS_AT_ONCE = 1 << 20


class Layer(NamedTuple):
    """Devices that can be read in one pass, as each goes to one series: `labels[rows[i]]` for the i-th."""

    wanted: Wanted
    rows: Ints
    labels: list[str | None]


@dataclass(frozen=True)
class Question:
    """A query with its names and times resolved."""

    metrics: dict[str, FrozenBitMap]
    devices: FrozenBitMap
    by: str | None
    layers: list[Layer]
    start: int
    end: int
    zone: ZoneInfo
    every: str
    step: Step | None  # None for `raw` and `all`
    aggregates: tuple[Aggregate, ...]
    limit: int | None


class Points(NamedTuple):
    """Point i belongs to the series `labels[rows[i]]`. Sorted by row."""

    metric: str
    labels: list[str | None]
    rows: Ints
    columns: Columns


#: The columns of each series, by metric and label.
Answer = dict[tuple[str, str | None], Columns]


class SeriesReader:
    def __init__(self, history: History, metrics: Metrics, fleet: Fleet, clock: times.Clock) -> None:
        self._history, self._metrics, self._fleet, self._clock = history, metrics, fleet, clock

    def devices(self, named: Devices) -> FrozenBitMap:
        if selection := getattr(named, "selection", None):
            if named.device or named.group or named.query is not None:
                raise Invalid("give `selection`, or `device`, `group` and `query`, but not both")
            return FrozenBitMap(self._fleet.selections.resolve(selection))
        if named.query is not None and not named.query.strip():
            raise Invalid("the query is empty; write * for every device")
        devices = FrozenBitMap(map(self._fleet.names.require, named.device))
        if named.group or named.query is not None:
            return devices | self._fleet.selections.resolve(
                Selection(query=named.query, groups=tuple(named.group))
            )
        if not devices:
            raise Invalid("say which devices with `device`, `group` or `query`; query=* is all of them")
        return devices

    def resolve(self, query: SeriesParameters) -> Question:
        now, zone, devices = self._clock(), times.parse_zone(query.tz), self.devices(query)
        metrics = {name: FrozenBitMap(self._metrics.matching(name)) for name in query.metric}
        start, end = query.range(now)
        step = None
        if query.every == "auto":
            first, last = start, end
            if start == BEGINNING or end == END:
                found = self._history.extent(
                    Wanted(devices, FrozenBitMap().union(*metrics.values())), start, end
                )
                first, last = found[0] if start == BEGINNING else start, found[1] if end == END else end
                last = last if start == BEGINNING or end != END else now if start < now else last
            step = Step.fitting(last - first, query.points)
        elif query.every not in ("raw", "all"):
            step = Step.parse(query.every)
        if step and query.slides:
            start = step.floor(start, zone)
        if query.limit and query.every != "raw":
            raise Invalid("`limit` goes with every=raw; for buckets, use `points` or `top`")
        by = query.by or (
            "device" if query.top or (query.device and not query.group and query.query is None) else "none"
        )
        aggregates = tuple(query.agg) or (("avg", "min", "max") if query.every == "auto" else ("avg",))
        question = Question(
            metrics,
            devices,
            None if by == "none" else by,
            self._layers(devices, by),
            start,
            end,
            zone,
            step.name if step else query.every,
            step,
            aggregates,
            query.limit,
        )
        return self._top(question, query.top, query.order == "highest") if query.top else question

    def points(self, question: Question) -> Iterator[Points]:
        """In bounded pieces, each series in order of time unless it is the raw readings of several devices."""
        for metric, ids in question.metrics.items():
            for layer in question.layers:
                wanted = Wanted(layer.wanted.devices, ids)
                if question.every == "raw":
                    yield from self._readings(question, layer, wanted)
                else:
                    yield from self._buckets(question, metric, layer, wanted)

    def answer(self, question: Question) -> Answer:
        pieces: dict[tuple[str, str | None], list[Columns]] = {}
        total = 0
        for metric, labels, rows, columns in self.points(question):
            total += len(rows)
            POINTS.check(total)
            bounds = [0, *((rows[1:] != rows[:-1]).nonzero()[0] + 1).tolist(), len(rows)]
            for a, b in pairwise(bounds):
                piece = {name: column[a:b] for name, column in columns.items()}
                pieces.setdefault((metric, labels[rows[a]]), []).append(piece)
        places = {
            label: place
            for place, label in enumerate(label for layer in question.layers for label in layer.labels)
        }
        metrics = {
            metric: place for place, metric in enumerate(dict.fromkeys(metric for metric, _ in pieces))
        }
        ordered = sorted(pieces, key=lambda key: (metrics[key[0]], places[key[1]]))
        return {key: _joined(pieces[key], question.every == "raw") for key in ordered}

    def _layers(self, devices: FrozenBitMap, by: str) -> list[Layer]:
        if by == "none":
            return [Layer(Wanted(devices), np.zeros(len(devices), np.int64), [None])]
        if by == "device":
            return [Layer(Wanted(devices), np.arange(len(devices)), self._fleet.names.names_of(devices))]
        sets = {
            label: FrozenBitMap(ids)
            for label, ids in sorted(self._fleet.selections.split(devices, by).items())
        }
        if sum(map(len, sets.values())) > len(devices):
            return [_layer({label: ids}) for label, ids in sets.items()]
        return [_layer(sets)]

    def _top(self, question: Question, count: int, highest: bool) -> Question:
        first, name = dict([next(iter(question.metrics.items()))]), question.aggregates[0]
        totals = self.answer(replace(question, metrics=first, every="all", step=None, aggregates=(name,)))
        scores = {
            label: columns[name][0]
            for (_, label), columns in totals.items()
            if not np.isnan(columns[name][0])
        }
        ranked = sorted(scores, key=scores.__getitem__, reverse=highest)[:count]
        places = {label: (layer, row) for layer in question.layers for row, label in enumerate(layer.labels)}
        sets = {}
        for label in ranked:
            layer, row = places[label]
            sets[label] = bitmap(layer.wanted.device_ids[layer.rows == row])
        overlap = len(question.layers) > 1
        return replace(
            question,
            layers=[_layer({label: ids}) for label, ids in sets.items()] if overlap else [_layer(sets)],
        )

    def _buckets(self, question: Question, metric: str, layer: Layer, wanted: Wanted) -> Iterator[Points]:
        start, end = self._history.extent(wanted, question.start, question.end)
        if start >= end:
            return
        if question.step is None:
            edges = np.array([start if question.start == BEGINNING else question.start, end])
        else:
            edges = question.step.edges(start, end, question.zone)
        CELLS.check(len(edges) * len(layer.labels))
        width = max(1, CELLS_AT_ONCE // len(layer.labels))
        for first in range(0, len(edges) - 1, width):
            some = edges[first : first + width + 1]
            clipped = np.minimum(np.maximum(some, question.start), question.end)
            cells = aggregate(
                self._history.shares(wanted),
                layer.wanted.device_ids,
                layer.rows,
                clipped,
                question.aggregates,
            )
            filled = cells.result("count").nonzero()[0]
            if len(filled):
                rows, buckets = np.divmod(filled, len(some) - 1)
                values = {name: cells.result(name)[filled] for name in question.aggregates}
                yield Points(metric, layer.labels, rows, {"time": some[buckets], **values})

    def _readings(self, question: Question, layer: Layer, wanted: Wanted) -> Iterator[Points]:
        span = wanted, question.start, question.end
        for run in (
            [self._history.newest(*span, question.limit)] if question.limit else self._history.scan(*span)
        ):
            for metric in np.unique(metrics_of(run.keys)).tolist():
                part = run[metrics_of(run.keys) == metric]
                rows = layer.rows[layer.wanted.device_ids.searchsorted(devices_of(part.keys))]
                # Renumbered so that the merge sorts by row, and keeps devices apart within it.
                ordered: Run = merge([replace(part, keys=rows << 32 | devices_of(part.keys))])
                rows = np.repeat(ordered.keys >> 32, ordered.end - ordered.begin)
                yield Points(self._metrics.get(metric).name, layer.labels, rows, ordered.columns)


def _layer(sets: dict[Any, FrozenBitMap]) -> Layer:
    wanted = Wanted(FrozenBitMap().union(FrozenBitMap(), *sets.values()))
    rows = np.zeros(len(wanted.devices), np.int64)
    for row, ids in enumerate(sets.values()):
        rows[wanted.device_ids.searchsorted(ids.to_array())] = row
    return Layer(wanted, rows, list(sets))


def _joined(pieces: list[Columns], raw: bool) -> Columns:
    """For readings, `value` becomes Python's own values where some are not plain numbers."""
    if raw:
        pieces = [{"time": piece["time"], "value": plain_values(piece)} for piece in pieces]
    columns = (
        pieces[0]
        if len(pieces) == 1
        else {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    )
    if raw and (columns["time"][1:] < columns["time"][:-1]).any():
        order = np.argsort(columns["time"], kind="stable")
        return {name: column[order] for name, column in columns.items()}
    return columns
