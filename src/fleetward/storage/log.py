"""The durable log: opaque records, in order within each partition."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from sqlalchemy import BigInteger, Column, Engine, Integer, LargeBinary, MetaData, Table, bindparam, select

from fleetward.storage.sql import Prepared, Reader

PARTITIONS = 8

Records = list[tuple[int, bytes]]


class Log(Protocol):
    """Offsets count from 1 in each partition, without gaps, and are never reused."""

    def append(self, records: Sequence[tuple[int, bytes]]) -> list[int]:
        """Adds all (partition, record) pairs or none, and returns their offsets once they are on disk."""

    def read(self, partition: int, after: int, size: int) -> Records:
        """The next (offset, record) pairs, stopping once they reach `size` bytes."""

    def heads(self) -> list[int]:
        """The last offset of each partition."""

    def trim(self, partition: int, through: int) -> None: ...

    def start_after(self, heads: Sequence[int]) -> None:
        """For an empty log: each partition continues after the given offset."""

    def close(self) -> None: ...


_metadata = MetaData()
_records = Table(
    "log_records",
    _metadata,
    # The partition in the high bits, and the offset in the low ones.
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    Column("record", LargeBinary, nullable=False),
)
_heads = Table(
    "log_heads",
    _metadata,
    Column("partition", Integer, primary_key=True, autoincrement=False),
    Column("head", BigInteger, nullable=False),
)
_SHIFT = 48
_BETWEEN = _records.c.position.between(bindparam("first"), bindparam("last"))
_INSERT = Prepared(_records.insert())
_READ = select(_records).where(_BETWEEN).order_by(_records.c.position)
_TRIM = Prepared(_records.delete().where(_BETWEEN))
_HEADS = Prepared(select(_heads.c.head).order_by(_heads.c.partition))
_HOLD_HEADS = Prepared(select(_heads.c.head).order_by(_heads.c.partition).with_for_update())
_ADVANCE = Prepared(_heads.update().where(_heads.c.partition == bindparam("at")).values(head=bindparam("to")))


class SqlLog:
    """In a PostgreSQL database that several processes may share. Appends take turns on the heads."""

    def __init__(self, engine: Engine) -> None:
        _metadata.create_all(engine)
        self._engine = engine
        with engine.begin() as connection:
            if not connection.execute(select(_heads)).all():
                connection.execute(
                    _heads.insert(), [{"partition": at, "head": 0} for at in range(PARTITIONS)]
                )

    def append(self, records: Sequence[tuple[int, bytes]]) -> list[int]:
        with self._transaction() as db:
            heads = [head for (head,) in db.execute(_HOLD_HEADS)]
            offsets, rows = [], []
            for partition, record in records:
                heads[partition] += 1
                offsets.append(heads[partition])
                rows.append({"position": partition << _SHIFT | heads[partition], "record": record})
            db.execute(_INSERT, rows)
            db.execute(_ADVANCE, [{"at": at, "to": heads[at]} for at in {at for at, _ in records}])
        return offsets

    def read(self, partition: int, after: int, size: int) -> Records:
        base = partition << _SHIFT
        with self._transaction() as db:
            bounds = {"first": base + after + 1, "last": base + (1 << _SHIFT) - 1}
            # Streamed, or the driver would fetch the partition's whole backlog.
            with db.connection.execute(_READ, bounds, execution_options={"yield_per": 64}) as rows:
                return up_to(size, ((row.position - base, row.record) for row in rows))

    def heads(self) -> list[int]:
        with self._transaction() as db:
            return [head for (head,) in db.execute(_HEADS)]

    def trim(self, partition: int, through: int) -> None:
        base = partition << _SHIFT
        with self._transaction() as db:
            db.execute(_TRIM, {"first": base, "last": base + through})

    def start_after(self, heads: Sequence[int]) -> None:
        with self._transaction() as db:
            db.execute(_ADVANCE, [{"at": at, "to": head} for at, head in enumerate(heads)])

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self) -> Iterator[Reader]:
        with self._engine.begin() as connection:
            yield Reader(connection)


def up_to(size: int, records: Iterable[tuple[int, bytes]]) -> Records:
    """The first records, until they reach `size` bytes."""
    found = []
    for record in records:
        found.append(record)
        size -= len(record[1])
        if size <= 0:
            break
    return found
