"""Turns JSON values into unsorted terms and postings, a column at a time."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, compress, count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fleetward.fleet.query.leaves import NUMBER, Leaf, fold, scalars, spell
from fleetward.fleet.sets import Ids
from fleetward.fleet.sources import Column


@dataclass(frozen=True)
class Draft:
    """Device `ids[n]` has the term in row `rows[n]` of `terms`.

    A term has `field` (a position in `fields`), `number` (NaN unless it is shaped like one), `folded`,
    `text` (empty where it equals `folded`) and `is_number`.
    """

    fields: list[str]
    terms: pa.Table
    rows: NDArray[np.uint32]
    ids: Ids


def draft(columns: Iterable[Column]) -> Draft:
    """Finds the same values as `leaves` does."""
    fields: dict[str, int] = {}
    term_fields, rows, owners = array("I"), array("I"), array("I")
    terms: list[Leaf] = []
    for field, ids, values in chain.from_iterable(map(_flatten, columns)):
        codes = dict(zip(dict.fromkeys(values), count(len(terms))))
        terms += codes
        term_fields += array("I", [fields.setdefault(field, len(fields))]) * len(codes)
        rows.fromlist(list(map(codes.__getitem__, values)))
        owners += array("I", ids)
    table = _terms(np.frombuffer(term_fields, np.uint32), terms)
    return Draft(list(fields), table, np.frombuffer(rows, np.uint32), np.frombuffer(owners, np.uint32))


def _flatten(column: Column) -> Iterator[Column]:
    """Columns that hold only text and numbers."""
    field, ids, values = column
    kinds = set(map(type, values))
    if kinds <= {str, int, float}:
        yield column
    elif kinds == {bool}:
        yield Column(field, ids, list(map(("false", "true").__getitem__, values)))
    elif kinds == {dict}:
        yield from _flatten_objects(column)
    else:
        nested = [isinstance(value, dict) for value in values]
        found = [(device, leaf) for device, value in zip(ids, values, strict=True) for leaf in scalars(value)]
        yield Column(field, [device for device, _ in found], [leaf for _, leaf in found])
        yield from _flatten_objects(
            Column(field, list(compress(ids, nested)), list(compress(values, nested)))
        )


def _flatten_objects(column: Column) -> Iterator[Column]:
    # Objects with the same keys are transposed together, which takes no Python step for each value.
    shapes = defaultdict(list)
    for position, keys in enumerate(map(tuple, column.values)):
        shapes[keys].append(position)
    for keys, positions in shapes.items():
        ids = array("I", list(map(column.ids.__getitem__, positions)))
        flat = list(chain.from_iterable(map(dict.values, map(column.values.__getitem__, positions))))
        for place, key in enumerate(keys):
            yield from _flatten(Column(f"{column.field}.{key}", ids, flat[place :: len(keys)]))


def _terms(fields: NDArray[np.uint32], values: list[Leaf]) -> pa.Table:
    text = pa.array([value if type(value) is str else spell(value) for value in values], pa.large_string())
    folded = pc.ascii_lower(text)
    unusual = pc.match_substring_regex(text, "[^!-~]")
    if unusual.true_count:
        refolded = pa.array(list(map(fold, text.filter(unusual).to_pylist())), pa.large_string())
        folded = pc.replace_with_mask(folded, unusual, refolded)
    numeric = pc.match_substring_regex(folded, f"^(?:{NUMBER.pattern})$")
    return pa.table(
        {
            "field": fields,
            "number": pc.if_else(numeric, folded, "nan").cast(pa.float64()),
            "folded": folded,
            "text": pc.if_else(pc.equal(text, folded), "", text),
            "is_number": pa.array([type(value) is not str for value in values], pa.bool_()),
        }
    )
