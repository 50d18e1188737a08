"""Splits the bytes of many connections into packets in one pass, and writes the PUBACKs that they may get."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fleetward.compiled import kernel
from fleetward.ingest import Bytes, Indexes, Spans
from fleetward.mqtt.packets import PACKET_SIZE

_PUBLISH, _PUBACK, _PINGREQ = 3, 4, 12
# Of one connection at a time. A packet can be two bytes, and still cost microseconds of Python.
_MOST_PACKETS = 1_024


@dataclass(frozen=True, slots=True)
class Frames:
    """Of each packet but for the last four fields. Only a sound PUBLISH has a topic that is not empty."""

    connection: Indexes
    header: Indexes
    bodies: Spans
    topics: Spans
    payloads: Spans
    taken: list[int]  # the bytes that each connection's packets fill
    first_packet: list[int]  # of each connection, and one more
    first_ack: list[int]  # likewise, in `acks`
    acks: bytes


def split(chunks: Sequence[bytearray], versions: Sequence[int]) -> Frames:
    """A connection's packets stop at the first that might end it, so that none after takes effect."""
    data = b"".join(chunks)
    room = len(data) // 2 + 1
    packets, acks = np.empty((7, room), np.int32), np.empty(len(data), np.uint8)
    connections = np.zeros((5, len(chunks) + 1), np.int32)
    connections[0, :-1], connections[1, :-1] = list(map(len, chunks)), versions
    _split(np.frombuffer(data, np.uint8), connections, packets, acks, PACKET_SIZE.value)
    taken, first_packet, first_ack = connections[2:].tolist()
    connection, header, start, end, topic_start, topic_end, payload = packets[:, : first_packet[-1]]
    spans = Spans(data, start, end), Spans(data, topic_start, topic_end), Spans(data, payload, end)
    return Frames(connection, header, *spans, taken, first_packet, first_ack, acks[: first_ack[-1]].tobytes())


@kernel
def _split(buffer: Bytes, connections: Indexes, packets: Indexes, acks: Bytes, largest: int) -> None:
    """The rows of `connections` are its size and version, and then the three lists of `Frames`."""
    packet = ack = chunk_end = 0
    for connection in range(connections.shape[1] - 1):
        chunk_start = at = chunk_end
        chunk_end += connections[0, connection]
        for _ in range(_MOST_PACKETS):
            start, size = _varint(buffer, at + 1, chunk_end)
            end = start + size
            if end > chunk_end or end - at > largest:
                break
            header = buffer[at]
            qos, topic_end, payload, sound = header >> 1 & 3, start, end, False
            if header >> 4 == _PUBLISH and qos <= 1 and size >= 3:
                topic_end = start + 2 + (np.int64(buffer[start]) << 8 | buffer[start + 1])
                payload = topic_end + 2 * qos
                if connections[1, connection] == 5:
                    payload, properties = _varint(buffer, payload, end)
                    payload += properties
                sound = payload <= end and topic_end > start + 2
                if sound and qos:
                    sound = (buffer[topic_end] | buffer[topic_end + 1]) != 0
                    acks[ack], acks[ack + 1] = _PUBACK << 4, 2
                    acks[ack + 2], acks[ack + 3] = buffer[topic_end], buffer[topic_end + 1]
                    ack += 4
            packets[0, packet], packets[1, packet] = connection, header
            packets[2, packet], packets[3, packet] = start, end
            packets[4, packet], packets[5, packet] = (start + 2, topic_end) if sound else (end, end)
            packets[6, packet] = payload if sound else end
            packet, at = packet + 1, end
            if not (sound or header == _PUBACK << 4 or header == _PINGREQ << 4):
                break
        connections[2, connection] = at - chunk_start
        connections[3, connection + 1], connections[4, connection + 1] = packet, ack


@kernel
def _varint(buffer: Bytes, at: int, end: int) -> tuple[int, int]:
    """The position after it, and its value; a position past `end` if it is unfinished or too long."""
    value = 0
    for byte in range(min(4, end - at)):
        value += buffer[at + byte] % 128 * 128**byte
        if buffer[at + byte] < 128:
            return at + byte + 1, value
    return end + 1, 0
