"""Reads an Arrow IPC stream that comes from outside, as it arrives."""

import io
import struct
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from fleetward.errors import Invalid
from fleetward.limits import Limit

BATCH_BYTES = Limit("load_batch_size", 256 << 20, "bytes in one record batch of a bulk load; slice it")


def read_stream(chunks: Iterable[bytes]) -> Iterator[pa.RecordBatch]:
    try:
        messages = pa.ipc.MessageReader.open_stream(_Joined(chunks))
        for batch in pa.ipc.open_stream(_Joined(map(_checked, messages))):
            batch.validate(full=True)
            yield batch
    except (pa.ArrowException, OSError, struct.error) as error:
        raise Invalid(f"the body is not a whole Arrow IPC stream: {error}") from None


class _Joined(io.RawIOBase):
    def __init__(self, chunks: Iterable[Any]) -> None:
        self._chunks, self._rest = iter(chunks), memoryview(b"")
        self._begun = False

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> Any:
        BATCH_BYTES.check(size)
        pieces = []
        while size > 0:
            if not self._rest:
                if (chunk := next(self._chunks, None)) is None:
                    break
                self._rest = memoryview(chunk)
            pieces.append(self._rest[:size])
            self._rest, size = self._rest[size:], size - len(pieces[-1])
        data = pieces[0] if len(pieces) == 1 and isinstance(pieces[0].obj, pa.Buffer) else b"".join(pieces)
        if not self._begun and bytes(data) != b"\xff\xff\xff\xff":
            raise Invalid("the body is not an Arrow IPC stream; files go to /api/v1/imports/readings")
        self._begun = True
        return data


def _checked(message: pa.ipc.Message) -> pa.Buffer:
    # Arrow would inflate a batch to any size that it claims, and has no call that tells beforehand.
    if message.type != "schema" and _is_compressed(
        message.metadata.to_pybytes(), message.type == "dictionary"
    ):
        raise Invalid("the Arrow stream is compressed; send it without compression")
    return message.serialize()


def _is_compressed(flatbuffer: bytes, is_dictionary: bool) -> bool:
    def number(kind: str, at: int) -> int:
        return int(struct.unpack_from(f"<{kind}", flatbuffer, at)[0])

    def field(table: int, index: int) -> int:
        slots = table - number("i", table)
        return number("H", slots + 4 + 2 * index) if 4 + 2 * index < number("H", slots) else 0

    def child(table: int, index: int) -> int:
        at = table + field(table, index)
        return at + number("I", at)

    # Message.header, then DictionaryBatch.data if it is one, then RecordBatch.compression.
    header = child(number("I", 0), 2)
    return field(child(header, 1) if is_dictionary else header, 3) != 0
