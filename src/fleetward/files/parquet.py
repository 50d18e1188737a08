"""Parquet as blocks.

Parquet can store a long text once and repeat it for a few bits a row, so text is measured before it is
unpacked.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetward.files.columns import CELLS_IN_BLOCK, Block, Column
from fleetward.files.source import COLUMNS, Source, shown
from fleetward.limits import Limit

PARQUET_GROUP = Limit("parquet_row_group_size", 2**31, "bytes in a Parquet row group once unpacked")
PARQUET_TEXT = Limit("parquet_text_size", 2**28, "bytes of text in neighbouring rows of a Parquet file")


def parquet_blocks(source: Source) -> Iterator[Block]:
    import pyarrow.parquet as pq

    with source.open() as file:
        try:
            footer = pq.read_metadata(file)
            _check_shape(source, footer)
            rows, done = CELLS_IN_BLOCK // max(footer.num_columns, 1), 0
            packed = [at for at in range(footer.num_columns) if _stays_packed(footer, at)]
            parquet = pq.ParquetFile(file, metadata=footer, read_dictionary=packed)
            others = 0
            for at in set(range(footer.num_columns)).difference(packed):
                PARQUET_TEXT.check(others := others + _most_text(parquet, at, rows))
            for batch in parquet.iter_batches(rows):
                PARQUET_TEXT.check(others + sum(map(_text_size, (c for c in batch.columns if _is_packed(c)))))
                columns: dict[str, Column] = {}
                for name, cells in zip(batch.schema.names, batch.columns, strict=True):
                    # pandas keeps row numbers, or times, under this name.
                    if not name.startswith("__index_level_") or pa.types.is_temporal(cells.type):
                        _add_typed(columns, name.strip(), cells)
                lines = np.arange(done + 1, done + 1 + len(batch))
                done += len(batch)
                source.progress = done / footer.num_rows
                yield Block(lines, columns)
        except (pa.ArrowException, OSError) as error:
            raise source.invalid(f"this Parquet file cannot be read ({error})") from None


def _check_shape(source: Source, footer: Any) -> None:
    COLUMNS.check(footer.num_columns)
    for number in range(footer.num_row_groups):
        PARQUET_GROUP.check(footer.row_group(number).total_byte_size)
    for column in footer.schema:
        if column.max_repetition_level:
            name = shown(column.path.partition(".list.")[0])
            raise source.invalid(f"the column {name} holds lists; give each value a column of its own")


def _chunks(footer: Any, at: int) -> list[Any]:
    return [footer.row_group(number).column(at) for number in range(footer.num_row_groups)]


def _stays_packed(footer: Any, at: int) -> bool:
    """Whether Arrow can give this column as a dictionary, which holds each different text once."""
    column = footer.schema[at]
    return (
        column.physical_type == "BYTE_ARRAY"
        and column.path == column.name
        and all(
            chunk.has_dictionary_page and not any("DELTA" in each for each in chunk.encodings)
            for chunk in _chunks(footer, at)
        )
    )


def _most_text(parquet: Any, at: int, rows: int) -> int:
    """The most bytes that repeated text takes in so many neighbouring rows of a column."""
    column, chunks = parquet.metadata.schema[at], _chunks(parquet.metadata, at)
    if column.physical_type == "FIXED_LEN_BYTE_ARRAY":
        return int(column.length * min(rows, parquet.metadata.num_rows))
    if column.physical_type != "BYTE_ARRAY" or not any(
        chunk.has_dictionary_page or "DELTA_BYTE_ARRAY" in chunk.encodings for chunk in chunks
    ):
        return 0
    # No text is longer than its chunk, so this many rows are safe to unpack at a time.
    step = min(
        rows, max(PARQUET_TEXT.value // max(1, *(chunk.total_uncompressed_size for chunk in chunks)), 1)
    )
    most = size = count = 0
    for batch in parquet.reader.iter_batches(step, range(len(chunks)), [at], use_threads=False):
        if count >= rows:
            size = count = 0
        size, count = size + _text_size(batch.column(0)), count + len(batch)
        PARQUET_TEXT.check(most := max(most, size))
    return most


def _is_packed(cells: pa.Array) -> bool:
    return bool(pa.types.is_dictionary(cells.type))


def _text_size(cells: pa.Array) -> int:
    if pa.types.is_struct(cells.type):
        return sum(map(_text_size, cells.flatten()))
    if not _is_packed(cells):
        return int(cells.nbytes)
    if pa.types.is_primitive(cells.type.value_type):
        return 0
    lengths = pc.binary_length(cells.dictionary.cast(pa.large_binary()))
    return int(pc.sum(lengths.take(cells.indices), min_count=0).as_py())


def _add_typed(columns: dict[str, Column], name: str, cells: pa.Array) -> None:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    kind = cells.type
    if pa.types.is_struct(kind):
        for field, inner in zip(kind, cells.flatten(), strict=True):
            _add_typed(columns, f"{name}.{field.name}", inner)
    elif pa.types.is_floating(kind):
        columns[name] = Column(cells.cast(pa.float64()))
    elif pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_timestamp(kind):
        columns[name] = Column(cells)
    else:
        columns[name] = Column(cells.cast(pa.string()), np.full(len(cells), not pa.types.is_decimal(kind)))
