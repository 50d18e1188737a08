"""Sorts drafts into one segment. NumPy and Arrow do the work, without the GIL."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fleetward.fleet.index.drafts import Draft
from fleetward.fleet.index.segment import Segment

_ORDER = [(column, "ascending") for column in ("field", "number", "folded", "text", "is_number")]


def build_segment(drafts: Sequence[Draft]) -> Segment:
    fields: dict[str, int] = {}
    tables = []
    for draft in drafts:
        # A field that no device has any more must not be carried from merge to merge.
        field_of = draft.terms["field"].to_numpy()
        codes = np.zeros(len(draft.fields), np.uint32)
        for used in np.flatnonzero(np.bincount(field_of)).tolist():
            codes[used] = fields.setdefault(draft.fields[used], len(fields))
        tables.append(draft.terms.set_column(0, "field", pa.array(codes[field_of])))
    terms, ranks = _sort_distinct(pa.concat_tables(tables).combine_chunks())
    postings = _sort_postings(drafts, ranks)
    starts = np.searchsorted(postings, np.arange(len(terms) + 1, dtype=np.uint64) << 32)
    return Segment(list(fields), terms, starts, postings.astype(np.uint32))


def _sort_distinct(terms: pa.Table) -> tuple[pa.Table, NDArray[np.uint32]]:
    """The distinct terms in order, and the place among them of each given term."""
    order = pc.sort_indices(terms, _ORDER)
    is_first = np.zeros(len(terms), np.bool_)
    is_first[:1] = True
    for column in terms.drop_columns("number").columns:
        ordered = column.take(order)
        is_first[1:] |= np.asarray(pc.not_equal(ordered[1:], ordered[:-1]))
    ranks = np.empty(len(terms), np.uint32)
    ranks[order.to_numpy()] = np.cumsum(is_first) - 1
    return terms.take(order.filter(pa.array(is_first))).combine_chunks(), ranks


def _sort_postings(drafts: Sequence[Draft], ranks: NDArray[np.uint32]) -> NDArray[np.uint64]:
    """Each holds a term's place in its upper half, and a device's id in the lower."""
    postings = np.empty(sum(len(draft.ids) for draft in drafts), np.uint64)
    filled = first_term = 0
    for draft in drafts:
        part = postings[filled : filled + len(draft.ids)]
        part[:] = ranks[first_term:][draft.rows]
        part <<= 32
        part |= draft.ids
        filled, first_term = filled + len(part), first_term + len(draft.terms)
    postings.sort()
    repeated = postings[1:] == postings[:-1]
    return postings[np.concatenate(([True], ~repeated))] if repeated.any() else postings
