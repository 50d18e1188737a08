"""Readings in the log: appended in groups, read by consumers, trimmed behind the slowest."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from itertools import groupby

import numpy as np
from sqlalchemy import select

from fleetward.errors import Conflict, Invalid, Unavailable
from fleetward.readings import EMPTY, Readings
from fleetward.storage.channels import Channel, Channels
from fleetward.storage.entries import Entry, Origin, decode, encode
from fleetward.storage.log import PARTITIONS, Log
from fleetward.storage.recent import Recent
from fleetward.storage.schema import offsets
from fleetward.storage.sql import Transaction
from fleetward.storage.state import State
from fleetward.times import Clock, not_before

__all__ = ["PARTITIONS", "Consumer", "Entry", "Feed", "Origin"]
logger = logging.getLogger(__name__)

#: Rows that the slowest consumer may have left to commit before devices wait for it.
MAX_BACKLOG = 16_000_000


#: A consumer's name, a partition and an offset; or only the name of a consumer that was dropped.
Progress = tuple[str, int, int] | str


class Consumer:
    """A reader's durable place: `offsets[partition]` is the last entry that it has dealt with."""

    def __init__(self, name: str, moved: Channel[Progress]) -> None:
        self.name = name
        self.offsets = [0] * PARTITIONS
        self._moved = moved

    def commit(self, tx: Transaction, partition: int, offset: int) -> None:
        tx.upsert(offsets, {"consumer": self.name, "partition": partition, "done": offset})
        self._moved.announce(tx, (self.name, partition, offset))


class Feed:
    def __init__(self, log: Log, state: State, clock: Clock, channels: Channels) -> None:
        self.log = log
        #: The partition and offset of each record that was found damaged, and passed over.
        self.damaged: set[tuple[int, int]] = set()
        self._clock = clock
        self._trimmed = [0] * PARTITIONS
        self._arrival = 0
        self._recent = [Recent() for _ in range(PARTITIONS)]
        self._fetching = [threading.Lock() for _ in range(PARTITIONS)]
        self._unconsumed: list[deque[tuple[int, int]]] = [deque() for _ in range(PARTITIONS)]
        self._backlog = 0
        self._listeners: list[Callable[[], object]] = []
        self._waiting: list[tuple[Origin, Readings, Future[None]]] = []
        self._changed = threading.Condition()
        self._closed = False
        self._consumers: dict[str, Consumer] = {}
        self._dropped: set[str] = set()
        self._moved = channels.open("log offsets", self._note_progress)
        with state.read() as db:
            places = db.execute(select(offsets)).all()
        self._heads = log.heads()
        for name, partition, done in places:
            if done > self._heads[partition]:
                raise Conflict("the log is behind the state, so it is another one; give --log as it was")
            self.consumer(name).offsets[partition] = done
        self._writer = threading.Thread(target=self._write_all, name="feed-writer", daemon=True)
        self._writer.start()

    def append(self, readings: Readings, origin: Origin = Origin.LIVE) -> Future[None]:
        """The future is done once the readings are on disk, readable, and known to the listeners."""
        future: Future[None] = Future()
        future.set_running_or_notify_cancel()
        with self._changed:
            if refusal := self._refusal(origin):
                future.set_exception(Unavailable(refusal))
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
        if (known := self._remembered(partition, after)) is not None:
            return known
        with self._fetching[partition]:  # another consumer may be fetching the same
            if (known := self._remembered(partition, after)) is not None:
                return known
            head, found = self._heads[partition], self.log.read(partition, after, rows * 25)
            entries = [self._decode(partition, offset, record) for offset, record in found]
            with self._changed:
                for entry in entries:
                    self._recent[partition].add(entry, anew=True)
        return [entry for entry in entries if entry.offset <= head]

    def listen(self, callback: Callable[[], object]) -> None:
        """`callback()` runs after each append, by any node. It must not block."""
        self._listeners.append(callback)

    def consumer(self, name: str) -> Consumer:
        """Ask before the server starts. Nothing is trimmed that a consumer has not committed."""
        if name not in self._consumers:
            self._consumers[name] = Consumer(name, self._moved)
        return self._consumers[name]

    def drop_consumer(self, tx: Transaction, name: str) -> None:
        """The log is no longer kept for it, until it commits again."""
        tx.execute(offsets.delete().where(offsets.c.consumer == name))
        self._moved.announce(tx, name)

    def consumed(self) -> list[int]:
        """In each partition, the last entry that all consumers have dealt with."""
        places = [each.offsets for each in list(self._consumers.values()) if each.name not in self._dropped]
        return [min((place[at] for place in places), default=0) for at in range(PARTITIONS)]

    def trim(self, through: list[int]) -> None:
        for partition, done in enumerate(through):
            if done > self._trimmed[partition]:
                self.log.trim(partition, done)
                self._trimmed[partition] = done

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._writer.join()

    def _refusal(self, origin: Origin) -> str | None:
        return "the server is shutting down" if self._closed else None

    def _remembered(self, partition: int, after: int) -> list[Entry] | None:
        with self._changed:
            head = self._heads[partition]
            return [] if after >= head else self._recent[partition].between(after, head)

    def _decode(self, partition: int, offset: int, record: bytes) -> Entry:
        try:
            return decode(offset, record)
        except Invalid:
            # Stopping here for good would lose all that follows, too.
            logger.error("record %d of log partition %d is damaged; its readings are lost", offset, partition)
            self.damaged.add((partition, offset))
            return Entry(offset, 0, Origin.HISTORY, EMPTY)

    def _note_progress(self, progress: Progress) -> None:
        if isinstance(progress, str):
            self._dropped.add(progress)
        else:
            name, partition, offset = progress
            self.consumer(name).offsets[partition] = offset
            self._dropped.discard(name)
        with self._changed:
            for entries, done in zip(self._unconsumed, self.consumed(), strict=True):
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
                logger.error("cannot write to the log: %s", error)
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
        records = [(partition, encode(arrival, origin, rows)) for partition, origin, rows in pieces]
        written = self._append(records, arrival)
        with self._changed:
            for (offset, arrival), (partition, origin, rows) in zip(written, pieces, strict=True):
                self._recent[partition].add(Entry(offset, arrival, origin, rows))
                self._heads[partition] = max(self._heads[partition], offset)
                if self._consumers:
                    self._unconsumed[partition].append((offset, len(rows)))
                    self._backlog += len(rows)
        self._appended()

    def _append(self, records: list[tuple[int, bytes]], arrival: int) -> list[tuple[int, int]]:
        """Each record's offset and arrival."""
        return [(offset, arrival) for offset in self.log.append(records)]

    def _appended(self) -> None:
        for listener in self._listeners:
            listener()
