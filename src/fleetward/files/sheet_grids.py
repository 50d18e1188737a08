"""A workbook's sheet as grids of text."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetward.files.grids import Grid
from fleetward.files.rows import HEAD_ROWS
from fleetward.files.workbooks import EXACT_DIGITS, Workbook, cell_text

_ROWS = 20_000


def sheet_grids(workbook: Workbook) -> Iterator[Grid]:
    rows, line = workbook.cells(), 1
    while batch := list(islice(rows, _ROWS)):
        height, width = len(batch), len(batch[0])
        # Below the header a column is mostly of one type, which is turned into text all at once.
        parts = (
            part for column in zip(*batch, strict=True) for part in (column[:HEAD_ROWS], column[HEAD_ROWS:])
        )
        cells = pc.utf8_trim_whitespace(pa.concat_arrays(list(map(_texts, parts))).fill_null(""))
        filled = pc.binary_length(cells).to_numpy().reshape(width, height).any(axis=0)
        (kept,) = np.nonzero(filled)
        if len(kept):
            cells = cells.take((kept[:, None] + np.arange(width) * height).ravel())
            starts, widths = np.arange(len(kept), dtype=np.int32) * width, np.full(len(kept), width, np.int32)
            yield Grid(cells, np.zeros(len(cells), np.bool_), starts, widths, kept + line)
        line += height


def _texts(cells: Sequence[Any]) -> pa.StringArray:
    """`cell_text` of each, but for how a fraction's exponent is spelled."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str}:
        return pa.array(cells, pa.string())
    if kinds == {float}:
        numbers = pa.array(cells, pa.float64())
        if pc.max(pc.abs(numbers)).as_py() < EXACT_DIGITS:
            whole = numbers.cast(pa.int64(), safe=False).cast(pa.string())
            return pc.if_else(pc.equal(pc.trunc(numbers), numbers), whole, numbers.cast(pa.string()))
    if kinds == {datetime}:
        return pc.replace_substring(pa.array(cells, pa.timestamp("us")).cast(pa.string()), ".000000", "")
    return pa.array(list(map(cell_text, cells)), pa.string())
