"""Searches by query, and sums up the values of a field over a set of devices."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field
from pyroaring import AbstractBitMap, BitMap

from fleetward.errors import Invalid
from fleetward.fleet.completion import Completions, complete
from fleetward.fleet.query import Term
from fleetward.fleet.query.conditions import Exists
from fleetward.fleet.query.fields import GROUP_FIELD, resolve_field
from fleetward.fleet.query.leaves import fold
from fleetward.fleet.sets import union
from fleetward.fleet.sources import COMMON, source_of
from fleetward.fleet.views import FleetView, Views
from fleetward.values import Value

PERCENTS = (1, 5, 25, 50, 75, 95, 99)


class Bucket(Value):
    value: str
    count: int


class Facet(Value):
    field: str
    buckets: list[Bucket] = Field(description="The most common values first.")
    distinct: int
    missing: int = Field(description="Devices with no value in the field.")


class Percentile(Value):
    percent: float
    value: float


class Numbers(Value):
    count: int
    sum: float
    sum_of_squares: float
    minimum: float
    maximum: float
    average: float
    variance: float = Field(description="Of the population.")
    standard_deviation: float
    percentiles: list[Percentile]


class Statistics(Value):
    field: str
    count: int = Field(description="Devices with a value in the field.")
    distinct: int
    numbers: Numbers | None = Field(description="Of the values that are numbers, if any are.")


class Search:
    def __init__(self, views: Views) -> None:
        self._views = views

    def match(self, query: str, strict: bool = True) -> BitMap:
        """Unless `strict`, a group that does not exist counts as empty."""
        return self._views.ask(lambda view: BitMap(view.match(view.check_query(query, strict))))

    def fields(self) -> list[str]:
        """The fields in which devices have had values lately."""
        found = self._views.ask(
            lambda view: set().union(*(view.edition(source).fields() for source in COMMON))
        )
        return sorted({*found, GROUP_FIELD})

    def complete(self, text: str, limit: int = 20) -> Completions:
        """What could follow `text`, a query typed up to the cursor."""
        return complete(text, limit, self._views.fields, self.fields, self._common_values)

    def facets(self, devices: AbstractBitMap, field: str, limit: int = 10) -> Facet:
        field, values, count = self._tally(devices, field)
        buckets = [Bucket(value=value, count=count) for value, count in _most_common(values, limit)]
        return Facet(field=field, buckets=buckets, distinct=len(values), missing=len(devices) - count)

    def statistics(
        self, devices: AbstractBitMap, field: str, percents: Sequence[float] = PERCENTS
    ) -> Statistics:
        if not all(0 <= percent <= 100 for percent in percents):
            raise Invalid("a percentile is between 0 and 100")
        field, values, count = self._tally(devices, field)
        numbers = values.filter(pc.less(pc.abs(values["number"]), _LARGEST))
        summary = _summarise(numbers, percents) if len(numbers) else None
        return Statistics(field=field, count=count, distinct=len(values), numbers=summary)

    def _tally(self, devices: AbstractBitMap, name: str) -> tuple[str, pa.Table, int]:
        """The field, the count of each of its values, and how many of the devices have any."""
        field = resolve_field(name, self._views.fields)

        def count(view: FleetView) -> tuple[str, pa.Table, int]:
            if field != GROUP_FIELD:
                edition = view.edition(source_of(field))
                having = edition.find(Term(field, Exists())).intersection_cardinality(devices)
                return field, edition.count_values(field, devices), having
            sets = view.members(view.tree.groups)
            counts = pa.array(
                [found.intersection_cardinality(devices) for found in sets.values()], pa.int64()
            )
            table = pa.table(
                {"value": pa.array(sets, pa.string()), "number": np.full(len(sets), np.nan), "count": counts}
            )
            return field, table.filter(pc.greater(counts, 0)), len(union(sets.values()) & devices)

        return self._views.ask(count)

    def _common_values(self, field: str, prefix: str, limit: int) -> list[tuple[str, int]]:
        def find(view: FleetView) -> list[tuple[str, int]]:
            if field != GROUP_FIELD:
                values = view.edition(source_of(field)).count_values(field, view.among, fold(prefix))
                return _most_common(values, limit)
            names = sorted(name for name in view.tree.groups if fold(name).startswith(fold(prefix)))
            return [(name, len(members)) for name, members in view.members(names[:limit]).items()]

        return self._views.ask(find)


#: The squares of larger numbers overflow.
_LARGEST = 1e140


def _most_common(values: pa.Table, limit: int) -> list[tuple[str, int]]:
    if not len(values):
        return []
    top = values.take(pc.select_k_unstable(values, limit, [("count", "descending"), ("value", "ascending")]))
    return list(zip(top["value"].to_pylist(), top["count"].to_pylist(), strict=True))


def _summarise(table: pa.Table, percents: Sequence[float]) -> Numbers:
    values = np.repeat(table["number"].to_numpy(), table["count"].to_numpy())
    variance = float(values.var())
    return Numbers(
        count=len(values),
        sum=values.sum(),
        sum_of_squares=np.square(values).sum(),
        minimum=values.min(),
        maximum=values.max(),
        average=values.mean(),
        variance=variance,
        standard_deviation=math.sqrt(variance),
        percentiles=[
            Percentile(percent=percent, value=value)
            for percent, value in zip(percents, np.percentile(values, percents), strict=True)
        ],
    )
