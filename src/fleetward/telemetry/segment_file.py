"""A segment as a Parquet file.

Rows are sorted by series and time, and columns are coded as `coding` describes. A block is a row group. The
footer's `fleetward.pieces` is the index: each piece's series, rows and span of time, and its base and method
in each coded column.
"""

import base64
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fleetward.telemetry import coding
from fleetward.telemetry.runs import Columns, Ints, Run
from fleetward.telemetry.sources import Pieces

#: What reading a damaged file raises.
DAMAGE = (OSError, ValueError, LookupError, TypeError, pa.ArrowException)

# Parquet checks the bodies of its pages, but not their headers or its footer, which say how to read them. So
# the footer has a sum of each column of each block, and a checksum over the sums, the index and the layout.
_PIECES, _SUMS, _CHECKSUM = b"fleetward.pieces", b"fleetward.sums", b"fleetward.checksum"
_UNCODED = ("kind", "text")
_BYTES_FOR_A_COLUMN_CHUNK = 1000


class Index(NamedTuple):
    footer: pq.FileMetaData
    positions: dict[str, int]
    pieces: Pieces
    codings: dict[str, Ints]  # for each column, the pieces' bases and methods
    sums: Ints  # by column and block
    block_rows: int
    blocks: list[int]  # the first piece of each block, and the number of pieces

    @property
    def nbytes(self) -> int:
        arrays = self.pieces.keys.nbytes * (len(self.pieces) + 2 * len(self.codings))
        return arrays + _BYTES_FOR_A_COLUMN_CHUNK * len(self.positions) * len(self.blocks)


def encode(run: Run, block_rows: int) -> pa.Buffer:
    offsets = np.union1d(run.offsets, np.arange(0, len(run), block_rows))
    time = run.columns["time"]
    keys = run.keys[np.searchsorted(run.begin, offsets[:-1], "right") - 1]
    index = [keys, np.diff(offsets), time[offsets[1:] - 1] - time[offsets[:-1]]]
    arrays = {}
    for name, column in run.columns.items():
        if name in _UNCODED:
            arrays[name] = column
        else:
            arrays[name], bases, methods = coding.encode(column, offsets)
            index += bases, methods
    table = pa.table(arrays)
    schema = pa.schema([field.with_nullable(field.name == "text") for field in table.schema])
    starts = range(0, len(run), block_rows)
    sums = [[_sum(column[start : start + block_rows]) for start in starts] for column in arrays.values()]
    sink, notes = pa.BufferOutputStream(), {_PIECES: _pack(np.array(index)), _SUMS: _pack(np.array(sums))}
    with pq.ParquetWriter(
        sink,
        schema,
        compression="zstd",
        compression_level=1,
        use_dictionary=list(_UNCODED),
        column_encoding={name: "BYTE_STREAM_SPLIT" for name in arrays if name not in _UNCODED},
        write_statistics=False,
        write_page_checksum=True,
        write_batch_size=1024 if "text" in arrays else block_rows,
        max_rows_per_page=block_rows,
        store_schema=False,
    ) as writer:
        writer.write_table(pa.Table.from_arrays(table.columns, schema=schema), row_group_size=block_rows)
        checksum = _checksum(notes, schema.names, min(block_rows, len(run)))
        writer.add_key_value_metadata({**notes, _CHECKSUM: checksum})
    return sink.getvalue()


def read_index(file: BinaryIO) -> Index:
    footer = pq.read_metadata(file)
    names, block_rows, notes = footer.schema.names, footer.row_group(0).num_rows, footer.metadata
    if notes[_CHECKSUM] != _checksum(notes, names, block_rows):
        raise ValueError("its index does not match its checksum")
    coded = [name for name in names if name not in _UNCODED]
    fields = _unpack(notes[_PIECES], 3 + 2 * len(coded))
    keys, rows, span = fields[:3]
    codings = dict(zip(coded, fields[3:].reshape(len(coded), 2, -1), strict=True))
    first = codings["time"][0]
    block, begin = np.divmod(rows.cumsum() - rows, block_rows)
    return Index(
        footer,
        {name: position for position, name in enumerate(names)},
        Pieces(keys, first, first + span, block, begin, begin + rows),
        codings,
        _unpack(notes[_SUMS], len(names)),
        block_rows,
        np.searchsorted(block, np.arange(block[-1] + 2)).tolist(),
    )


def read_block(file: BinaryIO, index: Index, block: int, names: Sequence[str]) -> Columns:
    some = slice(*index.blocks[block : block + 2])
    return {name: _decode(name, array, index, some) for name, array in _stored(file, index, block, names)}


def verify(file: BinaryIO) -> None:
    """Reads all of it. Raises one of `DAMAGE` if anything is wrong."""
    index = read_index(file)
    for block in range(len(index.blocks) - 1):
        list(_stored(file, index, block, list(index.positions)))


def _stored(file: BinaryIO, index: Index, block: int, names: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """A block's columns, checked but still coded."""
    reader, rows = pq.ParquetReader(), index.pieces.end[index.blocks[block + 1] - 1]
    reader.open(file, metadata=index.footer, pre_buffer=False, page_checksum_verification=True)
    table = reader.read_row_group(block, [index.positions[name] for name in names], use_threads=False)
    for name in names:
        stored = table[name]
        array = stored.chunk(0) if stored.num_chunks == 1 else stored.combine_chunks()
        array = array if name == "text" else array.to_numpy()
        if (len(array), _sum(array)) != (rows, index.sums[index.positions[name], block]):
            raise ValueError("a block does not match its index")
        yield name, array


def _decode(name: str, array: Any, index: Index, some: slice) -> Any:
    if name in _UNCODED:
        return array if name == "text" else array.copy()
    decode = coding.decode_times if name == "time" else coding.decode_numbers
    pieces, (bases, methods) = index.pieces, index.codings[name]
    return decode(array, pieces.begin[some], pieces.end[some], bases[some], methods[some])


def _sum(array: Any) -> int:
    if isinstance(array, np.ndarray):
        return int(np.add.reduce(array, dtype=array.dtype)) ^ ord(array.dtype.kind) * array.itemsize
    return int(pc.sum(pc.binary_length(array), min_count=0).as_py() << 20 | array.null_count) ^ int(
        array.type == pa.string()
    )


def _checksum(notes: dict[bytes, bytes], names: Sequence[str], block_rows: int) -> bytes:
    return b"%08x" % zlib.crc32(
        b" ".join([notes[_PIECES], notes[_SUMS], f"{','.join(names)} {block_rows}".encode()])
    )


def _pack(index: Ints) -> bytes:
    """Differences between neighbours, byte by byte, so that a regular fleet's index compresses to little."""
    differences = np.diff(index, prepend=0).astype("<i8")
    planes = differences.view(np.uint8).reshape(*index.shape, 8).transpose(0, 2, 1)
    return b"%d %s" % (index.shape[1], base64.b64encode(pa.compress(planes.tobytes(), "zstd")))


def _unpack(packed: bytes, fields: int) -> Ints:
    count, text = packed.split()
    planes = np.frombuffer(pa.decompress(base64.b64decode(text), fields * 8 * int(count), "zstd"), np.uint8)
    return planes.reshape(fields, 8, -1).transpose(0, 2, 1).copy().view("<i8")[..., 0].cumsum(1)
