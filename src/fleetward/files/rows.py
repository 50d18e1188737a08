"""Rows of text from CSV and Excel, one by one: enough for lists and records. Readings use `grids`."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

from fleetward.files import formulas, headings
from fleetward.files.source import COLUMNS, Format, Source
from fleetward.files.workbooks import Workbook, cell_text

#: A line number, and that row's cells.
Row = tuple[int, list[str]]

#: How many rows are searched for the header.
HEAD_ROWS = 200
BAD_QUOTES = 'a quote is not closed where its cell ends; inside quotes, write a quote as ""'

_BLANKS = " \t\r\n\xa0\u200b\u202f\u3000\ufeff"
_SEPARATORS = "\t;|,"  # The comma loses a tie, because it may be a decimal mark.
_AS_SPACES = str.maketrans(dict.fromkeys(_SEPARATORS + "\r\n", " "))
_QUOTED = re.compile('"[^"]*"')
_LINE = re.compile(r"""(?:"[^"]*+"|[^\r\n"]++|")*+(?:\r\n?|\n|\Z)""")
_SEPARATOR_LINE = re.compile(r'"?sep=([\t;|,])"?\s*$')


def find_separator(source: Source) -> str:
    """The separator that sets a known heading apart, or else splits the most lines alike."""
    start = next(source.pieces(), b"")
    text = start[: 2**18].decode(errors="ignore")
    lines = [_QUOTED.sub(_masked, line[0].rstrip("\r\n")) for line in islice(_LINE.finditer(text), HEAD_ROWS)]
    if lines and (declared := _SEPARATOR_LINE.match(lines[0])):
        return declared[1]

    def score(separator: str) -> tuple[bool, int]:
        rows = [line.split(separator) for line in lines if separator in line.strip(" ")]
        if not rows:
            return False, 0
        width, count = Counter(map(len, rows)).most_common(1)[0]
        cells = (cell for row in rows[:20] if len(row) >= width - 1 for cell in row[:50])
        return any(headings.is_time(cell) or headings.is_name_header(cell) for cell in cells), count

    best = max(_SEPARATORS, key=score)
    return best if score(best)[1] else ","


def _masked(quoted: re.Match[str]) -> str:
    return quoted[0].translate(_AS_SPACES)


def read_rows(source: Source) -> Iterator[Row]:
    """The rows that hold more than a comment, with their cells trimmed and none empty at the end."""
    if source.format is Format.PARQUET:
        raise source.invalid("Parquet is read for readings only; save this as CSV, Excel or JSON lines")
    for line, cells in _sheet_rows(source) if source.format is Format.EXCEL else _text_rows(source):
        COLUMNS.check(len(cells))
        cells = [cell.strip(_BLANKS) for cell in cells]
        if "'" in (text := "".join(cells)) or '="' in text:
            cells = list(map(_unguarded, cells))
        while cells and not cells[-1]:
            cells.pop()
        if cells and not cells[0].startswith(("# ", "```")):
            yield line, cells


def head_of(rows: Iterator[Row]) -> list[Row]:
    return list(islice(rows, HEAD_ROWS))


def find_device_header(head: list[Row]) -> tuple[int, int] | None:
    """Which row of a table is the header, and which of its columns names the device.

    Details above a table (`Site, Berlin`) can look like a header too, so the widest such row wins.
    A row is never the header when rows like it stand right above: those would be lost as a title.
    """
    found = []
    for index, (line, cells) in enumerate(head[:20]):
        above = [row for row in head[:index] if row[0] == line - 1 and len(row[1]) == len(cells)]
        columns = headings.device_columns(cells)
        if not columns or (above and all(above[0][1])):
            continue
        # In `pump-1, sensor` the second cell is a type, and the row is no header.
        below = [row[columns[0]] for _, row in head[index + 1 :] if len(row) > columns[0]]
        is_data = (columns[0] > 0 and re.search(r"\d", cells[0])) or cells[columns[0]] in below
        sure = headings.is_device(cells[columns[0]]) or cells[columns[0]].lower() == "name"
        if sure or not (is_data or 2 * len(set(below)) < len(below)):
            found.append((-len(cells), headings.device_rank(cells[columns[0]]), index, columns[0]))
    return min(found)[2:] if found else None


def _sheet_rows(source: Source) -> Iterator[Row]:
    workbook = Workbook(source)
    if len(workbook.sheets) > 1:
        raise source.invalid(
            f"there are several sheets ({', '.join(workbook.sheets)}); save the one to read on its own"
        )
    return enumerate((list(map(cell_text, row)) for row in workbook.cells()), 1)


def _text_rows(source: Source) -> Iterator[Row]:
    separator = find_separator(source)
    lines = chain.from_iterable(io.StringIO(piece.decode(), newline="") for piece in source.pieces())

    def unpadded(text: str) -> str:
        """Strict reading refuses spaces after a closing quote, which aligned columns have."""
        parts = text.split('"')
        inside_quotes = reader.line_num >= line
        for outside in range(1 if inside_quotes else 2, len(parts), 2):
            if (part := parts[outside].lstrip(" ")).startswith((separator, "\r", "\n")) or not part:
                parts[outside] = part
        return '"'.join(parts)

    texts = (unpadded(text) if '" ' in text else text for text in lines)
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if line > 1 or not _SEPARATOR_LINE.match(separator.join(cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        too_long = f"a cell is over {csv.field_size_limit():,} characters long, or its quote is not closed"
        raise source.invalid(too_long if "limit" in str(error) else BAD_QUOTES, line) from None


def _unguarded(cell: str) -> str:
    if cell.startswith("'"):
        return re.sub(formulas.GUARDED, formulas.UNGUARD, cell)
    # `="007"` is how exports keep a spreadsheet from dropping the zeros.
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell
