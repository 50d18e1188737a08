"""Every format as the same thing: blocks of rows with named columns."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from operator import methodcaller
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fleetward.files.grids import Grid, sheet_grids, text_grids
from fleetward.files.objects import read_items
from fleetward.files.rows import find_separator
from fleetward.files.source import COLUMNS, Format, Source, shown
from fleetward.files.tables import Table, find_table
from fleetward.files.workbooks import Workbook
from fleetward.limits import Limit

EXPORT_HEADER = ["device", "time", "metric", "value"]
NESTING = Limit("file_nesting", 32, "levels of objects in a row of a file")
PARQUET_GROUP = Limit("parquet_row_group_size", 2**31, "bytes in a Parquet row group once unpacked")
PARQUET_TEXT = Limit("parquet_text_size", 2**28, "bytes of text in neighbouring rows of a Parquet file")

#: Spellings of "no value", when they stand among numbers.
MISSING = r"(?i)^(nan|na|n/a|#n/a|null|none|nil|unavailable|unknown|-+|\?)$"

_CELLS_IN_BLOCK = 2**20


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
            return _parquet_blocks(self.source)
        return _json_blocks(self.source) if self.source.format is Format.JSON else self._grid_blocks()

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
        data = slice(grid.starts[table.start], len(grid.filled))
        self._quotes_mean_text = bool((grid.filled[data] & ~grid.quoted[data]).any())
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


def mask(flags: pa.BooleanArray) -> NDArray[np.bool_]:
    """Null counts as false."""
    return np.asarray(flags.fill_null(False).to_numpy(zero_copy_only=False))


def _parquet_blocks(source: Source) -> Iterator[Block]:
    import pyarrow.parquet as pq

    with source.open() as file:
        try:
            footer = pq.read_metadata(file)
            COLUMNS.check(footer.num_columns)
            parquet = pq.ParquetFile(file, metadata=footer, read_dictionary=_packed_texts(footer))
            done = 0
            for batch in parquet.iter_batches(_CELLS_IN_BLOCK // max(parquet.metadata.num_columns, 1)):
                PARQUET_TEXT.check(sum(map(_unpacked_size, batch.columns)))
                columns: dict[str, Column] = {}
                for name, cells in zip(batch.schema.names, batch.columns, strict=True):
                    # pandas keeps row numbers, or times, under this name.
                    if not name.startswith("__index_level_") or pa.types.is_temporal(cells.type):
                        _add_typed(source, columns, name.strip(), cells)
                lines = np.arange(done + 1, done + 1 + len(batch))
                done += len(batch)
                source.progress = done / parquet.metadata.num_rows
                yield Block(lines, columns)
        except (pa.ArrowException, OSError) as error:
            raise source.invalid(f"this Parquet file cannot be read ({error})") from None


def _packed_texts(footer: Any) -> list[int]:
    """The columns that hold each different text once. They are read as they are, and measured first."""
    groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
    for group in groups:
        PARQUET_GROUP.check(group.total_byte_size)
    return [
        at
        for at, column in enumerate(footer.schema)
        if column.physical_type == "BYTE_ARRAY"
        and column.path == column.name
        and all(group.column(at).has_dictionary_page for group in groups)
        and not any("DELTA" in each for group in groups for each in group.column(at).encodings)
    ]


def _unpacked_size(cells: pa.Array) -> int:
    if pa.types.is_dictionary(cells.type) and cells.type.value_type in (pa.string(), pa.binary()):
        return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices), min_count=0).as_py())
    return 0


def _add_typed(source: Source, columns: dict[str, Column], name: str, cells: pa.Array) -> None:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    kind = cells.type
    if pa.types.is_struct(kind):
        for field, inner in zip(kind, cells.flatten(), strict=True):
            _add_typed(source, columns, f"{name}.{field.name}", inner)
    elif pa.types.is_nested(kind):
        raise source.invalid(f"the column {shown(name)} holds lists; give each value a column of its own")
    elif pa.types.is_floating(kind):
        columns[name] = Column(cells.cast(pa.float64()))
    elif pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_timestamp(kind):
        columns[name] = Column(cells)
    else:
        columns[name] = Column(cells.cast(pa.string()), np.full(len(cells), not pa.types.is_decimal(kind)))


def _json_blocks(source: Source) -> Iterator[Block]:
    for lines, items in read_items(source):
        if set(map(type, items)) != {dict}:
            line = next(line for line, item in zip(lines, items, strict=True) if not isinstance(item, dict))
            raise source.invalid(
                'expected an object, such as {"ts": 1780000000000, "rotations": 23.66}', line
            )
        # Rows with few keys in common make wide blocks, so those get fewer rows.
        step = max(_CELLS_IN_BLOCK // max(len(set(chain.from_iterable(items))), 1), 1)
        for start in range(0, len(items), step):
            columns: dict[str, Column] = {}
            _add_objects(source, columns, "", items[start : start + step], 1)
            yield Block(np.array(lines[start : start + step]), columns)


def _add_objects(
    source: Source, columns: dict[str, Column], prefix: str, items: list[Any], depth: int
) -> None:
    NESTING.check(depth)
    for key in dict.fromkeys(chain.from_iterable(items)):
        name = prefix + key.strip()
        values = list(map(methodcaller("get", key), items))
        kinds = set(map(type, values)) - {type(None)}
        if dict in kinds:
            _add_objects(
                source, columns, name + ".", [v if type(v) is dict else {} for v in values], depth + 1
            )
            values = [None if type(value) is dict else value for value in values]
            kinds.remove(dict)
        if kinds:
            if name in columns:
                raise source.invalid(f"the key {shown(name)} is spelled in two ways; keep to one")
            columns[name] = _json_column(values, kinds)
            COLUMNS.check(len(columns))


def _json_column(values: list[Any], kinds: set[type]) -> Column:
    if kinds == {str}:
        return Column(pa.array(values, pa.string()), np.ones(len(values), np.bool_))
    if kinds <= {int, float} or kinds == {bool}:
        try:
            return Column(pa.array(values))
        except (pa.ArrowInvalid, OverflowError):
            pass  # A whole number that neither type holds exactly keeps its digits below.
    texts = [v if v is None or type(v) is str else msgspec.json.encode(v).decode() for v in values]
    return Column(pa.array(texts, pa.string()), np.array([type(value) in (str, list) for value in values]))
