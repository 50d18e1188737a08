"""Saves each partition's state with its place in the log, and lets the log be trimmed behind them all."""

from concurrent.futures import Future

import msgspec
from sqlalchemy import select

from fleetward import times
from fleetward.monitoring.actions import forget_marks
from fleetward.monitoring.journal import Journal
from fleetward.monitoring.signals import Signals
from fleetward.monitoring.tables import checkpoints
from fleetward.storage import PARTITIONS, Storage, Transaction

#: A timer may fire a little ahead of the log, so a replay reaches it a little after the last entry.
_MARK_MARGIN = times.MINUTE


class SavedRun(msgspec.Struct):
    run: int
    version: int
    journal: Journal
    introduced: bytes  # the devices whose shadows and attributes the model has been given


class Checkpoint(msgspec.Struct):
    """`offsets` has the partition's own, and those of the partitions that hold named devices."""

    offsets: dict[int, int]
    time: int
    signal: int = 0
    runs: dict[str, SavedRun] = {}
    state: bytes = b""


class Checkpoints:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._consumer = storage.feed.consumer("models")
        self._started_at = storage.clock()
        # Until a partition has saved once, it may still need all that is there.
        everything = Checkpoint(dict(enumerate(self._consumer.offsets)), 0)
        self._saved = [everything] * PARTITIONS

    def load(self, partition: int) -> Checkpoint:
        with self._storage.state.read() as db:
            query = select(checkpoints.c.content).where(checkpoints.c.partition == partition)
            content = db.execute(query).scalar()
        if content is None:
            return Checkpoint({partition: self._consumer.offsets[partition]}, self._storage.clock())
        return msgspec.msgpack.decode(content, type=Checkpoint)

    def save(self, partition: int, checkpoint: Checkpoint) -> Future[None]:
        """Everything that the partition did up to here must be on disk already."""
        content = msgspec.msgpack.encode(checkpoint)
        place = Checkpoint(dict(checkpoint.offsets), checkpoint.time, checkpoint.signal)

        def write(tx: Transaction) -> None:
            tx.upsert(checkpoints, {"partition": partition, "content": content})
            Signals.trim(tx, partition, place.signal)
            before, self._saved[partition] = self._saved[partition], place
            tx.on_rollback(lambda: self._saved.__setitem__(partition, before))
            for read in before.offsets.keys() | place.offsets.keys():
                done = min(saved.offsets[read] for saved in self._saved if read in saved.offsets)
                if done > self._consumer.offsets[read]:
                    self._consumer.commit(tx, read, done)
            safe = min(saved.time for saved in self._saved) - _MARK_MARGIN
            if partition == 0 and safe > self._started_at:
                forget_marks(tx, safe)

        return self._storage.state.submit(write)
