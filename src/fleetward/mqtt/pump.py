"""The hot path: the turns of many connections become one batch of readings, one sync, and their PUBACKs.

Python does nothing for each message, and little for each connection, as long as a turn holds only readings
that are accepted and that nobody subscribes to. Any other turn goes on to its `Conversation` once its
readings are stored.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import cast

import numpy as np
from numpy.typing import NDArray

from fleetward.errors import Unavailable
from fleetward.ingest import NOBODY, Intake, Mask, Messages, Refusals, Senders
from fleetward.mqtt.acks import send_acks
from fleetward.mqtt.broker import Broker
from fleetward.mqtt.connection import Connection
from fleetward.mqtt.conversation import STORED, Conversation, Outcome, Packet
from fleetward.mqtt.frames import Frames, split
from fleetward.mqtt.requests import Departure
from fleetward.mqtt.rules import Rules
from fleetward.mqtt.topic_table import BY_SENDER, TopicTable
from fleetward.mqtt.wire import Reason

log = logging.getLogger(__name__)

_BATCH_BYTES = 512 << 10
_HEAVY_BYTES = 4 << 10
# While a batch waits for the disk, the next one gathers, but for no longer than this.
_PATIENCE_SECONDS = 0.005
# A batch of one costs nearly as much as a batch of a hundred. So packets from connections that had been
# quiet, and are not waiting on one answer to send the next, share a batch every so often.
_QUIET_SECONDS, _GATHER_SECONDS = 0.25, 0.01


class Pump:
    def __init__(self, intake: Intake, rules: Rules, broker: Broker) -> None:
        self._intake, self._rules, self._broker = intake, rules, broker
        self._table = TopicTable(intake, rules, broker)
        # Those with little to hand over go first, so that a flood keeps them waiting for one batch at most.
        self._light, self._heavy = deque[Connection](), deque[Connection]()
        self._syncing = 0
        self._due: asyncio.Handle | None = None
        self._gathering = False
        self._last_run = 0.0

    def add(self, connection: Connection) -> None:
        (self._light if len(connection.buffer) < _HEAVY_BYTES else self._heavy).append(connection)
        if self._due is None or self._gathering:
            loop = asyncio.get_running_loop()
            now = loop.time()
            if now - connection.heard < _QUIET_SECONDS or now - self._last_run >= _GATHER_SECONDS:
                self._schedule()
            elif not self._gathering:
                self._gathering, self._due = True, loop.call_at(self._last_run + _GATHER_SECONDS, self._run)

    def _schedule(self) -> None:
        self._cancel()
        loop = asyncio.get_running_loop()
        self._due = (
            loop.call_later(_PATIENCE_SECONDS, self._run) if self._syncing else loop.call_soon(self._run)
        )

    def _cancel(self) -> None:
        if self._due:
            self._due.cancel()
        self._due, self._gathering = None, False

    def _run(self) -> None:
        self._cancel()
        self._last_run = asyncio.get_running_loop().time()
        connections, chunks = [], []
        for ready in (self._light, self._heavy):
            size = 0
            while ready and size < _BATCH_BYTES:
                connections.append(connection := ready.popleft())
                chunks.append(chunk := connection.buffer[: connection.turn_size])
                size += len(chunk)
        with _or_abandon(connections):
            self._take(connections, chunks)
        if (self._light or self._heavy) and self._due is None:
            self._schedule()

    def _take(self, connections: list[Connection], chunks: list[bytearray]) -> None:
        frames = split(chunks, [connection.version for connection in connections])
        for connection, taken in zip(connections, frames.taken, strict=False):
            del connection.buffer[:taken]
        if self._table.is_stale:
            self._table = TopicTable(self._intake, self._rules, self._broker)
        table = self._table
        topic, layout, device = table.classify(frames.topics)
        reports, only, name, may_create = table.senders(connections).take(frames.connection, axis=1)
        if np.count_nonzero(device < 0):
            device = np.where(device == BY_SENDER, name, np.where(device == NOBODY, only, device))

        # An empty retained message clears its topic, and is no reading.
        retain = frames.header & 1 == 1
        is_reading = (layout >= 0) & (reports == 1) & ((only == NOBODY) | (only == device))
        if np.count_nonzero(retain):
            is_reading &= ~retain | (frames.payloads.starts < frames.payloads.ends)
        if not np.count_nonzero(is_reading):
            _answer(connections, frames, is_reading, ~is_reading, None)
            return
        involved = ~is_reading | retain | table.has_subscriber(topic)
        payloads = frames.payloads[is_reading]
        arrivals = self._intake.arrivals(len(payloads))
        batch = table.reader.read(Messages(payloads, layout[is_reading], device[is_reading], arrivals))
        stored = self._intake.admit(batch, Senders(only[is_reading], may_create[is_reading] == 1))

        def finish(done: Future[int]) -> None:
            self._syncing -= 1
            if (self._light or self._heavy) and not self._gathering:
                self._run()  # first, so that the disk works on the next batch while this one is answered
            with _or_abandon(connections):
                done.result()
                _answer(connections, frames, is_reading, involved, batch.refusals)

        loop = asyncio.get_running_loop()
        self._syncing += 1
        stored.add_done_callback(lambda done: loop.call_soon_threadsafe(finish, done))


def compile_kernels() -> None:
    frames = split([], [])
    send_acks([], frames.acks, frames.first_ack)


def _answer(
    connections: list[Connection], frames: Frames, is_reading: Mask, involved: Mask, refusals: Refusals | None
) -> None:
    if refusals and refusals.count:
        involved[is_reading] |= refusals.refused
    plain: list[Connection | None] = list(connections)
    if np.count_nonzero(involved):
        units = np.where(is_reading, np.cumsum(is_reading) - 1, -1)
        turns = {
            number: _packets(frames, slice(*frames.first_packet[number : number + 2]), units, refusals)
            for number in dict.fromkeys(frames.connection[involved].tolist())
        }
        for number, turn in turns.items():
            plain[number] = None
            cast(Conversation, connections[number].conversation).begin_turn(turn)
    if any(plain):
        send_acks(plain, frames.acks, frames.first_ack)
    for connection in filter(None, plain):
        connection.end_turn()


def _packets(
    frames: Frames, rows: slice, units: NDArray[np.int64], refusals: Refusals | None
) -> list[Packet]:
    def outcome(unit: int) -> Outcome:
        if unit < 0 or refusals is None:
            return None
        return partial(refusals.cause, unit) if refusals.count and refusals.refused[unit] else STORED

    columns = frames.header[rows], frames.bodies.starts[rows], frames.bodies.ends[rows], units[rows]
    return [
        Packet(header, frames.bodies.data[start:end], outcome(unit))
        for header, start, end, unit in zip(*(column.tolist() for column in columns), strict=True)
    ]


@contextmanager
def _or_abandon(connections: list[Connection]) -> Iterator[None]:
    """If the block fails, nothing is acknowledged, so the clients will send it all again."""
    try:
        yield
        return
    except Unavailable as error:
        text = error.message
    except Exception:  # a fault of ours must not leave these connections waiting for ever
        log.exception("a batch of MQTT packets could not be handled")
        text = "the server failed to handle a packet"
    for connection in connections:
        connection.close(Departure.SERVER_ERROR, Reason.BUSY, text)
        connection.end_turn()
