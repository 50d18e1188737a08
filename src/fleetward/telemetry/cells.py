"""Aggregates being gathered, from readings and roll-ups alike."""

from collections.abc import Collection
from typing import Any, Literal, get_args

import numpy as np

from fleetward.telemetry import folding
from fleetward.telemetry.runs import Columns, Floats, Ints

Aggregate = Literal["count", "sum", "avg", "min", "max", "first", "last", "increase"]
AGGREGATES: tuple[Aggregate, ...] = get_args(Aggregate)

READING_COLUMNS = ("time", "value", "kind", "text")

# A roll-up's `time` is the start of its bucket, and `first_at` and `last_at` are seconds from there. `others`
# counts the readings that are not numbers. `second` and `before_last` tell a dropout from a reset, so they
# are kept only beside a zero.
_INCREASE = ("numbers", "first", "second", "before_last", "last", "increase")
_NEEDS: dict[Aggregate, tuple[str, ...]] = {
    "count": (),
    "sum": ("sum",),
    "avg": ("sum",),
    "min": ("min",),
    "max": ("max",),
    "first": ("first", "first_at"),
    "last": ("last", "last_at"),
    "increase": _INCREASE,
}
_NO_OFFSETS = np.zeros(0)


def columns_for(aggregates: Collection[Aggregate]) -> tuple[str, ...]:
    """The columns to ask of a source. Each tier has some of them."""
    needed = (name for aggregate in aggregates for name in _NEEDS[aggregate])
    return tuple(dict.fromkeys(("time", "value", "kind", "numbers", "others", *needed)))


def new_carries(count: int) -> Floats:
    return np.full((count, 3), np.nan)


class Cells:
    def __init__(self, size: int, aggregates: Collection[Aggregate]) -> None:
        self._numbers, self._others, self._size = np.zeros(size), np.zeros(size), np.zeros(size)
        self._sum = np.zeros(size) if "sum" in aggregates or "avg" in aggregates else None
        self._increase = np.zeros(size) if "increase" in aggregates else None
        self._extremes = {name: np.full(size, np.inf) for name in ("min", "max") if name in aggregates}
        self._ends = {
            name: (np.zeros(size), np.full(size, np.iinfo(np.int64).max))
            for name in ("first", "last")
            if name in aggregates
        }

    def add(self, columns: Columns, begin: Ints, end: Ints, cell: Ints) -> None:
        """Folds spans of rows into their cells, for every aggregate but `increase`."""
        spans = begin, end, cell
        value: Any = columns.get("value")
        if value is None:
            folding.add(columns["numbers"], *spans, self._numbers)
            if "others" in columns:
                folding.add(columns["others"], *spans, self._others)
        else:
            folding.count(value, "kind" in columns, *spans, self._numbers, self._others)
        if self._sum is not None:
            folding.add(columns.get("sum", value), *spans, self._sum)
        for name, out in self._extremes.items():
            folding.least(columns.get(name, value), *spans, 1.0 if name == "min" else -1.0, out)
        for name, (out, at) in self._ends.items():
            after, sign = columns.get(f"{name}_at", _NO_OFFSETS), 1 if name == "first" else -1
            folding.earliest(columns.get(name, value), columns["time"], after, *spans, sign, out, at)

    def add_increase(
        self, columns: Columns, begin: Ints, end: Ints, cell: Ints, carrier: Ints, carries: Floats
    ) -> None:
        """Each series must come in order of time. Span i goes on from `carries[carrier[i]]`."""
        assert self._increase is not None
        rest = begin, end, cell, carrier, carries, self._increase, self._size
        if "value" in columns:
            folding.increase_of_readings(columns["value"], *rest)
        else:
            folding.increase_of_roll_ups(tuple(columns[name] for name in _INCREASE), *rest)

    def absorb(self, other: "Cells", cells: Ints) -> None:
        """Adds what was gathered from other series. Its cell i belongs in `cells[i]`, and no two in one."""
        self._numbers[cells] += other._numbers
        self._others[cells] += other._others
        if self._sum is not None and other._sum is not None:
            self._sum[cells] += other._sum
        if self._increase is not None and other._increase is not None:
            self._increase[cells] += other._increase
            self._size[cells] = np.maximum(self._size[cells], other._size)
        for name, out in self._extremes.items():
            out[cells] = np.minimum(out[cells], other._extremes[name])
        for name, (out, at) in self._ends.items():
            (value, instant), sign = other._ends[name], 1 if name == "first" else -1
            wins = (instant < at[cells]) | ((instant == at[cells]) & (sign * value < sign * out[cells]))
            out[cells[wins]], at[cells[wins]] = value[wins], instant[wins]

    def result(self, aggregate: Aggregate | Literal["numbers"]) -> Floats:
        """NaN in cells without a number. `numbers` counts like `count`, but leaves out text and events."""
        if aggregate == "numbers":
            return self._numbers
        if aggregate == "count":
            return self._numbers + self._others
        if aggregate in self._extremes:
            values = self._extremes[aggregate] * (1 if aggregate == "min" else -1) + 0.0
        elif aggregate in self._ends:
            values = self._ends[aggregate][0]
        elif aggregate == "increase":
            values = self._tidy(self._increase, self._size)
        else:
            # Numbers of both signs leave more rounding than their sum shows.
            values = self._tidy(self._sum, 16 * np.abs(self._extremes.get("min", np.zeros(len(self._size)))))
            if aggregate == "avg":
                values = values / np.maximum(self._numbers, 1)
        return np.where(self._numbers > 0, values, np.nan)

    def roll_ups(self, time: Ints, carries: Floats) -> Columns:
        """The cells as rows of a tier. They must have gathered every aggregate, each with its own carry."""
        columns: Columns = {"time": time, "numbers": self._numbers}
        if self._others.any():
            columns["others"] = self._others
        for name in ("sum", "min", "max", "first", "last", "increase"):
            columns[name] = self.result(name)
        for name, sign in (("first", 1), ("last", -1)):
            columns[f"{name}_at"] = np.where(self._numbers > 0, sign * self._ends[name][1] - time, 0) / 1e6
        several = self._numbers > 1
        columns["second"] = np.where(several & (columns["first"] == 0), carries[:, folding.SECOND], 0)
        columns["before_last"] = np.where(
            several & (columns["last"] == 0), carries[:, folding.BEFORE_LAST], 0
        )
        return columns

    @staticmethod
    def _tidy(totals: Floats | None, size: Floats) -> Floats:
        assert totals is not None
        folding.tidy(totals, size)
        return totals
