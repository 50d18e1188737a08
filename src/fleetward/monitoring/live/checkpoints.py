"""Saves the state of all instances with its place in the log, which may then be trimmed up to there."""

from concurrent.futures import Future

import msgspec
from sqlalchemy import delete, select

from fleetward import times
from fleetward.monitoring.journal import Journal
from fleetward.monitoring.tables import checkpoint as table
from fleetward.monitoring.tables import marks, signals
from fleetward.storage import Storage, Transaction

#: A timer may fire a little ahead of the log, so a replay reaches it a little after the last entry.
_MARK_MARGIN = times.MINUTE
#: The checkpoint is stored in pieces, since a database bounds the size of one value.
_PIECE_BYTES = 8 << 20


class SavedRun(msgspec.Struct):
    run: int
    version: int
    journal: Journal
    members: dict[str, bytes]


class Checkpoint(msgspec.Struct):
    offsets: list[int]
    time: int
    signal: int = 0
    runs: dict[str, SavedRun] = {}
    states: list[bytes] = []  # one for each worker


class Checkpoints:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._consumer = storage.feed.consumer("models")
        self._started_at = storage.clock()

    def load(self) -> Checkpoint:
        with self._storage.state.read() as db:
            content = b"".join(db.execute(select(table.c.content).order_by(table.c.piece)).scalars())
        if not content:
            return Checkpoint(self._consumer.offsets, self._storage.clock())
        return msgspec.msgpack.decode(content, type=Checkpoint)

    def save(self, checkpoint: Checkpoint, forget_marks: bool = False) -> Future[None]:
        """Every effect up to here must be on disk already."""
        content, offsets = msgspec.msgpack.encode(checkpoint), list(checkpoint.offsets)

        def write(tx: Transaction) -> None:
            tx.execute(delete(table))
            starts = range(0, len(content), _PIECE_BYTES)
            tx.insert_rows(table, enumerate(content[start : start + _PIECE_BYTES] for start in starts))
            tx.execute(delete(signals).where(signals.c.id <= checkpoint.signal))
            for partition, offset in enumerate(offsets):
                self._consumer.commit(tx, partition, offset)
            if forget_marks:
                tx.execute(delete(marks))
            elif (safe := checkpoint.time - _MARK_MARGIN) > self._started_at:
                tx.execute(delete(marks).where(marks.c.written_at < safe))

        return self._storage.state.submit(write)
