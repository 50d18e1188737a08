"""A QoS 1 load generator that is compiled, so that it leaves the cores to the server that it measures."""

import platform
import select
import socket
import time
from dataclasses import dataclass

import numba
import numpy as np
from numba import int32, int64, uintp

_wait = numba.types.ExternalFunction("epoll_wait", int32(int32, uintp, int32, int32))
_recv = numba.types.ExternalFunction("recv", int64(int32, uintp, uintp, int32))
_send = numba.types.ExternalFunction("send", int64(int32, uintp, uintp, int32))

_PAYLOAD = b'{"ts":0000000000000,"rotations":00.00,"total":0000000}'
_TIME_END, _WHOLE_END, _CENTS_END, _TOTAL_END = (
    _PAYLOAD.index(after) - len(_PAYLOAD) for after in (b',"rot', b".00", b',"tot', b"}")
)
_FIRST_TOTAL = 1_000_000
_ROUNDS = 100
_EVENT_WORDS = 3 if platform.machine() == "x86_64" else 4  # only there is `epoll_event` packed


def device_name(number):
    return f"pump-{number:04}"


@numba.njit(cache=True)
def rotations_in_cents(device, sequence):
    return 1_000 + (device * 131 + sequence * 7_919) % 9_000


@dataclass
class Load:
    """Each device sends `rotations` and `total` for one second after another, from `start_ms` on."""

    sockets: list
    in_flight: int
    start_ms: int

    def __post_init__(self):
        count = len(self.sockets)
        packets = [self._packet(device_name(number)) for number in range(count)]
        self._templates = np.frombuffer(b"".join(packets), np.uint8).reshape(count, -1)
        self._descriptors, self._epoll = (
            np.array([each.fileno() for each in self.sockets], np.int32),
            select.epoll(),
        )
        for connection in self.sockets:
            self._epoll.register(connection, select.EPOLLIN)
        self._sent, self._ack_bytes = np.zeros((2, count), np.int64)

    @classmethod
    def connect(cls, ports, key, connections, in_flight, start_ms):
        sockets = []
        for number in range(connections):
            fields = [device_name(number), *key.split(":")]
            body = b"\0\4MQTT\4\xc2\0\0" + b"".join(len(each).to_bytes(2) + each.encode() for each in fields)
            connection = socket.create_connection(("127.0.0.1", ports[number % len(ports)]))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.sendall(bytes([0x10, len(body) & 127 | 128, len(body) >> 7]) + body)
            assert connection.recv(4, socket.MSG_WAITALL) == b"\x20\2\0\0"
            sockets.append(connection)
        return cls(sockets, in_flight, start_ms)

    @property
    def acknowledged(self):
        """For each device."""
        return self._ack_bytes // 4

    def run(self, seconds):
        """Returns the messages acknowledged per second."""
        self._turn(0, 0)  # compiles it
        before, began = self.acknowledged.sum(), time.perf_counter()
        while time.perf_counter() - began < seconds:
            self._turn(self.in_flight, _ROUNDS)
        return (self.acknowledged.sum() - before) / (time.perf_counter() - began)

    def finish(self):
        deadline = time.monotonic() + 30
        while (self.acknowledged < self._sent).any():
            assert time.monotonic() < deadline, "some messages were never acknowledged"
            self._turn(0, 1)
        for each in [*self.sockets, self._epoll]:
            each.close()

    def _turn(self, in_flight, rounds):
        state = self._epoll.fileno(), self._descriptors, self._templates, self._sent, self._ack_bytes
        if not _exchange(*state, in_flight, self.start_ms, rounds):
            raise ConnectionError("the server closed a connection, or acknowledged out of order")

    @staticmethod
    def _packet(name):
        topic = f"devices/{name}/telemetry".encode()
        body = len(topic).to_bytes(2) + topic + b"\0\0" + _PAYLOAD
        return bytes([0x32, len(body)]) + body


@numba.njit(cache=True)
def _digits(buffer, end, count, number):
    for at in range(end - 1, end - 1 - count, -1):
        buffer[at] = 48 + number % 10
        number //= 10


@numba.njit(cache=True)
def _exchange(epoll, sockets, templates, sent, ack_bytes, in_flight, start_ms, rounds):
    size, events = templates.shape[1], np.empty((len(sockets), _EVENT_WORDS), np.int32)
    output, received = np.empty(size * in_flight, np.uint8), np.empty(4_096, np.uint8)
    devices = np.zeros(sockets.max() + 1, np.int64)
    for device in range(len(sockets)):
        devices[sockets[device]] = device
    for turn in range(rounds + 1):
        # The first turn fills every window, and the later ones answer acknowledgements.
        for event in range(_wait(epoll, events.ctypes.data, len(events), 100) if turn else len(sockets)):
            device = devices[events[event, -2]] if turn else event
            if turn:
                count = _recv(sockets[device], received.ctypes.data, len(received), 0)
                if count <= 0:
                    return False
                for at in range(3 - ack_bytes[device] % 4, count, 4):
                    if received[at] != (ack_bytes[device] + at) // 4 % 255 + 1:
                        return False
                ack_bytes[device] += count
            end = 0
            for sequence in range(sent[device], ack_bytes[device] // 4 + in_flight):
                for at in range(size):
                    output[end + at] = templates[device, at]
                end += size
                output[end - len(_PAYLOAD) - 1] = sequence % 255 + 1
                cents = rotations_in_cents(device, sequence)
                _digits(output, end + _TIME_END, 13, start_ms + sequence * 1_000)
                _digits(output, end + _WHOLE_END, 2, cents // 100)
                _digits(output, end + _CENTS_END, 2, cents)
                _digits(output, end + _TOTAL_END, 7, _FIRST_TOTAL + sequence)
                sent[device] += 1
            if end and _send(sockets[device], output.ctypes.data, end, 0) != end:
                return False
    return True
