"""Tables of devices: a record for each row, keyed by the header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, compress, islice
from typing import Any, NamedTuple

from fleetward.files import formulas, headings
from fleetward.files.objects import read_items
from fleetward.files.rows import find_device_header, head_of, read_rows
from fleetward.files.source import Format, Readable, Source, shown
from fleetward.files.spelling import checked_name
from fleetward.files.workbooks import FORMULA_ERROR

#: Freeing a batch holds the GIL throughout.
_ITEMS_AT_A_TIME = 250
_NO_NAME = 'the device name is missing; give it as text, such as "name": "pump-1"'
_RISKY = re.compile(formulas.RISKY)
_FORMULA_ERROR = re.compile(f"{FORMULA_ERROR}|^#N/A$")


class Record(NamedTuple):
    line: int
    #: Always holds the device's `name`. Cells are text, and empty ones are left out; JSON keeps its types.
    fields: dict[str, Any]


def read_records(
    source: Readable, filename: str | None = None, *, encoding: str | None = None
) -> Iterator[Record]:
    file = Source(source, filename, encoding)
    return json_records(file) if file.format is Format.JSON else _table_records(file)


def write_records(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    """CSV that is safe to open in a spreadsheet. None is an empty cell."""
    remaining = chain([header], rows)
    while batch := list(islice(remaining, 10_000)):
        text = io.StringIO()
        csv.writer(text).writerows(
            [f"'{cell}" if isinstance(cell, str) and _RISKY.match(cell) else cell for cell in row]
            for row in batch
        )
        yield text.getvalue().encode()


def json_records(file: Source) -> Iterator[Record]:
    first_line, first_key = 0, None
    for lines, items in read_items(file, _ITEMS_AT_A_TIME):
        for line, item in zip(lines, items, strict=True):
            fields = item if isinstance(item, dict) else {"name": item}
            key = _name_key(tuple(fields))
            first_line, first_key = first_line or line, first_key or key
            # An item that lacks its name must not be named after its site or its serial number.
            name = fields.pop(key) if key and (key == first_key or _is_surely_name(key)) else None
            if type(name) not in (str, int):
                raise file.invalid(_NO_NAME, line)
            if first_key and first_key in fields and not _is_surely_name(first_key):
                raise file.invalid(_NO_NAME, first_line)
            if "name" in fields:
                fields["label"] = fields.pop("name")
            yield Record(line, {"name": checked_name(file, str(name).strip(), line), **fields})


def _is_surely_name(key: str) -> bool:
    return key == "name" or headings.is_device(key)


@lru_cache(maxsize=64)
def _name_key(keys: tuple[str, ...]) -> str | None:
    return next(
        (keys[position] for position in headings.device_columns(list(keys)) if _names_device(keys[position])),
        None,
    )


def _names_device(heading: str) -> bool:
    """Readings may come from a site, but in a table of devices it is an attribute."""
    return heading.lower() != "site"


def _table_records(file: Source) -> Iterator[Record]:
    rows = read_rows(file)
    head = head_of(rows)
    if not head:
        return
    if (found := find_device_header(head)) and _names_device(head[found[0]][1][found[1]]):
        index, column = found
        header_line, header = head[index]
        del head[: index + 1]
    elif all(len(cells) == 1 for _, cells in head):
        column, header_line, header = 0, 0, [""]
    else:
        raise file.invalid("no column names the devices; head it with `name`", head[0][0])
    # Beside a `Device ID`, a column headed `name` is what people call the device.
    header = ["label" if heading.lower() == "name" else heading for heading in header]
    header[column] = "name"
    for heading, count in Counter(header).items():
        if heading and count > 1:
            raise file.invalid(f"two columns are headed {shown(heading)}; rename one", header_line)
    for line, cells in chain(head, rows):
        fields = dict(compress(zip(header, cells, strict=False), cells))
        # A first column without a heading holds the row numbers that pandas and R write.
        if not header[0] and cells[0].isdigit() and fields[""] is cells[0]:
            del fields[""]
        if "" in fields or len(cells) > len(header):
            raise file.invalid("a cell has no heading above it; quote cells that hold the separator", line)
        checked_name(file, fields.get("name", ""), line)
        if "#" in "".join(cells) and (failed := next(filter(_FORMULA_ERROR.match, cells), None)):
            raise file.invalid(f"a formula shows {failed}; correct it, or leave the cell empty", line)
        if len(fields) > 1 and fields["name"].lower() in ("total", "totals", "grand total"):
            raise file.invalid("this is a row of totals, not a device; delete it", line)
        yield Record(line, fields)
