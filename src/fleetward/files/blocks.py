"""Every format as the same thing: blocks of rows with named columns."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow.compute as pc

from fleetward.files.columns import MISSING, Block, Column, mask
from fleetward.files.grids import Grid, text_grids
from fleetward.files.json_blocks import json_blocks
from fleetward.files.parquet import parquet_blocks
from fleetward.files.rows import find_separator
from fleetward.files.sheet_grids import sheet_grids
from fleetward.files.source import COLUMNS, Format, Source, shown
from fleetward.files.tables import Table, find_table
from fleetward.files.workbooks import Workbook

EXPORT_HEADER = ["device", "time", "metric", "value"]


class Blocks:
    """A file's blocks, from the start each time it is iterated."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.notes: list[str] = []
        self.separator = find_separator(source) if source.format is Format.CSV else ""
        self._workbook = Workbook(source) if source.format is Format.EXCEL else None
        if self._workbook and len(self._workbook.sheets) > 1:
            read, *others = self._workbook.sheets
            self.notes.append(f"Read the sheet {shown(read)}, and not {', '.join(map(shown, others))}")
        self._table: Table | None = None
        self._quotes_mean_text = False

    def __iter__(self) -> Iterator[Block]:
        if self.source.format is Format.PARQUET:
            return parquet_blocks(self.source)
        return json_blocks(self.source) if self.source.format is Format.JSON else self._grid_blocks()

    def _grid_blocks(self) -> Iterator[Block]:
        grids = sheet_grids(self._workbook) if self._workbook else text_grids(self.source, self.separator)
        first = next(grids, None)
        if first is None:
            return
        table = self._table = self._table or self._find_table(first)
        for grid in chain([first[table.start :]], grids):
            if len(grid):
                yield self._block(grid, table)

    def _find_table(self, grid: Grid) -> Table:
        table = find_table(self.source, grid)
        for heading, count in Counter(table.headings).items():
            if heading and count > 1:
                raise self.source.invalid(
                    f"two columns are headed {shown(heading)}; rename one", table.header_line
                )
        self.notes += table.notes + ["Skipped column 1, which numbers the rows"] * table.numbered
        # Where every cell is quoted, quotes say nothing.
        start = grid.starts[table.start]
        filled = pc.binary_length(grid.cells[start:]).to_numpy() > 0
        self._quotes_mean_text = bool((filled & ~grid.quoted[start : len(grid.cells)]).any())
        return table

    def _block(self, grid: Grid, table: Table) -> Block:
        needed = max(position for position, heading in enumerate(table.headings) if heading) + 1
        if (short := grid.widths < needed).any():
            row = int(np.argmax(short))
            problem = (
                f"this row has {grid.widths[row]} of the header's {needed} cells: {shown(grid.row(row)[0])}"
            )
            raise self.source.invalid(problem, grid.lines[row])
        COLUMNS.check(int(grid.widths.max()))
        exported = self._quotes_mean_text and self.separator == "," and table.headings == EXPORT_HEADER
        columns: dict[str, Column] = {}
        for position in range(table.numbered, grid.widths.max()):
            heading = table.headings[position] if position < len(table.headings) else ""
            cells, quoted = grid.column(position, keep_empty_quotes=exported)
            if not heading:
                if cells.null_count == len(cells):
                    continue
                heading = f"column {position + 1}"
                row = pc.index(cells.is_valid(), True).as_py()
                if position != table.time:
                    problem = f"{shown(cells[row].as_py())} is in {heading}, which has no heading"
                    raise self.source.invalid(
                        f"{problem}; add one, or quote cells that hold the separator", grid.lines[row]
                    )
            if not quoted.any():
                columns[heading] = Column(cells)
            elif exported:
                columns[heading] = Column(cells, quoted)
            else:
                cells = pc.utf8_trim_whitespace(cells)
                # A comma forces quotes on a number, and loggers quote their NAN.
                forced = pc.match_substring_regex(cells, rf"{MISSING}|^[-+]?[\d.]*,[\d.,]*$")
                columns[heading] = Column(cells, quoted & self._quotes_mean_text & ~mask(forced))
        return Block(grid.lines, columns)
