"""What one record of the log holds, and its bytes."""

import struct
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa

from fleetward.errors import Invalid
from fleetward.readings import Readings

# Arrival, rows, origin and checksum. A cluster's log sets the arrival, so the checksum leaves it out.
_HEADER = struct.Struct("<qIB3s")
_UNCHECKED = bytes(3)  # as format 1 wrote it
_TEXT = pa.schema([("text", pa.string())])


class Origin(IntEnum):
    LIVE = 0  # from a device
    MODEL = 1  # written by a model
    HISTORY = 2  # imported: stored, but never fed to live models or gates
    TICK = 3  # no readings; says that the listeners were up at `arrival`


@dataclass(frozen=True, slots=True)
class Entry:
    offset: int
    arrival: int
    origin: Origin
    readings: Readings


def encode(arrival: int, origin: Origin, rows: Readings) -> bytes:
    columns = (rows.time, rows.value, rows.device, rows.metric, rows.kind)
    parts = [column.tobytes() for column in columns]
    if rows.text is not None:
        parts.append(pa.record_batch([rows.text], schema=_TEXT).serialize())
    return b"".join([_HEADER.pack(arrival, len(rows), origin, _checksum(len(rows), origin, parts)), *parts])


def decode(offset: int, record: bytes) -> Entry:
    """Raises `Invalid` for a record that is damaged."""
    arrival, count, origin, checksum = _HEADER.unpack_from(record)
    # A copy, so that the arrays are writable like all others: Numba compiles again for read-only ones.
    body = bytearray(memoryview(record)[_HEADER.size :])
    if checksum not in (_checksum(count, origin, [body]), _UNCHECKED) or not arrival | count | origin:
        raise Invalid(f"record {offset} of the log is damaged")
    time = np.frombuffer(body, np.int64, count)
    value = np.frombuffer(body, np.float64, count, 8 * count)
    device = np.frombuffer(body, np.uint32, count, 16 * count)
    metric = np.frombuffer(body, np.uint32, count, 20 * count)
    kind = np.frombuffer(body, np.uint8, count, 24 * count)
    rest = bytes(body[25 * count :])
    text = pa.ipc.read_record_batch(pa.py_buffer(rest), _TEXT).column(0) if rest else None
    return Entry(offset, arrival, Origin(origin), Readings(device, metric, time, value, kind, text))


def _checksum(count: int, origin: int, parts: Iterable[bytes | bytearray]) -> bytes:
    total = (count << 8 | origin) & 0xFFFFFFFF
    for part in parts:
        total = zlib.crc32(part, total)
    return (total % 0xFFFFFF + 1).to_bytes(3)
