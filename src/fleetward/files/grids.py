"""CSV and Excel as grids of text in Arrow, a few megabytes at a time.

Arrow's own CSV reader is not used because it forgets which cells were quoted and which line a row
stood on, and takes neither a title nor padding.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fleetward.compiled import kernel
from fleetward.files.rows import BAD_QUOTES
from fleetward.files.source import ROW_SIZE, Source
from fleetward.files.workbooks import Workbook

_TAB, _LF, _CR, _SPACE, _QUOTE = b'\t\n\r "'


@dataclass(frozen=True)
class Grid:
    """Rows that hold anything. Row `r` is the `widths[r]` cells from `starts[r]` on."""

    cells: pa.StringArray
    filled: NDArray[np.bool_]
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
        places = self.starts + np.minimum(position, self.widths - 1)
        quoted = self.quoted[places]
        present = (self.filled[places] | (quoted & keep_empty_quotes)) & (position < self.widths)
        return self.cells.take(pa.array(places, mask=None if present.all() else ~present)), quoted & present


def text_grids(source: Source, separator: str) -> Iterator[Grid]:
    rest, line = b"", 1
    for _, piece in source.pieces():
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
            yield Grid(cells, np.diff(offsets) > 0, quoted, starts[:rows], widths, lines[:rows])
        rest = text[used:].tobytes()
        if broken or len(rest) > ROW_SIZE.value:
            break
    if rest:
        raise source.invalid(BAD_QUOTES, line)


def sheet_grids(workbook: Workbook) -> Iterator[Grid]:
    rows = (row for row in workbook.rows() if any(map(str.strip, row[1])))
    while batch := list(islice(rows, 20_000)):
        lines, texts = zip(*batch, strict=True)
        cells = pc.utf8_trim_whitespace(pa.array(list(chain.from_iterable(texts)), pa.string()))
        widths = np.array(list(map(len, texts)), np.int32)
        starts = np.cumsum(widths, dtype=np.int32) - widths
        filled = pc.binary_length(cells).to_numpy() > 0
        yield Grid(cells, filled, np.zeros(len(cells), np.bool_), starts, widths, np.array(lines))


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
                byte = text[at]
                while byte != separator and byte != _LF and byte != _CR:
                    content[size] = byte
                    size += 1
                    at += 1
                    byte = text[at]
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
