"""Stretches of one buffer: how bytes pass between the kernels without being copied."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fleetward.limits import Limit

ITEMS = Limit("ingest_items", 3_000_000, "rows and values together in a request of JSON or line protocol")

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Indexes = NDArray[np.int32]
Instants = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Spans:
    """In rising order of their starts."""

    data: bytes
    starts: Indexes
    ends: Indexes

    @classmethod
    def join(cls, pieces: Sequence[bytes]) -> "Spans":
        edges = np.cumsum([0, *map(len, pieces)], dtype=np.int32)
        return cls(b"".join(pieces), edges[:-1], edges[1:])

    @property
    def buffer(self) -> Bytes:
        return np.frombuffer(self.data, np.uint8)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: NDArray[Any]) -> "Spans":
        return Spans(self.data, self.starts[rows], self.ends[rows])

    def item(self, row: int) -> bytes:
        return self.data[self.starts[row] : self.ends[row]]

    def to_arrow(self) -> pa.BinaryArray:
        """They must not overlap."""
        edges = np.column_stack([self.starts, self.ends]).ravel()
        buffers = [None, pa.py_buffer(edges), pa.py_buffer(self.data)]
        with_gaps = pa.Array.from_buffers(pa.binary(), len(edges) - 1, buffers)
        return with_gaps.take(np.arange(0, len(edges), 2))


def excerpt(data: bytes) -> str:
    """The start of what a device sent, for an error message."""
    return repr(data[:40].decode(errors="replace") + ("…" if len(data) > 40 else ""))
