"""Finds the table in a grid: its header, under any title and above any rows of units."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fleetward.files import headings
from fleetward.files.grids import Grid
from fleetward.files.rows import HEAD_ROWS
from fleetward.files.source import COLUMNS, Source, shown
from fleetward.files.stamps import NUMBER, parse_stamps

NO_TIMES = "no column holds dates or times, such as 2026-03-04 12:00:00 or milliseconds since 1970"

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,:]*(e[-+]?\d+)?", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[].*|.*[%°/²³].*|[kmµ]?(w|wh|v|a|g|m|s|l|pa|hz|bar)|deg.*|rpm|ppm|lux|units?|-"
    r"|str(ing)?|text|int(eger)?|float|double|bool(ean)?|avg|min|max|smp|tot",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Table:
    #: One for each column, empty where it has none.
    headings: list[str]
    header_line: int
    #: The grid's first row of data.
    start: int
    #: The column whose times tell the rows of data. It needs no heading.
    time: int
    #: Whether the first column only numbers the rows.
    numbered: bool
    notes: list[str]


def find_table(source: Source, grid: Grid) -> Table:
    grid = grid[:HEAD_ROWS]
    COLUMNS.check(int(grid.widths.max()))
    rows = [grid.row(index) for index in range(len(grid))]
    time, timed = _time_column(source, grid)
    last = [row for row, has_time in zip(rows, timed, strict=True) if has_time][-min(timed.sum(), 20) :]
    used = [p for p in range(max(map(len, last))) if 2 * sum(bool(_cell(row, p)) for row in last) > len(last)]
    counted = time > 0 and len({row[0] for row in last if row[0].isdigit()}) == len(last)

    def as_header(row: list[str]) -> list[str]:
        # R leaves the heading of its row numbers out, so that the header is one cell short.
        if not counted or any(len(data) != len(row) + 1 for data in last):
            return row
        if headings.is_time(_cell(row, time - 1)):
            return ["", *row]
        return (
            ["", *row] if any(data[-1] for data in last) and not headings.is_time(_cell(row, time)) else row
        )

    def rank(index: int) -> tuple[int, bool, bool, int, int]:
        row = as_header(rows[index])
        named = sum(bool(_cell(row, p)) for p in used if p != time and not (counted and p == 0))
        others = [cell for position, cell in enumerate(row) if cell and position != time]
        units = 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in others) > len(others)
        above = rows[index - 1] if index else []
        if headings.is_time(_cell(above, time)) and len(above) == len(row) and not _has_digits(above):
            units = True
        return named, headings.is_time(_cell(row, time)), not units, len(set(row) - {""}), index

    def could_head(index: int) -> bool:
        row = as_header(rows[index])
        return (
            not timed[index]
            and not _cell(row, time)[:1].isdigit()
            and (rank(index)[1] or not _has_number(row))
        )

    # Details above a table may hold a date too, so a header under such a date is still looked for.
    end = int(np.argmax(timed))
    if not any(could_head(index) and rank(index)[1] for index in range(end)):
        below = [i for i in range(end, min(end + 20, len(rows) - 1)) if could_head(i) and rank(i)[1]]
        if below and timed[: below[0]].sum() <= 3 and timed[below[0] :].any():
            end = below[0] + int(np.argmax(timed[below[0] :]))
    candidates = [index for index in range(end) if could_head(index)]
    if not candidates:
        raise source.invalid(
            "there is no header above this row; add one that names each column", grid.lines[end]
        )
    header = max(candidates, key=rank)
    start = header + 1
    while start < end and not _has_number(rows[start]) and not _cell(rows[start], time)[:1].isdigit():
        start += 1
    notes = []
    for index in [*range(header), *range(header + 1, start)]:
        place, text = "above" if index < header else "under", shown(" ".join(rows[index]).strip())
        notes.append(f"Skipped {source.row_word} {grid.lines[index]}, {place} the header: {text}")
    names = as_header(rows[header])
    names = names + [""] * (time + 1 - len(names))
    return Table(names, int(grid.lines[header]), start, time, counted and not names[0], notes)


def time_forms(cells: pa.StringArray) -> NDArray[np.uint8]:
    """Each cell's form as a time, with day and month in either order."""
    return parse_stamps(cells, True).form | parse_stamps(cells, False).form


def _time_column(source: Source, grid: Grid) -> tuple[int, NDArray[np.bool_]]:
    """The column that tells rows of data from the rest, and which rows have a time in it."""
    columns = [time_forms(grid.column(position)[0]) for position in range(grid.widths.max())]

    def score(position: int) -> tuple[int, int]:
        forms = columns[position]
        spelled = np.count_nonzero((forms > 0) & (forms & NUMBER == 0))
        return int(np.count_nonzero(forms) + spelled), -position

    best = max(range(len(columns)), key=score)
    if not columns[best].any():
        raise source.invalid("there are no readings" if len(grid) == 1 else NO_TIMES)
    return best, columns[best] > 0


def _cell(row: list[str], position: int) -> str:
    return row[position] if position < len(row) else ""


def _has_digits(row: list[str]) -> bool:
    return any(cell[:1].isdigit() for cell in row)


def _has_number(row: list[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) for cell in row)
