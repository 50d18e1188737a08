"""Segments as Parquet files: writing them, and reading their blocks through the cache.

Rows are sorted by series and time, and columns are coded as `coding` describes. The footer's
`fleetward.pieces` is the index: each piece's series, rows and span of time, and its base and method in each
coded column.
"""

import base64
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fleetward.errors import NotFound, Unavailable
from fleetward.storage import ObjectStore
from fleetward.telemetry import coding
from fleetward.telemetry.cache import Cache
from fleetward.telemetry.manifest import Segment
from fleetward.telemetry.runs import Columns, Ints, Run, bitmap, devices_of, metrics_of
from fleetward.telemetry.sources import Erasure, Pieces
from fleetward.telemetry.tiers import Tier

FOLDER = "segments"

#: A block is a row group: the least that is read and cached.
READINGS_IN_A_BLOCK = 1 << 16
ROLL_UPS_IN_A_BLOCK = 1 << 14

_PIECES = "fleetward.pieces"
_DECODED_BYTES = 384 << 20
_WRITTEN_BYTES = 192 << 20
_UNCODED = ("kind", "text")
_BYTES_FOR_A_COLUMN_CHUNK = 1000


class _Index(NamedTuple):
    footer: pq.FileMetaData
    positions: dict[str, int]
    pieces: Pieces
    codings: dict[str, Ints]  # for each column, the pieces' bases and methods
    block_rows: int
    blocks: list[int]  # the first piece of each block, and the number of pieces


class SegmentStore:
    def __init__(self, objects: ObjectStore) -> None:
        self._objects = objects
        self._cache = Cache(_DECODED_BYTES)
        self._written = Cache(_WRITTEN_BYTES)

    def write(self, partition: int, tier: Tier, run: Run, serial: int, rank: int | None = None) -> Segment:
        """The file is durable on return, but counts only once it is listed."""
        key = f"{FOLDER}/{tier.name.lower()}/{partition}-{serial}-{uuid.uuid4().hex[:8]}.parquet"
        block_rows = READINGS_IN_A_BLOCK if tier <= Tier.RAW else ROLL_UPS_IN_A_BLOCK
        data = _encode(run, block_rows)
        self._objects.put(key, [memoryview(data)])
        # What was just written is about to be rolled up or merged.
        self._written.put(key, run.columns, sum(column.nbytes for column in run.columns.values()))
        time = run.columns["time"]
        start, end = int(time[run.begin].min()), int(time[run.end - 1].max()) + tier.step
        devices, metrics = bitmap(devices_of(run.keys)), bitmap(metrics_of(run.keys))
        return Segment(
            key, tier, serial, rank or serial, start, end, len(run), run.weight, data.size, devices, metrics
        )

    def index(self, segment: Segment) -> _Index:
        index: _Index | None = self._cache.get(segment.key)
        if index is None:
            with self._open(segment) as file:
                index = _read_index(pq.read_metadata(file))
            size = index.pieces.keys.nbytes * (len(index.pieces) + 2 * len(index.codings))
            size += _BYTES_FOR_A_COLUMN_CHUNK * len(index.positions) * len(index.blocks)
            self._cache.put(segment.key, index, size)
        return index

    def block(self, segment: Segment, index: _Index, block: int, names: Sequence[str]) -> Columns:
        if whole := self._written.get(segment.key):
            rows = slice(block * index.block_rows, (block + 1) * index.block_rows)
            return {name: whole[name][rows] for name in names if name in whole}
        columns = {
            name: self._cache.get((segment.key, block, name)) for name in names if name in index.positions
        }
        if missing := [name for name, column in columns.items() if column is None]:
            with self._open(segment) as file:
                reader = pq.ParquetReader()
                reader.open(file, metadata=index.footer, pre_buffer=False, page_checksum_verification=True)
                table = reader.read_row_group(
                    block, [index.positions[name] for name in missing], use_threads=False
                )
            for name in missing:
                columns[name] = _decode(name, table[name], index, slice(*index.blocks[block : block + 2]))
                self._cache.put((segment.key, block, name), columns[name], columns[name].nbytes)
        return columns

    @contextmanager
    def _open(self, segment: Segment) -> Iterator[BinaryIO]:
        try:
            with self._objects.open(segment.key) as file:
                yield file
        except (NotFound, OSError, pa.ArrowException) as error:
            raise Unavailable(f"cannot read {segment.key} ({error}); restore it from a backup") from error


class SegmentSource:
    def __init__(self, store: SegmentStore, segment: Segment, erasures: Sequence[Erasure]) -> None:
        self._store, self._segment = store, segment
        self.start, self.end, self.erasures = segment.start, segment.end, erasures

    def pieces(self) -> Pieces:
        return self._store.index(self._segment).pieces

    def block(self, block: int, names: Sequence[str]) -> Columns:
        return self._store.block(self._segment, self._store.index(self._segment), block, names)


def _encode(run: Run, block_rows: int) -> pa.Buffer:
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
    sink = pa.BufferOutputStream()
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
        writer.add_key_value_metadata({_PIECES: _pack(np.array(index))})
    return sink.getvalue()


def _decode(name: str, stored: pa.ChunkedArray, index: _Index, some: slice) -> Any:
    array = stored.chunk(0) if stored.num_chunks == 1 else stored.combine_chunks()
    if name in _UNCODED:
        return array if name == "text" else array.to_numpy().copy()
    decode, (bases, methods) = (
        coding.decode_times if name == "time" else coding.decode_numbers,
        index.codings[name],
    )
    return decode(
        array.to_numpy(), index.pieces.begin[some], index.pieces.end[some], bases[some], methods[some]
    )


def _pack(index: Ints) -> bytes:
    """Differences between neighbours, byte by byte, so that a regular fleet's index compresses to little."""
    planes = (
        np.diff(index, prepend=0).astype("<i8").view(np.uint8).reshape(*index.shape, 8).transpose(0, 2, 1)
    )
    return b"%d %s" % (index.shape[1], base64.b64encode(pa.compress(planes.tobytes(), "zstd")))


def _read_index(footer: pq.FileMetaData) -> _Index:
    names = footer.schema.names
    coded = [name for name in names if name not in _UNCODED]
    count, packed = footer.metadata[_PIECES.encode()].split()
    shape = 3 + 2 * len(coded), 8, int(count)
    planes = np.frombuffer(pa.decompress(base64.b64decode(packed), shape[0] * 8 * shape[2], "zstd"), np.uint8)
    fields = planes.reshape(shape).transpose(0, 2, 1).copy().view("<i8")[..., 0].cumsum(1)
    keys, rows, span = fields[:3]
    codings = dict(zip(coded, fields[3:].reshape(len(coded), 2, -1), strict=True))
    first = codings["time"][0]
    block_rows = footer.row_group(0).num_rows
    block, begin = np.divmod(rows.cumsum() - rows, block_rows)
    return _Index(
        footer,
        {name: position for position, name in enumerate(names)},
        Pieces(keys, first, first + span, block, begin, begin + rows),
        codings,
        block_rows,
        np.searchsorted(block, np.arange(footer.num_row_groups + 1)).tolist(),
    )
