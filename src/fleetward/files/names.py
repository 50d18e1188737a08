"""Lists of device names.

A name that is missed here is a device that gets an update it was excluded from. So a row that could
be a name is kept, and a file that could be read two ways is refused.
"""

import re
import string
from collections.abc import Iterator
from itertools import chain

from fleetward.files.records import json_records
from fleetward.files.rows import Row, find_device_header, head_of, read_rows
from fleetward.files.source import Format, Readable, Source
from fleetward.files.spelling import checked_name, is_name

_PLAIN = (string.ascii_letters + string.digits + "_.:-\r\n").encode()
_ASK_FOR_HEADER = "put one name on each line, or head the column of names with `name`"


def read_names(source: Readable, filename: str | None = None, *, encoding: str | None = None) -> list[str]:
    """The names in the file's order, each once."""
    file = Source(source, filename, encoding)
    if file.format is Format.JSON:
        return list(dict.fromkeys(record.fields["name"] for record in json_records(file)))
    if file.format is Format.CSV and (names := _plain_list(file)) is not None:
        return list(dict.fromkeys(names))
    return list(dict.fromkeys(checked_name(file, name, line) for line, name in _cells(file)))


def _plain_list(file: Source) -> list[str] | None:
    """Most long lists are a word on each line, which is much quicker to split than to read as CSV."""
    names: list[str] = []
    for piece in file.pieces():
        if not re.fullmatch(r"\w*+", piece.translate(None, _PLAIN).decode()):
            return None
        names += piece.decode().split()
    return names if is_name(max(names, key=len, default="")) else None


def _cells(file: Source) -> Iterator[tuple[int, str]]:
    rows = read_rows(file)
    head = head_of(rows)
    if not head:
        return
    filled = {position for _, cells in head for position, cell in enumerate(cells) if cell}
    width = max(filled) + 1
    if len(filled) == 1:
        column = width - 1
        if not is_name(head[0][1][column]) and len(head) > 1:
            del head[0]
    elif header := find_device_header(head):
        index, column = header
        if len(head[index][1]) == 1:
            width = 1
        del head[: index + 1]
    elif len(head) == 1:
        yield from ((head[0][0], cell) for cell in head[0][1] if cell)
        return
    else:
        column = _column_of_names(file, head)
    for line, cells in chain(head, rows):
        if len(cells) > width == 1:
            raise file.invalid(f"this row has several cells, unlike those above; {_ASK_FOR_HEADER}", line)
        if len(cells) <= column or not cells[column]:
            raise file.invalid(f"column {column + 1}, which holds the names, is empty in this row", line)
        yield line, cells[column]


def _column_of_names(file: Source, head: list[Row]) -> int:
    """In a table without a known heading: the only column that reads like names."""
    for line, cells in head:
        if len(cells) != len(head[0][1]):
            raise file.invalid(f"the rows have different numbers of cells; {_ASK_FOR_HEADER}", line)
    columns = dict(enumerate(zip(*(cells for _, cells in head), strict=True)))
    likely = [
        position
        for position, cells in columns.items()
        if all(map(is_name, cells))
        and len(set(cells)) > max(len(cells) // 2, 1)
        and not all(re.match(r"\d{4}-\d\d-\d\d", cell) for cell in cells[1:])
    ]
    # Notes have spaces in them, and names seldom do.
    if likely[:1] == [0] and not any(" " in cell for cell in columns[0]):
        likely = [0] + [
            position for position in likely[1:] if not any(" " in c for c in columns[position][1:])
        ]
    if len(likely) != 1:
        raise file.invalid(
            f"it is not clear which column holds the device names; {_ASK_FOR_HEADER}", head[0][0]
        )
    return likely[0]
