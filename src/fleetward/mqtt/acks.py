"""Sends a batch's PUBACKs. These system calls are the gateway's largest cost, so they run without the GIL."""

from collections.abc import Sequence

import numpy as np

from fleetward.compiled import c_function, kernel
from fleetward.ingest import Bytes, Indexes
from fleetward.mqtt.connection import Connection


@c_function("write", "intp", "int32", "uintp", "uintp")
def _write(descriptor: int, address: int, size: int) -> int:
    raise NotImplementedError


def send_acks(connections: Sequence[Connection | None], acks: bytes, edges: list[int]) -> None:
    """Gives each connection, but for None, its part of `acks`."""
    descriptors = np.array([each.bare_descriptor() if each else -1 for each in connections], np.int32)
    starts, ends = np.array([edges[:-1], edges[1:]], np.int32)
    _send(descriptors, np.frombuffer(acks, np.uint8), starts, ends)
    for number in (starts < ends).nonzero()[0].tolist():
        if connection := connections[number]:
            connection.write(acks[starts[number] : ends[number]])


@kernel
def _send(descriptors: Indexes, acks: Bytes, starts: Indexes, ends: Indexes) -> None:
    """Moves `starts` past what the sockets took. The rest, and any error, is left to the transports."""
    for number in range(len(descriptors)):
        if descriptors[number] >= 0 and starts[number] < ends[number]:
            part = acks[starts[number] : ends[number]]
            starts[number] += max(_write(descriptors[number], part.ctypes.data, len(part)), 0)
