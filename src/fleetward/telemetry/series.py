"""Answers series queries, with buckets or with raw readings."""

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from pyroaring import FrozenBitMap

from fleetward import times
from fleetward.errors import Invalid
from fleetward.fleet import Fleet
from fleetward.limits import Limit
from fleetward.telemetry.buckets import Step
from fleetward.telemetry.history import History
from fleetward.telemetry.metrics import Metrics
from fleetward.telemetry.queries import Devices, SeriesParameters
from fleetward.telemetry.questions import Layer, Question, layers_by, layers_of, named_devices
from fleetward.telemetry.runs import Columns, Ints, Run, bitmap, devices_of, merge, metrics_of, plain_values
from fleetward.telemetry.sources import Wanted
from fleetward.telemetry.tiers import BEGINNING, END, Tier

POINTS = Limit("query_points", 2_000_000, "points in an answer; use a longer `every`, or export them")
CELLS = Limit("query_cells", 1_000_000_000, "series times buckets in a query; use a longer `every`")

CELLS_AT_ONCE = 1 << 20

# Up to so many cells, going through empty buckets is quicker than finding out where the readings are.
_FEW_CELLS = 10_000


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
        return named_devices(self._fleet, named)

    def resolve(self, query: SeriesParameters) -> Question:
        if query.limit and query.every != "raw":
            raise Invalid("`limit` goes with every=raw; for buckets, use `points` or `top`")
        now, zone, devices = self._clock(), times.parse_zone(query.tz), self.devices(query)
        start, end = query.range(now)
        step = None
        if query.every == "auto":
            wanted = Wanted(devices, FrozenBitMap(self._metrics.named(query.metric)))
            step = Step.fitting(self._span(wanted, start, end, now), query.points)
        elif query.every not in ("raw", "all"):
            step = Step.parse(query.every)
        question = Question(
            metrics={name: FrozenBitMap(self._metrics.matching(name)) for name in query.metric},
            devices=devices,
            by=query.apart_by,
            layers=layers_by(self._fleet, devices, query.apart_by),
            start=step.floor(start, zone) if step and query.slides else start,
            end=end,
            zone=zone,
            every=step.name if step else query.every,
            step=step,
            aggregates=tuple(query.agg) or (("avg", "min", "max") if query.every == "auto" else ("avg",)),
            limit=query.limit,
        )
        return self._top(question, query.top, query.order == "highest") if query.top else question

    def points(self, question: Question) -> Iterator[Points]:
        """In bounded pieces. Each series is in order of time, unless it is raw and of several devices."""
        read = self._readings if question.every == "raw" else self._buckets
        for metric in question.metrics:
            for layer in question.layers:
                if layer.wanted.devices:
                    yield from read(question, metric, layer)

    def answer(self, question: Question) -> Answer:
        pieces: dict[str, dict[str | None, list[Columns]]] = {}
        total = 0
        for metric, labels, rows, columns in self.points(question):
            total += len(rows)
            POINTS.check(total)
            if question.every == "raw":
                columns = {"time": columns["time"], "value": plain_values(columns)}
            for a, b in pairwise([0, *((rows[1:] != rows[:-1]).nonzero()[0] + 1).tolist(), len(rows)]):
                piece = {name: column[a:b] for name, column in columns.items()}
                pieces.setdefault(metric, {}).setdefault(labels[rows[a]], []).append(piece)
        return {
            (metric, label): _joined(found[label], question.every == "raw")
            for metric, found in pieces.items()
            for layer in question.layers
            for label in layer.labels
            if label in found
        }

    def _span(self, wanted: Wanted, start: int, end: int, now: int) -> int:
        """An open end reaches as far as the readings do, and from a given start at least until now."""
        if start > BEGINNING and end < END:
            return end - start
        first, last = self._history.extent(wanted, start, end)
        if start > BEGINNING:
            return max(last, now) - start
        return (end if end < END else last) - first

    def _top(self, question: Question, count: int, highest: bool) -> Question:
        metric, name = next(iter(question.metrics)), question.aggregates[0]
        whole = replace(question, step=None, aggregates=(name,))
        scored = []
        for place, layer in enumerate(question.layers):
            for _, _, rows, columns in self._buckets(whole, metric, layer):
                scores = columns[name] * (-1 if highest else 1)
                best = np.argsort(scores, kind="stable")[:count]
                scored += [(scores[at], place, rows[at]) for at in best if not np.isnan(scores[at])]
        sets = {}
        for _, place, row in heapq.nsmallest(count, scored):
            wanted, rows, labels = question.layers[place]
            sets[labels[row]] = bitmap(wanted.device_ids[rows == row])
        return replace(question, layers=layers_of(sets))

    def _buckets(self, question: Question, metric: str, layer: Layer) -> Iterator[Points]:
        wanted, step = Wanted(layer.wanted.devices, question.metrics[metric]), question.step
        start, end, series = question.start, question.end, max(1, len(layer.labels))
        if start == BEGINNING or (step and (end - start) // step.length * series > _FEW_CELLS) or end == END:
            start, end = self._history.extent(wanted, start, end)
        if start >= end:
            return
        if step:
            labels = edges = step.edges(start, end, question.zone)
        else:
            labels = np.array([start if question.start == BEGINNING else question.start])
            edges = np.array([Tier.DAY.floor(start), Tier.DAY.ceil(end)])
        edges = np.minimum(np.maximum(edges, question.start), question.end)
        CELLS.check(len(edges) * series)
        width = max(1, CELLS_AT_ONCE // series)
        for first in range(0, len(edges) - 1, width):
            some = edges[first : first + width + 1]
            cells = self._history.aggregate(wanted, layer.rows, some, question.aggregates)
            if len(filled := cells.result("count").nonzero()[0]):
                rows, buckets = np.divmod(filled, len(some) - 1)
                values: Columns = {name: cells.result(name)[filled] for name in question.aggregates}
                yield Points(metric, layer.labels, rows, {"time": labels[first:][buckets], **values})

    def _readings(self, question: Question, metric: str, layer: Layer) -> Iterator[Points]:
        span = Wanted(layer.wanted.devices, question.metrics[metric]), question.start, question.end
        runs = [self._history.newest(*span, question.limit)] if question.limit else self._history.scan(*span)
        names = {id: self._metrics.get(id).name for id in question.metrics[metric]}
        return (points for run in runs for points in raw_points(run, layer, names))


def raw_points(run: Run, layer: Layer, names: Mapping[int, str]) -> Iterator[Points]:
    metrics, firsts = np.unique(metrics_of(run.keys), return_index=True)
    for metric, (first, end) in zip(metrics.tolist(), pairwise([*firsts, len(run.keys)]), strict=True):
        part = run[np.arange(first, end)]
        rows = layer.rows[layer.wanted.device_ids.searchsorted(devices_of(part.keys))]
        # Keyed anew, so that the merge sorts by row and keeps the devices within it apart.
        ordered = merge([replace(part, keys=rows << 32 | devices_of(part.keys))])
        rows = np.repeat(ordered.keys >> 32, ordered.end - ordered.begin)
        yield Points(names[metric], layer.labels, rows, ordered.columns)


def _joined(pieces: list[Columns], raw: bool) -> Columns:
    columns = pieces[0]
    if len(pieces) > 1:
        columns = {name: np.concatenate([piece[name] for piece in pieces]) for name in columns}
    if raw and (columns["time"][1:] < columns["time"][:-1]).any():
        order = np.argsort(columns["time"], kind="stable")
        return {name: column[order] for name, column in columns.items()}
    return columns
