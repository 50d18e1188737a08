"""Streams an answer of any size as a file. Raw readings are read and written out by many workers at once."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyroaring import FrozenBitMap

from fleetward.storage import Storage
from fleetward.telemetry import formats
from fleetward.telemetry.excerpts import Excerpt
from fleetward.telemetry.formats import Format, Piece
from fleetward.telemetry.history import History
from fleetward.telemetry.metrics import Metrics
from fleetward.telemetry.periods import NOBODY
from fleetward.telemetry.questions import Layer, Question
from fleetward.telemetry.series import SeriesReader, raw_points
from fleetward.telemetry.sources import Wanted

#: About so many readings go to one worker at a time. A smaller export is not worth handing out.
ROWS_IN_A_TASK = 1 << 18


class _Task(NamedTuple):
    excerpt: Excerpt
    layer: Layer
    names: dict[int, str]
    schema: pa.Schema
    format: Format
    most_rows: int


class Exports:
    def __init__(self, history: History, series: SeriesReader, metrics: Metrics, storage: Storage) -> None:
        self._history, self._series, self._metrics, self._storage = history, series, metrics, storage

    def stream(self, question: Question, format: Format) -> Iterator[bytes]:
        schema = formats.schema_of(question)
        if question.every == "raw" and not question.limit:
            pieces = self._readings(question, schema, format)
        else:
            pieces = formats.pieces(self._series.points(question), schema, format)
        # Taken now, so that a query over a limit is refused before the answer has begun.
        first = list(islice(pieces, 1))
        return formats.file(chain(first, pieces), schema, format)

    def _readings(self, question: Question, schema: pa.Schema, format: Format) -> Iterator[Piece]:
        ids: FrozenBitMap = NOBODY.union(NOBODY, *question.metrics.values())
        names = {id: self._metrics.get(id).name for id in ids}
        for layer in question.layers:
            excerpts = self._history.excerpts(Wanted(layer.wanted.devices, ids), question.start, question.end)
            tasks = (
                _Task(some, share, names, schema, format, 2 * ROWS_IN_A_TASK)
                for excerpt in excerpts
                for share in [_narrowed(layer, excerpt.wanted)]
                for some in excerpt.slices(ROWS_IN_A_TASK)
            )
            yield from self._run(tasks, sum(excerpt.rows for excerpt in excerpts) > ROWS_IN_A_TASK)

    def _run(self, tasks: Iterable[_Task], hand_out: bool) -> Iterator[Piece]:
        for pieces, rest in self._storage.fanout.map(_write, tasks) if hand_out else map(_write, tasks):
            yield from pieces
            while rest:
                pieces, rest = _write(rest)
                yield from pieces


def _narrowed(layer: Layer, share: Wanted) -> Layer:
    rows = layer.rows[layer.wanted.device_ids.searchsorted(share.device_ids)]
    used, rows = np.unique(rows, return_inverse=True)
    return Layer(share, rows, [layer.labels[row] for row in used.tolist()])


def _write(task: _Task) -> tuple[list[Piece], _Task | None]:
    """Also what is left to do, where readings lie much closer together than was estimated."""
    excerpt, pieces, rows = task.excerpt, list[Piece](), 0
    for reached, run in excerpt.runs():
        pieces += formats.pieces(raw_points(run, task.layer, task.names), task.schema, task.format)
        if (rows := rows + run.weight) > task.most_rows:
            return pieces, task._replace(excerpt=excerpt.within(reached, excerpt.end))
    return pieces, None
