"""Readings in the log: appended in groups, read by consumers, trimmed behind the slowest."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from itertools import groupby, islice

import numpy as np
from sqlalchemy import select

from fleetward.errors import Unavailable
from fleetward.readings import EMPTY, Readings
from fleetward.storage.entries import Entry, Origin, decode, encode
from fleetward.storage.log import PARTITIONS, Log
from fleetward.storage.schema import offsets
from fleetward.storage.sql import Transaction
from fleetward.storage.state import State
from fleetward.times import Clock, not_before

__all__ = ["PARTITIONS", "Consumer", "Entry", "Feed", "Origin"]
logger = logging.getLogger(__name__)

#: Rows of each partition that stay in memory, so that consumers which keep up never read the disk.
RECENT_ROWS = 200_000
#: An entry's own memory, in rows.
ENTRY_COST = 40
#: Rows that the slowest consumer may have left to commit before devices wait for it.
MAX_BACKLOG = 16_000_000


class Consumer:
    """A reader's durable place: `offsets[partition]` is the last entry that it has dealt with."""

    def __init__(self, name: str, done: list[int], moved: Callable[[], None]) -> None:
        self.name = name
        self.offsets = done
        self._moved = moved

    def commit(self, tx: Transaction, partition: int, offset: int) -> None:
        tx.upsert(offsets, {"consumer": self.name, "partition": partition, "done": offset})

        def advance() -> None:
            self.offsets[partition] = offset
            self._moved()

        tx.on_commit(advance)


class Feed:
    def __init__(self, log: Log, state: State, clock: Clock) -> None:
        self.log = log
        self._state = state
        self._clock = clock
        self._heads = log.heads()
        self._trimmed = [0] * PARTITIONS
        self._arrival = 0
        self._recent: list[deque[Entry]] = [deque() for _ in range(PARTITIONS)]
        self._recent_rows = [0] * PARTITIONS
        self._unconsumed: list[deque[tuple[int, int]]] = [deque() for _ in range(PARTITIONS)]
        self._backlog = 0
        self._listeners: list[Callable[[], object]] = []
        self._waiting: list[tuple[Origin, Readings, Future[None]]] = []
        self._changed = threading.Condition()
        self._closed = False
        self._consumers: dict[str, Consumer] = {}
        with state.read() as db:
            for row in db.execute(select(offsets)):
                self.consumer(row.consumer).offsets[row.partition] = row.done
        self._writer = threading.Thread(target=self._write_all, name="feed-writer", daemon=True)
        self._writer.start()

    def append(self, readings: Readings, origin: Origin = Origin.LIVE) -> Future[None]:
        """The future is done once the readings are on disk, readable, and known to the listeners."""
        future: Future[None] = Future()
        future.set_running_or_notify_cancel()
        with self._changed:
            if self._closed:
                future.set_exception(Unavailable("the server is shutting down"))
            else:
                self._waiting.append((origin, readings, future))
                self._changed.notify()
        return future

    def tick(self) -> Future[None]:
        return self.append(EMPTY, Origin.TICK)

    def heads(self) -> list[int]:
        return list(self._heads)

    def read(self, partition: int, after: int, rows: int = 1_000_000) -> list[Entry]:
        """The entries that follow offset `after`: about `rows` rows at most, so call until it gives none."""
        with self._changed:
            recent, count = self._recent[partition], self._heads[partition] - after
            if count <= len(recent):
                return list(islice(reversed(recent), max(count, 0)))[::-1]
        found = self.log.read(partition, after, rows * 25)
        return [decode(offset, record) for offset, record in found if offset <= after + count]

    def listen(self, callback: Callable[[], object]) -> None:
        """`callback()` runs on the writer's thread after each append. It must not block."""
        self._listeners.append(callback)

    def consumer(self, name: str) -> Consumer:
        """Ask before the server starts. Nothing is trimmed that a consumer has not committed."""
        if name not in self._consumers:
            self._consumers[name] = Consumer(name, [0] * PARTITIONS, self._count_backlog)
        return self._consumers[name]

    def trim(self) -> None:
        for partition in range(PARTITIONS):
            if (done := self._consumed(partition)) > self._trimmed[partition]:
                self.log.trim(partition, done)
                self._trimmed[partition] = done

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._writer.join()
        self.log.close()

    def _consumed(self, partition: int) -> int:
        return min((consumer.offsets[partition] for consumer in list(self._consumers.values())), default=0)

    def _count_backlog(self) -> None:
        with self._changed:
            for partition, entries in enumerate(self._unconsumed):
                done = self._consumed(partition)
                while entries and entries[0][0] <= done:
                    self._backlog -= entries.popleft()[1]
            self._changed.notify()

    def _take(self) -> list[tuple[Origin, Readings, Future[None]]]:
        # Consumers write too, so their own appends never wait for them.
        full = self._backlog > MAX_BACKLOG and not self._closed
        taken = [job for job in self._waiting if not full or job[0] == Origin.MODEL]
        self._waiting = [job for job in self._waiting if job[0] != Origin.MODEL] if full else []
        return taken

    def _write_all(self) -> None:
        while True:
            with self._changed:
                while not (jobs := self._take()):
                    if self._closed:
                        return
                    self._changed.wait()
            try:
                self._write([job[:2] for job in jobs])
            except Exception as error:
                logger.exception("cannot write to the log")
                for *_, future in jobs:
                    future.set_exception(Unavailable(f"cannot store readings: {error}"))
            else:
                for *_, future in jobs:
                    future.set_result(None)

    def _write(self, batches: list[tuple[Origin, Readings]]) -> None:
        self._arrival = arrival = not_before(self._arrival, self._clock())
        pieces: list[tuple[int, Origin, Readings]] = []
        for origin, same in groupby(batches, key=lambda batch: batch[0]):
            if origin == Origin.TICK:
                pieces += [(partition, origin, EMPTY) for partition in range(PARTITIONS)]
                continue
            readings = Readings.concat([batch for _, batch in same])
            partitions = (readings.device % PARTITIONS).astype(np.uint8)
            order, start = partitions.argsort(kind="stable"), 0
            for partition, count in enumerate(np.bincount(partitions).tolist()):
                if count:
                    pieces.append((partition, origin, readings[order[start : start + count]]))
                    start += count
        if not pieces:
            return
        written = self.log.append([(at, encode(arrival, origin, rows)) for at, origin, rows in pieces])
        with self._changed:
            for offset, (partition, origin, rows) in zip(written, pieces, strict=True):
                self._remember(partition, Entry(offset, arrival, origin, rows))
        for listener in self._listeners:
            listener()

    def _remember(self, partition: int, entry: Entry) -> None:
        recent = self._recent[partition]
        recent.append(entry)
        self._heads[partition] = entry.offset
        self._recent_rows[partition] += len(entry.readings) + ENTRY_COST
        while self._recent_rows[partition] > RECENT_ROWS:
            self._recent_rows[partition] -= len(recent.popleft().readings) + ENTRY_COST
        if self._consumers:
            self._unconsumed[partition].append((entry.offset, len(entry.readings)))
            self._backlog += len(entry.readings)
