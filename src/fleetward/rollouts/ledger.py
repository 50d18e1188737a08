"""Stores executions, and keeps each rollout's counts and timeline in step with them."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Table, bindparam, delete, select, text, update

from fleetward.errors import Invalid, NotFound
from fleetward.fleet import Keys, Lookup
from fleetward.limits import Limit
from fleetward.rollouts import tables
from fleetward.rollouts.states import PENDING, Status
from fleetward.rollouts.tables import executions
from fleetward.rollouts.values import Counts, Execution, Rollout
from fleetward.storage import Prepared, Reader, Transaction
from fleetward.times import MINUTE, SECOND

#: The most executions that one transaction handles in bulk, so that others are not kept waiting.
SLICE = 1000
DETAILS_SIZE = Limit("execution_details", 16_384, "bytes of details in a device's report")


class Row(NamedTuple):
    id: int
    rollout_id: int
    device_id: int
    device: str
    number: int
    wave: int
    artifact: str | None
    queued_at: int
    earlier_failures: int
    earlier_timeouts: int
    status: str
    updated_at: int
    version: int = 1
    counted: bool = True
    reason: str | None = None
    details: str | None = None
    previous_artifact: str | None = None
    started_at: int | None = None
    time_limit: int | None = None
    deadline: int | None = None

    def with_details(self, details: dict[str, str] | None) -> "Row":
        if details is None or self.status not in PENDING:
            return self
        try:
            encoded = msgspec.json.encode(details)
        except UnicodeEncodeError:
            raise Invalid("the details hold half of a surrogate pair, which is not text") from None
        DETAILS_SIZE.check(len(encoded))
        return self._replace(details=encoded.decode())

    def execution(self, rollout: Rollout) -> Execution:
        return Execution(
            id=self.id,
            rollout=rollout.name,
            device=self.device,
            device_id=self.device_id,
            number=self.number,
            retry=self.earlier_failures + self.earlier_timeouts,
            status=Status(self.status),
            version=self.version,
            details=json.loads(self.details) if self.details else {},
            reason=self.reason,
            forced=self.status == Status.CANCELED and self.started_at is not None,
            wave=self.wave,
            artifact=self.artifact,
            previous_artifact=self.previous_artifact,
            queued_at=self.queued_at,
            started_at=self.started_at,
            updated_at=self.updated_at,
            deadline=self.deadline,
        )


_ROWS = select(*executions.c[Row._fields])
OWN = executions.c.rollout_id == bindparam("rollout")
_FIRST_CHANGING = Row._fields.index("status")
_CHANGING = Row._fields[_FIRST_CHANGING:]
_UPDATE = Lookup(
    update(executions).values({column: bindparam(column) for column in _CHANGING}),
    executions.c.id,
)
_REMOVE = Prepared(delete(executions).where(executions.c.id == bindparam("id")))
_PURGE = Prepared(
    delete(executions).where(
        executions.c.id.in_(select(executions.c.id).where(OWN).limit(bindparam("limit")))
    )
)
_COUNTS = Prepared(
    select(*tables.counts.c["wave", "status", "amount"]).where(
        tables.counts.c.rollout_id == bindparam("rollout")
    )
)


def _by_device(*conditions: ColumnElement[bool]) -> Callable[..., list[Row]]:
    query = Lookup(_ROWS.where(*conditions), executions.c.device_id)
    return lambda db, devices, **parameters: list(map(Row._make, query(db, devices, **parameters)))


def _sliced(*conditions: ColumnElement[bool], order: Iterable[Any] = ()) -> Callable[..., list[Row]]:
    query = Prepared(_ROWS.where(*conditions).order_by(*order).limit(bindparam("limit")))
    return lambda db, **parameters: list(map(Row._make, db.execute(query, {"limit": SLICE, **parameters})))


def are(*statuses: Status) -> ColumnElement[bool]:
    return tables.one_of(executions.c.status, statuses)


pending = _by_device(are(*PENDING))
skipped = _by_device(are(Status.SKIPPED))
_attempts = _by_device(OWN)
with_id = _sliced(executions.c.id == bindparam("id"))
overdue = _sliced(executions.c.deadline <= bindparam("now"))
pending_in = _sliced(OWN, are(*PENDING))
#: One status at a time, since only then does an index give them in order.
having = _sliced(
    OWN,
    executions.c.status == bindparam("status"),
    executions.c.counted,
    executions.c.device_id > bindparam("after"),
    order=[executions.c.device_id],
)


def latest(db: Reader, rollout: int, devices: Keys) -> dict[int, Row]:
    return {row.device_id: row for row in sorted(_attempts(db, devices, rollout=rollout))}


def attempt(db: Reader, rollout: Rollout, device: int, name: str, number: int | None = None) -> Row:
    """By default the latest. `name` is the device's."""
    if rows := [row for row in _attempts(db, [device], rollout=rollout.id) if number in (None, row.number)]:
        return max(rows)
    raise missing(name, rollout.name)


def missing(device: str, rollout: str) -> NotFound:
    return NotFound(f"{device} has no execution of {rollout}")


def where(
    db: Reader, *conditions: ColumnElement[bool], order: Iterable[Any] = (), limit: int | None = None
) -> list[Row]:
    """By default one slice of them."""
    limit = SLICE if limit is None else limit
    return list(map(Row._make, db.execute(_ROWS.where(*conditions).order_by(*order).limit(limit))))


def of(rollout: Rollout, *statuses: Status) -> ColumnElement[bool]:
    own = executions.c.rollout_id == rollout.id
    return own & are(*statuses) if statuses else own


def counts(db: Reader, rollout: Rollout, wave: int | None = None) -> Counts:
    amounts: dict[str, int] = defaultdict(int)
    for its_wave, status, amount in db.execute(_COUNTS, {"rollout": rollout.id}):
        if wave is None or wave == its_wave:
            amounts[status] += amount
    return Counts(**amounts)


def add(tx: Transaction, rollout: Rollout, rows: Sequence[Row]) -> None:
    if rows:
        tx.insert_rows(executions, rows)
        _count(tx, (), rows)
        _chart(tx, rollout, rows)


def replace(tx: Transaction, rollout: Rollout, old: Sequence[Row], new: Sequence[Row]) -> None:
    alike = defaultdict(list)
    for row in new:
        alike[row[_FIRST_CHANGING:]].append(row.id)
    for values, ids in alike.items():
        _UPDATE.run(tx, ids, **dict(zip(_CHANGING, values, strict=True)))
    _count(tx, old, new)
    _chart(tx, rollout, [row for was, row in zip(old, new, strict=True) if row.status != was.status])


def uncount(tx: Transaction, rollout: Rollout, rows: Sequence[Row]) -> None:
    replace(tx, rollout, rows, [row._replace(counted=False) for row in rows])


def remove(tx: Transaction, row: Row) -> None:
    tx.execute(_REMOVE, {"id": row.id})
    _count(tx, [row], ())


def purge(tx: Transaction, rollout: Rollout) -> bool:
    """Deletes a slice of executions, and leaves the counts. Says whether more may be left."""
    return bool(tx.execute(_PURGE, {"rollout": rollout.id, "limit": SLICE}).rowcount == SLICE)


def _count(tx: Transaction, old: Iterable[Row], new: Iterable[Row]) -> None:
    amounts = Counter((row.rollout_id, row.wave, row.status) for row in new if row.counted)
    amounts.subtract(Counter((row.rollout_id, row.wave, row.status) for row in old if row.counted))
    _tally(tx, tables.counts, amounts)


def _chart(tx: Transaction, rollout: Rollout, rows: Iterable[Row]) -> None:
    step = SECOND if tx.now - rollout.created_at < 10 * MINUTE else MINUTE
    time = tx.now - tx.now % step
    _tally(tx, tables.timeline, Counter((rollout.id, time, row.status) for row in rows))


def _tally(tx: Transaction, table: Table, amounts: Counter[tuple[int, int, str]]) -> None:
    if rows := [(*key, amount) for key, amount in amounts.items() if amount]:
        tx.execute(_adding(table, len(rows)), {f"v{n}": value for n, value in enumerate(chain(*rows))})


@cache
def _adding(table: Table, rows: int) -> Prepared:
    values = ", ".join(f"(:v{n}, :v{n + 1}, :v{n + 2}, :v{n + 3})" for n in range(0, 4 * rows, 4))
    key = ", ".join(table.primary_key.columns.keys())
    add = f"ON CONFLICT ({key}) DO UPDATE SET amount = {table.name}.amount + excluded.amount"
    return Prepared(text(f"INSERT INTO {table.name} ({key}, amount) VALUES {values} {add}"))
