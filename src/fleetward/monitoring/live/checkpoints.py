"""Saves a pipeline's state with its place in the log, which may then be trimmed up to there."""

from concurrent.futures import Future

import msgspec
from sqlalchemy import delete, func, select

from fleetward import times
from fleetward.monitoring.journal import Journal
from fleetward.monitoring.live.scopes import FLEET_WIDE, SCOPES, WHOLE, Scope
from fleetward.monitoring.tables import LAYOUTS, count_of, marks, signals, unscoped_checkpoint
from fleetward.monitoring.tables import checkpoints as table
from fleetward.storage import PARTITIONS, Storage, Transaction

#: A timer may fire a little ahead of the log, so a replay reaches it a little after the last entry.
_MARK_MARGIN = times.MINUTE
#: A checkpoint is stored in pieces, since a database bounds the size of one value.
_PIECE_BYTES = 8 << 20
_FLEET_WIDE_CONSUMER = "fleet-wide models"


class SavedRun(msgspec.Struct):
    run: int
    version: int
    journal: Journal
    members: dict[str, bytes]  # empty if they are not known


class Checkpoint(msgspec.Struct):
    offsets: list[int]
    time: int
    signal: int = 0
    runs: dict[str, SavedRun] = {}
    states: list[bytes] = []  # one for each runner
    layout: int = 0


_decode = msgspec.msgpack.Decoder(Checkpoint).decode


class Checkpoints:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._consumer = storage.feed.consumer("models")
        self._fleet_wide = storage.feed.consumer(_FLEET_WIDE_CONSUMER) if storage.shared else self._consumer
        self._started_at = storage.clock()

    def load(self, scope: Scope, layout: int) -> Checkpoint | None:
        query = select(table.c.content).where(table.c.scope == scope.name, table.c.layout == layout)
        with self._storage.state.read() as db:
            content = b"".join(db.execute(query.order_by(table.c.piece)).scalars())
        return _decode(content) if content else None

    def load_all(self) -> dict[Scope, Checkpoint]:
        """Whatever is stored, for any layout. A new server has one blank checkpoint."""
        pieces: dict[Scope, list[bytes]] = {}
        with self._storage.state.read() as db:
            for name, content in db.execute(select(table.c.scope, table.c.content).order_by(table.c.piece)):
                pieces.setdefault(SCOPES[name], []).append(content)
            for _, content in db.execute(select(unscoped_checkpoint).order_by(unscoped_checkpoint.c.piece)):
                pieces.setdefault(WHOLE, []).append(content)
        found = {scope: _decode(b"".join(each)) for scope, each in pieces.items()}
        return found or {WHOLE: Checkpoint(list(self._consumer.offsets), self._storage.clock())}

    def save(self, scope: Scope, checkpoint: Checkpoint, forget_marks: bool = False) -> Future[None]:
        """Every effect up to here must be on disk already. Marks are forgotten if they are in the future."""
        content = msgspec.msgpack.encode(checkpoint)

        def write(tx: Transaction) -> None:
            # The coordinator may be replaying from the last checkpoint, so the log must stay from there on.
            if count_of(tx, LAYOUTS) != checkpoint.layout:
                return
            tx.execute(delete(table).where(table.c.scope == scope.name))
            self._insert(tx, scope, checkpoint, content)
            if forget_marks:
                own = (marks.c.device % PARTITIONS).in_(scope.partitions)
                tx.execute(delete(marks).where(own, marks.c.evaluated > tx.now))
            # One pipeline tidies up for all.
            if scope.has(0) and not scope.fleet_wide:
                self._tidy(tx)

        return self._storage.state.submit(write)

    def replace_all(self, checkpoints: dict[Scope, Checkpoint]) -> None:
        contents = {scope: msgspec.msgpack.encode(each) for scope, each in checkpoints.items()}

        def write(tx: Transaction) -> None:
            for old in (table, unscoped_checkpoint):
                tx.execute(delete(old))
            for scope, checkpoint in checkpoints.items():
                self._insert(tx, scope, checkpoint, contents[scope])
            if FLEET_WIDE not in checkpoints:
                self._storage.feed.drop_consumer(tx, _FLEET_WIDE_CONSUMER)

        self._storage.state.run(write)

    def _insert(self, tx: Transaction, scope: Scope, checkpoint: Checkpoint, content: bytes) -> None:
        place = checkpoint.layout, checkpoint.time, checkpoint.signal
        starts = enumerate(range(0, len(content), _PIECE_BYTES))
        tx.insert_rows(table, ((scope.name, n, *place, content[at : at + _PIECE_BYTES]) for n, at in starts))
        consumer = self._fleet_wide if scope.fleet_wide else self._consumer
        for partition in scope.partitions:
            consumer.commit(tx, partition, checkpoint.offsets[partition])

    def _tidy(self, tx: Transaction) -> None:
        """Deletes the signals and marks that no replay can need."""
        time, signal = tx.execute(select(func.min(table.c.time), func.min(table.c.signal))).one()
        tx.execute(delete(signals).where(signals.c.id <= signal))
        if (safe := time - _MARK_MARGIN) > self._started_at:
            tx.execute(delete(marks).where(marks.c.written_at < safe))
