"""The durable log: opaque records, in order within each partition."""

from collections.abc import Sequence
from typing import Protocol

from sqlalchemy import BigInteger, Column, Engine, Integer, LargeBinary, MetaData, Table, bindparam, select

from fleetward.storage.sql import Prepared, Transaction
from fleetward.storage.state import State
from fleetward.times import now

PARTITIONS = 8


class Log(Protocol):
    """Offsets count from 1 in each partition, without gaps, and are never reused."""

    def append(self, records: Sequence[tuple[int, bytes]]) -> list[int]:
        """Adds all (partition, record) pairs or none, and returns their offsets once they are on disk."""

    def read(self, partition: int, after: int, size: int) -> list[tuple[int, bytes]]:
        """The next (offset, record) pairs, stopping once they reach `size` bytes."""

    def heads(self) -> list[int]:
        """The last offset of each partition."""

    def trim(self, partition: int, through: int) -> None: ...

    def close(self) -> None: ...


_metadata = MetaData()
_records = Table(
    "log_records",
    _metadata,
    # The partition in the high bits and the offset in the low ones, which SQLite takes as the row id.
    Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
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
_READ = Prepared(select(_records).where(_BETWEEN).order_by(_records.c.position))
_TRIM = Prepared(_records.delete().where(_BETWEEN))
_HEADS = Prepared(select(_heads.c.head).order_by(_heads.c.partition))
_ADVANCE = Prepared(_heads.update().where(_heads.c.partition == bindparam("at")).values(head=bindparam("to")))


class SqlLog:
    def __init__(self, engine: Engine) -> None:
        _metadata.create_all(engine)
        self._database = State(engine, now)
        if not self.heads():
            self._database.run(lambda tx: tx.insert_rows(_heads, [(at, 0) for at in range(PARTITIONS)]))

    def append(self, records: Sequence[tuple[int, bytes]]) -> list[int]:
        def write(tx: Transaction) -> list[int]:
            heads = [head for (head,) in tx.execute(_HEADS)]
            offsets, rows = [], []
            for partition, record in records:
                heads[partition] += 1
                offsets.append(heads[partition])
                rows.append({"position": partition << _SHIFT | heads[partition], "record": record})
            tx.execute(_INSERT, rows)
            tx.execute(_ADVANCE, [{"at": at, "to": heads[at]} for at in {at for at, _ in records}])
            return offsets

        return self._database.run(write)

    def read(self, partition: int, after: int, size: int) -> list[tuple[int, bytes]]:
        base, found = partition << _SHIFT, []
        with self._database.read() as db:
            cursor = db.execute(_READ, {"first": base + after + 1, "last": base + (1 << _SHIFT) - 1})
            for position, record in cursor:
                found.append((position - base, record))
                size -= len(record)
                if size <= 0:
                    break
            cursor.close()
        return found

    def heads(self) -> list[int]:
        with self._database.read() as db:
            return [head for (head,) in db.execute(_HEADS)]

    def trim(self, partition: int, through: int) -> None:
        base = partition << _SHIFT
        self._database.run(lambda tx: tx.execute(_TRIM, {"first": base, "last": base + through}).close())

    def close(self) -> None:
        self._database.close()
