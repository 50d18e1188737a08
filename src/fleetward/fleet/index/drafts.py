"""Turns documents into unsorted terms and postings, a column at a time."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fleetward.fleet.query.leaves import NUMBER, Leaf, fold, scalars, spell
from fleetward.fleet.sets import Ids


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


def draft(ids: Sequence[int], documents: Sequence[dict[str, Any]]) -> Draft:
    """Finds the same values as `leaves` does."""
    fields: dict[str, int] = {}
    term_fields, rows, owners = array("I"), array("I"), array("I")
    values: list[Leaf] = []
    for field, column_ids, column in _columns(array("I", ids), documents, ""):
        codes = dict(zip(dict.fromkeys(column), count(len(values))))
        values += codes
        term_fields.extend(repeat(fields.setdefault(field, len(fields)), len(codes)))
        rows.fromlist(list(map(codes.__getitem__, column)))
        owners += column_ids
    terms = _terms(np.frombuffer(term_fields, np.uint32), values)
    return Draft(list(fields), terms, np.frombuffer(rows, np.uint32), np.frombuffer(owners, np.uint32))


def _columns(
    ids: "array[int]", documents: Sequence[dict[str, Any]], prefix: str
) -> Iterator[tuple[str, "array[int]", Sequence[Leaf]]]:
    # Documents with the same keys are transposed together, which takes no Python step for each value.
    shapes = defaultdict(list)
    for position, keys in enumerate(map(tuple, documents)):
        shapes[keys].append(position)
    for keys, positions in shapes.items():
        owners = array("I", list(map(ids.__getitem__, positions)))
        columns = zip(*map(dict.values, map(documents.__getitem__, positions)), strict=True)
        for key, column in zip(keys, columns, strict=True):
            kinds = set(map(type, column))
            if kinds <= {str, int, float}:
                yield prefix + key, owners, column
            elif kinds == {bool}:
                yield prefix + key, owners, list(map(("false", "true").__getitem__, column))
            elif kinds == {dict}:
                yield from _columns(owners, column, f"{prefix}{key}.")
            else:
                yield from _mixed_columns(owners, column, prefix + key)


def _mixed_columns(
    ids: "array[int]", column: Sequence[Any], field: str
) -> Iterator[tuple[str, "array[int]", Sequence[Leaf]]]:
    nested_ids, nested, plain_ids, plain = array("I"), [], array("I"), []
    for device, value in zip(ids, column, strict=True):
        if isinstance(value, dict):
            nested_ids.append(device)
            nested.append(value)
        elif value is not None:
            for leaf in scalars(value):
                plain_ids.append(device)
                plain.append(leaf)
    yield field, plain_ids, plain
    yield from _columns(nested_ids, nested, field + ".")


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
