"""A backup on its way to the client: a `Start`, pieces of named parts, and an `End`."""

import struct
from collections.abc import Iterable, Iterator

import msgspec

#: A part's name is one of these, followed by the table, partition, object key or file name.
TABLES, LOG, OBJECTS, KEYS = "tables/", "log/", "objects/", "keys/"

_LENGTH = struct.Struct("<I")
_CHUNK_BYTES = 1 << 16


class Start(msgspec.Struct, frozen=True, tag=True):
    server: str  # the fingerprint of its authority, which a restored server keeps
    taken_at: int
    format: int
    log_heads: list[int]
    columns: dict[str, list[str]]  # by table, in an order that satisfies the foreign keys


class Piece(msgspec.Struct, frozen=True, tag=True):
    part: str
    data: bytes
    sha256: str


class End(msgspec.Struct, frozen=True, tag=True):
    unchanged: list[str]  # the parts that were left out because the client has them
    problems: list[str]  # the objects that were left out because the server cannot read them


class Failure(msgspec.Struct, frozen=True, tag=True):
    message: str


Frame = Start | Piece | End | Failure
_DECODER = msgspec.msgpack.Decoder(Frame)


def encode(frames: Iterable[Frame]) -> Iterator[bytes]:
    """Small frames go together, since each chunk costs the server a hop between threads."""
    parts: list[bytes] = []
    for frame in frames:
        body = msgspec.msgpack.encode(frame)
        parts += _LENGTH.pack(len(body)), body
        if sum(map(len, parts)) >= _CHUNK_BYTES or not isinstance(frame, Piece):
            yield b"".join(parts)
            parts.clear()


def decode(chunks: Iterable[bytes]) -> Iterator[Frame]:
    buffer = bytearray()
    for chunk in chunks:
        buffer += chunk
        while len(buffer) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(buffer)[0]
            if len(buffer) < end:
                break
            yield _DECODER.decode(memoryview(buffer)[_LENGTH.size : end])
            del buffer[:end]
