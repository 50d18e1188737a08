"""The content of tables, the log and objects, in pieces that SQLite and PostgreSQL read alike."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa
from sqlalchemy import JSON, Table

from fleetward.storage import ObjectStore, Reader
from fleetward.storage.log import Log, Records, up_to

PIECE_BYTES = 4 << 20


def of_table(db: Reader, table: Table) -> Iterator[Sequence[Any]]:
    """The driver's own values, which `insert_rows` takes back on either database."""
    # Plain SQL, since building a statement takes far longer than reading a small table, and most are small.
    columns = (
        f'CAST("{each.name}" AS TEXT)' if isinstance(each.type, JSON) else f'"{each.name}"'
        for each in table.c
    )
    query = f'SELECT {", ".join(columns)} FROM "{table.name}"'
    with db.connection.exec_driver_sql(query, execution_options={"yield_per": 500}) as rows:
        yield from map(tuple, rows)


def of_log(log: Log, partition: int, head: int) -> Iterator[tuple[int, bytes]]:
    """The (offset, record) pairs that have not been trimmed, up to `head`."""
    after = 0
    while after < head and (records := log.read(partition, after, PIECE_BYTES)):
        yield from (record for record in records if record[0] <= head)
        after = records[-1][0]


def of_object(objects: ObjectStore, key: str) -> Iterator[bytes]:
    with objects.open(key) as file:
        yield file.read(PIECE_BYTES)  # an empty object is one empty piece
        yield from iter(partial(file.read, PIECE_BYTES), b"")


def in_batches(records: Iterator[tuple[int, bytes]]) -> Iterator[Records]:
    return iter(partial(up_to, PIECE_BYTES, records), [])


def pack(rows: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    encode = msgspec.msgpack.Encoder().encode
    batch: list[msgspec.Raw] = []
    size = 0
    for row in rows:
        batch.append(msgspec.Raw(encode(row)))
        size += len(batch[-1])
        if size >= PIECE_BYTES:
            yield pa.compress(encode(batch), "zstd", asbytes=True)
            batch, size = [], 0
    if batch:
        yield pa.compress(encode(batch), "zstd", asbytes=True)


def unpack(piece: bytes) -> list[tuple[Any, ...]]:
    content = pa.input_stream(pa.py_buffer(piece), compression="zstd").read()
    return msgspec.msgpack.decode(content, type=list[tuple[Any, ...]])
