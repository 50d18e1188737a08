"""CSV as grids of text in Arrow, a few megabytes at a time.

Arrow's own CSV reader is not used because it forgets which cells were quoted and which line a row
stood on, and takes neither a title nor padding.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fleetward.compiled import kernel
from fleetward.files.columns import string_buffers
from fleetward.files.rows import BAD_QUOTES
from fleetward.files.source import ROW_SIZE, Source

_TAB, _LF, _CR, _SPACE, _QUOTE = b'\t\n\r "'
# With an unsigned index, Numba leaves out its test for one that counts from the end.
_ONE = np.uint64(1)


@dataclass(frozen=True)
class Grid:
    """Rows that hold anything. Row `r` is the `widths[r]` cells from `starts[r]` on."""

    cells: pa.StringArray
    quoted: NDArray[np.bool_]
    starts: NDArray[np.int32]
    widths: NDArray[np.int32]
    lines: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice) -> "Grid":
        return replace(self, starts=self.starts[rows], widths=self.widths[rows], lines=self.lines[rows])

    def row(self, index: int) -> list[str]:
        """For finding the header: cells longer than any heading are cut."""
        return [
            cell[:1000].strip()
            for cell in self.cells.slice(self.starts[index], self.widths[index]).to_pylist()
        ]

    def column(
        self, position: int, keep_empty_quotes: bool = False
    ) -> tuple[pa.StringArray, NDArray[np.bool_]]:
        """The cells, null where empty, and which of them were quoted."""
        taken, taken_ends, quoted = _gather(
            *string_buffers(self.cells), self.quoted, self.starts, self.widths, position
        )
        present = taken_ends[1:] > taken_ends[:-1]
        if keep_empty_quotes:
            present |= quoted
        valid = None if present.all() else pa.py_buffer(np.packbits(present, bitorder="little"))
        cells = pa.StringArray.from_buffers(len(self), pa.py_buffer(taken_ends), pa.py_buffer(taken), valid)
        return cells, quoted & present


def text_grids(source: Source, separator: str) -> Iterator[Grid]:
    rest, line = b"", 1
    for piece in source.pieces():
        text = np.frombuffer(rest + piece + (b"" if piece.endswith((b"\n", b"\r")) else b"\n"), np.uint8)
        most_rows = np.count_nonzero(text <= _CR) + 1
        most_cells = most_rows + np.count_nonzero(text == ord(separator))
        content, offsets = np.empty(len(text), np.uint8), np.zeros(most_cells + 1, np.int32)
        quoted = np.empty(most_cells, np.bool_)
        starts, lines = np.zeros(most_rows + 1, np.int32), np.empty(most_rows, np.int64)
        rows, used, line, broken = _split(text, ord(separator), line, content, offsets, quoted, starts, lines)
        if rows:
            offsets = offsets[: starts[rows] + 1]
            cells = pa.StringArray.from_buffers(
                len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(content)
            )
            widths = np.diff(starts[: rows + 1])
            yield Grid(cells, quoted, starts[:rows], widths, lines[:rows])
        rest = text[used:].tobytes()
        if broken or len(rest) > ROW_SIZE.value:
            break
    if rest:
        raise source.invalid(BAD_QUOTES, line)


@kernel
def _gather(
    text: NDArray[np.uint8],
    ends: NDArray[np.int32],
    quoted: NDArray[np.bool_],
    starts: NDArray[np.int32],
    widths: NDArray[np.int32],
    position: int,
) -> tuple[NDArray[np.uint8], NDArray[np.int32], NDArray[np.bool_]]:
    """One column's bytes, where its cells end, and which were quoted. A short row has it empty."""
    taken_ends, taken_quoted = np.empty(len(starts) + 1, np.int32), np.zeros(len(starts), np.bool_)
    taken_ends[0] = size = 0
    for row in range(len(starts)):
        if position < widths[row]:
            cell = np.uint64(starts[row] + position)
            size += ends[cell + _ONE] - ends[cell]
            taken_quoted[row] = quoted[cell]
        taken_ends[row + 1] = size
    taken = np.empty(size, np.uint8)
    for row in range(len(starts)):
        if position < widths[row]:
            source, target = np.uint64(ends[starts[row] + position]), np.uint64(taken_ends[row])
            for step in range(np.uint64(taken_ends[row + 1] - taken_ends[row])):
                taken[target + step] = text[source + step]
    return taken, taken_ends, taken_quoted


@kernel
def _split(
    text: NDArray[np.uint8],
    separator: int,
    line: int,
    content: NDArray[np.uint8],
    offsets: NDArray[np.int32],
    quoted: NDArray[np.bool_],
    starts: NDArray[np.int32],
    lines: NDArray[np.int64],
) -> tuple[int, int, int, bool]:
    """Fills the arrays from `text`, which must end with a line end. Cells lose their quotes and padding.

    Returns the count of rows, the place and line at which it stopped, and whether a stray quote stopped
    it. Otherwise what is left is a row whose quotes close in the next piece.
    """
    at = size = cells = rows = 0
    end = len(text)
    while at < end:
        row_at, row_line = at, line
        while True:
            while text[at] == _SPACE or (text[at] == _TAB and separator != _TAB):
                at += 1
            quoted[cells] = text[at] == _QUOTE
            if quoted[cells]:
                at += 1
                while at < end and (text[at] != _QUOTE or text[at + 1] == _QUOTE):
                    byte = text[at]
                    if byte == _LF or (byte == _CR and (at + 1 == end or text[at + 1] != _LF)):
                        line += 1
                    content[size] = byte
                    size += 1
                    at += 2 if byte == _QUOTE else 1
                if at == end:
                    return rows, row_at, row_line, False
                at += 1
                while text[at] == _SPACE or (text[at] == _TAB and separator != _TAB):
                    at += 1
                byte = text[at]
                if byte != separator and byte != _LF and byte != _CR:
                    return rows, row_at, row_line, True
            else:
                byte = text[np.uint64(at)]
                while byte != separator and byte != _LF and byte != _CR:
                    content[np.uint64(size)] = byte
                    size += 1
                    at += 1
                    byte = text[np.uint64(at)]
                while size > offsets[cells] and (content[size - 1] == _SPACE or content[size - 1] == _TAB):
                    size -= 1
            cells += 1
            offsets[cells] = size
            at += 1
            if byte != separator:
                break
        if byte == _CR and at < end and text[at] == _LF:
            at += 1
        line += 1
        if size == offsets[starts[rows]]:
            cells = starts[rows]
        else:
            lines[rows] = row_line
            rows += 1
            starts[rows] = cells
    return rows, at, line, False
