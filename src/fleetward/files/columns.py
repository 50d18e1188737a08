"""A block of rows with named columns: what each format is read into."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

#: Spellings of "no value", when they stand among numbers.
MISSING = r"(?i)^(nan|na|n/a|#n/a|null|none|nil|unavailable|unknown|-+|\?)$"
CELLS_IN_BLOCK = 2**20


@dataclass(frozen=True)
class Column:
    #: Null where empty. CSV and Excel give strings, the other formats any type.
    cells: pa.Array
    #: Which strings are text whatever they look like: JSON's, Parquet's, and quoted ones. None if none is.
    literal: NDArray[np.bool_] | None = None

    def text(self) -> pa.StringArray:
        cells = self.cells
        if pa.types.is_floating(cells.type):
            # Written out in full: a float's shortest spelling has an exponent.
            cells = pc.if_else(pc.less(pc.abs(cells), 1e20), cells, None).cast(
                pa.decimal128(38, 9), safe=False
            )
            return pc.utf8_rtrim(pc.utf8_rtrim(cells.cast(pa.string()), "0"), ".")
        return cells.cast(pa.string())


@dataclass(frozen=True)
class Block:
    lines: NDArray[np.int64]
    columns: dict[str, Column]

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, heading: str) -> Column:
        """A line of JSON may lack any key."""
        return self.columns.get(heading) or Column(pa.nulls(len(self), pa.string()))


def mask(flags: pa.BooleanArray) -> NDArray[np.bool_]:
    """Null counts as false."""
    return np.asarray(flags.fill_null(False).to_numpy(zero_copy_only=False))


def string_buffers(cells: pa.StringArray) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """For a kernel: the bytes, and where each cell starts and the last one ends."""
    _, offsets, content = cells.buffers()
    text = np.frombuffer(content or b"", np.uint8)
    ends = np.frombuffer(offsets, np.int32)[cells.offset : cells.offset + len(cells) + 1]
    # Arrow's memory may be writable or not, and a kernel would be compiled for each.
    text.flags.writeable = ends.flags.writeable = False
    return text, ends
