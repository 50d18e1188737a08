"""An immutable index of some devices.

Terms are sorted by field, then those shaped like numbers by value, then the rest by folded text. The ids
of each term's devices lie in that same order in one array, so a value, a prefix and a range are each one
slice of it.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import Final, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyroaring import AbstractBitMap, BitMap

from fleetward.fleet.index.drafts import Draft
from fleetward.fleet.query.conditions import Condition, Exists, Pattern, Range, Words
from fleetward.fleet.sets import Ids, id_mask, id_set, union

#: Whole blocks of the id array are kept as bitmaps once they have been asked for.
BLOCK = 16_384
#: Completion chooses among this many values.
SUGGESTED = 25_000
#: With more fields than this, one pass over all terms is quicker than a search in each field.
MANY_FIELDS = 500

_WORDS_IN_AN_EXPRESSION = 50
_SIDES: Final = "left", "right"
_COULD_START_NUMBER = re.compile(r"(?:-?[0-9][0-9.e+-]*|-)?")


class Span(NamedTuple):
    """The terms of one field: numbers from `start`, other text from `middle`, up to `end`."""

    start: int
    middle: int
    end: int


class Segment:
    def __init__(self, fields: list[str], terms: pa.Table, starts: NDArray[np.intp], ids: Ids) -> None:
        """The devices of term `n` are `ids[starts[n] : starts[n + 1]]`."""
        self._fields, self._terms, self._starts, self._ids = fields, terms, starts, ids
        self._id_limit = int(ids.max(initial=0)) + 1
        self._folded = terms["folded"].chunk(0)
        self._numbers = terms["number"].to_numpy()
        self._phrases = np.flatnonzero(_mask(pc.match_substring(self._folded, " ")))
        field_of = terms["field"].to_numpy()
        edges = np.searchsorted(field_of, np.arange(len(fields) + 1, dtype=np.uint32))
        middles = edges[:-1] + np.bincount(field_of[~np.isnan(self._numbers)], minlength=len(fields))
        spans = map(Span, edges[:-1].tolist(), middles.tolist(), edges[1:].tolist())
        self.spans = {name: span for name, span in zip(fields, spans, strict=True) if span.end > span.start}
        self._blocks: dict[int, BitMap] = {}

    def parts(self) -> tuple[list[str], pa.Table, NDArray[np.intp], Ids]:
        return self._fields, self._terms, self._starts, self._ids

    def draft(self, live: AbstractBitMap) -> Draft:
        """What this holds of the devices in `live`, to be merged into a new segment."""
        keep = id_mask(live, self._id_limit)[self._ids]
        counts = np.add.reduceat(keep, self._starts[:-1], dtype=np.uint32)
        rows = np.repeat(np.arange(np.count_nonzero(counts), dtype=np.uint32), counts[counts > 0])
        return Draft(self._fields, self._terms.filter(pa.array(counts > 0)), rows, self._ids[keep])

    def find(self, fields: list[str], condition: Condition) -> BitMap:
        if len(fields) <= MANY_FIELDS or not isinstance(condition, Words | Pattern):
            spans = filter(None, map(self.spans.get, fields))
            return union(found for span in spans for found in self._find(span, condition))
        searched = np.zeros(len(self._terms), np.bool_)
        for start, _, end in map(self.spans.__getitem__, fields):
            searched[start:end] = True
        if isinstance(condition, Pattern):
            return self._matched(np.flatnonzero(searched), condition.expression())
        candidates = np.isin(self._numbers, list(map(float, condition.numbers)))
        for text in condition.texts:
            candidates |= _mask(pc.match_substring(self._folded, text))
        return self._tested(np.flatnonzero(searched & candidates), condition)

    def _find(self, span: Span, condition: Condition) -> Iterator[BitMap]:
        start, middle, end = span
        match condition:
            case Exists():
                yield self._slice(start, end)
            case Range(order="number"):
                yield self._number_range(span, condition)
            case Range(order="text", low=low, high=high):
                first = middle if low is None else self._seek(span, low, past=not condition.with_low)
                last = end if high is None else self._seek(span, high, past=condition.with_high)
                yield self._slice(first, last)
                yield self._tested(np.arange(start, middle), condition)
            case Range():
                yield self._tested(np.arange(start, end), condition)
            case Words():
                yield from self._words(span, condition)
            case Pattern(prefix=prefix):
                first, last = self._seek(span, prefix), self._seek(span, prefix, past=True, prefix=True)
                expression = condition.expression()
                if condition.is_prefix:
                    yield self._slice(first, last)
                else:
                    yield self._matched(np.arange(first, last), expression)
                if prefix:
                    yield self._matched(self._phrases_in(span), expression)
                if _COULD_START_NUMBER.fullmatch(prefix):
                    yield self._matched(np.arange(start, middle), expression)

    def _words(self, span: Span, condition: Words) -> Iterator[BitMap]:
        start, middle, end = span
        values, texts = self._folded[middle:end], pa.array(condition.texts, pa.large_string())
        yield self._devices(
            middle + _spread(*(np.asarray(pc.search_sorted(values, texts, side), np.intp) for side in _SIDES))
        )
        phrases = self._phrases_in(span)
        for first in range(0, len(texts) if len(phrases) else 0, _WORDS_IN_AN_EXPRESSION):
            some = map(re.escape, condition.texts[first : first + _WORDS_IN_AN_EXPRESSION])
            yield self._matched(phrases, f"(?:^| )(?:{'|'.join(some)})(?: |$)")
        if numbers := list(map(float, condition.numbers)):
            rows = _spread(*(self._numbers[start:middle].searchsorted(numbers, side) for side in _SIDES))
            yield self._tested(start + rows, condition)

    def _number_range(self, span: Span, condition: Range) -> BitMap:
        numbers = self._numbers[span.start : span.middle]
        low, high = condition.bounds
        first, last = 0, len(numbers)
        if low is not None:
            first = int(np.searchsorted(numbers, low, "left" if condition.with_low else "right"))
        if high is not None:
            last = int(np.searchsorted(numbers, high, "right" if condition.with_high else "left"))
        return self._slice(span.start + first, span.start + last)

    def _seek(self, span: Span, text: str, past: bool = False, prefix: bool = False) -> int:
        """Where `text` belongs among the field's terms that are not numbers."""
        length = len(text) if prefix else None
        search = bisect_right if past else bisect_left
        return search(self._folded, text, span.middle, span.end, key=lambda term: term.as_py()[:length])

    def _phrases_in(self, span: Span) -> NDArray[np.intp]:
        first, last = self._phrases.searchsorted((span.middle, span.end))
        return self._phrases[first:last]

    def _matched(self, rows: NDArray[np.intp], expression: str) -> BitMap:
        if not len(rows):
            return BitMap()
        return self._devices(rows[_mask(pc.match_substring_regex(self._folded.take(rows), expression))])

    def _tested(self, rows: NDArray[np.intp], condition: Condition) -> BitMap:
        if not len(rows):
            return BitMap()
        values = self._folded.take(rows).to_pylist(), self._terms["is_number"].take(rows).to_pylist()
        return self._devices(rows[list(map(condition.accepts, *values))])

    def _devices(self, rows: NDArray[np.intp]) -> BitMap:
        starts, ends = self._starts[rows], self._starts[rows + 1]
        if (ends - starts).sum() > 64 * len(rows):
            return union(self._slice(row, row + 1) for row in rows.tolist())
        return id_set(self._ids[_spread(starts, ends)])

    def _slice(self, first_term: int, end_term: int) -> BitMap:
        start, end = int(self._starts[first_term]), int(self._starts[end_term])
        first, last = -(-start // BLOCK), end // BLOCK
        if first >= last:
            return id_set(self._ids[start:end])
        edges = id_set(self._ids[start : first * BLOCK]), id_set(self._ids[last * BLOCK : end])
        return union((*map(self._block, range(first, last)), *edges))

    def _block(self, number: int) -> BitMap:
        if number not in self._blocks:
            self._blocks[number] = id_set(self._ids[number * BLOCK : (number + 1) * BLOCK])
        return self._blocks[number]

    def count_values(self, field: str, among: AbstractBitMap, prefix: str | None = None) -> pa.Table:
        """`value`, `number` and `count`, for each value that a device of `among` has.

        With a folded `prefix`, only for the first values that start with it.
        """
        span = start, middle, end = self.spans[field]
        if prefix is None:
            rows, counts = self._count(start, end, among)
        else:
            first, last = self._seek(span, prefix), self._seek(span, prefix, past=True, prefix=True)
            rows, counts = self._count(first, min(last, first + SUGGESTED), among)
            numeric, tally = self._count(start, middle, among)
            fitting = np.flatnonzero(_mask(pc.starts_with(self._folded.take(numeric), prefix)))[:SUGGESTED]
            rows, counts = np.concatenate((rows, numeric[fitting])), np.concatenate((counts, tally[fitting]))
        return pa.table(
            {"value": self._spelled(rows).cast(pa.string()), "number": self._numbers[rows], "count": counts}
        )

    def split(self, field: str, among: AbstractBitMap) -> Iterable[tuple[str, BitMap]]:
        start, _, end = self.spans.get(field, Span(0, 0, 0))
        rows, _ = self._count(start, end, among)
        sets = (self._slice(row, row + 1) & among for row in rows.tolist())
        return zip(self._spelled(rows).to_pylist(), sets, strict=True)

    def _count(
        self, first_term: int, end_term: int, among: AbstractBitMap
    ) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        starts = self._starts[first_term : end_term + 1]
        hits = id_mask(among, self._id_limit)[self._ids[starts[0] : starts[-1]]]
        counts = np.add.reduceat(hits, starts[:-1] - starts[0], dtype=np.int64)
        return first_term + np.flatnonzero(counts), counts[counts > 0]

    def _spelled(self, rows: NDArray[np.intp]) -> pa.Array:
        text = self._terms["text"].take(rows)
        return pc.if_else(pc.equal(text, ""), self._folded.take(rows), text)


def _spread(starts: NDArray[np.intp], ends: NDArray[np.intp]) -> NDArray[np.intp]:
    """The numbers of each range, one range after another."""
    counts = ends - starts
    return np.asarray((ends - counts.cumsum()).repeat(counts) + np.arange(counts.sum()))


def _mask(flags: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(flags)
