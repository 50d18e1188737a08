"""Works out, inside the transaction, whose list of pending executions has changed and must be told.

A notice carries documents, and must not be stale when it leaves. So other nodes hear only which devices
are concerned, and each works out its own devices' notices again, in a transaction of its own.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from pyroaring import BitMap

from fleetward.rollouts import ledger
from fleetward.rollouts.attendance import Attendance
from fleetward.rollouts.catalog import Catalog
from fleetward.rollouts.ledger import Row
from fleetward.rollouts.states import PENDING, Status
from fleetward.rollouts.targets import Targets
from fleetward.rollouts.values import Execution, Rollout
from fleetward.storage import Storage, Transaction

#: How many transactions' changes one round of relaying takes on.
RELAYED_AT_ONCE = 200


class Notice(NamedTuple):
    device: str
    #: An execution entered or left the list.
    list_changed: bool
    #: Another execution, or none, is at its head.
    next_changed: bool
    rows: list[Row]
    rollouts: dict[int, Rollout]

    def pending(self) -> list[Execution]:
        return [row.execution(self.rollouts[row.rollout_id]) for row in self.rows]


class _Change(NamedTuple):
    id: int
    device: str
    list_changed: bool
    next_changed: bool


@dataclass
class _Gathered:
    #: By device, what it was offered at first.
    before: dict[int, list[Row]] = field(default_factory=dict)
    #: By id, those devices' executions as they are now.
    rows: dict[int, Row] = field(default_factory=dict)
    #: The executions that have just been made, and so found eligible.
    fresh: set[int] = field(default_factory=set)


def in_turn(row: Row) -> tuple[bool, int]:
    return row.status != Status.IN_PROGRESS, row.id


class Notices:
    """Only the writer's thread uses it, so one transaction's work is under way at a time."""

    def __init__(self, storage: Storage, catalog: Catalog, targets: Targets, attendance: Attendance) -> None:
        self.wake: Callable[[], object] = lambda: None
        self.listeners: list[Callable[[list[Notice]], None]] = []
        self._storage = storage
        self._changes = storage.channel("rollout-notices", self._hear)
        self._from_elsewhere: deque[list[_Change]] = deque()
        self._catalog = catalog
        self._targets = targets
        self._attendance = attendance
        self._gathered: _Gathered | None = None

    def have_audience(self) -> bool:
        return self._storage.shared or self._attendance.has_listeners()

    @contextmanager
    def around(
        self, tx: Transaction, rows: Sequence[Row] = (), flipped: int | None = None, known: Sequence[Row] = ()
    ) -> Iterator[None]:
        """Encloses the writing of these executions. When nested, only the net change is told.

        `flipped` is a rollout that has just begun or ceased to offer what it has queued. `known` is all
        that some devices have pending, which then need not be read again.
        """
        outer = self._gathered
        gathered = self._gathered = outer or _Gathered()
        try:
            self._gather(tx, gathered, self._heard(rows, gathered), self._heard(known, gathered), flipped)
            yield
            if not outer and gathered.before:
                self._tell(tx, gathered)
        finally:
            self._gathered = outer

    def relay(self) -> bool:
        """Tells this node's devices of changes that were made on others. Says whether there were any."""
        batches = list(self._from_elsewhere.copy())[:RELAYED_AT_ONCE]
        heard = [change for batch in batches for change in batch if self._attendance.is_heard(change.device)]
        for first in range(0, len(heard), ledger.SLICE):
            self._storage.state.run(partial(self._retell, heard[first : first + ledger.SLICE]))
        for _ in batches:
            self._from_elsewhere.popleft()
        return bool(batches)

    def _hear(self, message: tuple[int, list[_Change]]) -> None:
        node, changes = message
        if node != self._storage.node:
            self._from_elsewhere.append(changes)
            self.wake()

    def _retell(self, changes: list[_Change], tx: Transaction) -> None:
        merged: dict[int, _Change] = {}
        for change in changes:
            _, _, the_list, the_next = merged.get(change.id, change)
            merged[change.id] = _Change(
                change.id, change.device, change.list_changed or the_list, change.next_changed or the_next
            )
        self._send(tx, merged.values(), *self._checked(tx, ledger.pending(tx, BitMap(merged))))

    def _heard(self, rows: Sequence[Row], gathered: _Gathered) -> Sequence[Row]:
        """A device that has been gathered is followed to the end, even if it stops listening meanwhile."""
        if self._storage.shared:
            return rows
        return [
            row for row in rows if row.device_id in gathered.before or self._attendance.is_heard(row.device)
        ]

    def _gather(
        self, tx: Transaction, into: _Gathered, rows: Sequence[Row], known: Sequence[Row], flipped: int | None
    ) -> None:
        if devices := {row.device_id for row in known or rows if row.device_id not in into.before}:
            stored = known or ledger.pending(tx, BitMap(devices))
            offered = _by_device(self._offered(tx, stored, flipped)[0])
            into.before.update((device, offered[device]) for device in devices)
            into.rows.update((row.id, row) for row in stored if row.device_id in devices)
        into.fresh.update(row.id for row in rows if row.id not in into.rows)
        into.rows.update((row.id, row) for row in rows)

    def _offered(
        self, tx: Transaction, rows: Sequence[Row], flipped: int | None = None
    ) -> tuple[list[Row], dict[int, Rollout]]:
        rollouts = {id: self._catalog.by_id(tx, id) for id in {row.rollout_id for row in rows}}
        offers = {id: rollout.offers(tx.now) != (id == flipped) for id, rollout in rollouts.items()}
        return [row for row in rows if offers[row.rollout_id] or row.status == Status.IN_PROGRESS], rollouts

    def _checked(
        self, tx: Transaction, pending: list[Row], fresh: Container[int] = ()
    ) -> tuple[dict[int, list[Row]], dict[int, Rollout]]:
        """Each device's list, checked like a fetch, and the rollouts in the lists."""
        rows, rollouts = self._offered(tx, pending)
        for id, rollout in rollouts.items():
            unchecked = BitMap(
                row.device_id
                for row in rows
                if row.id not in fresh and row.rollout_id == id and row.status == Status.QUEUED
            )
            if unchecked and (barred := unchecked - self._targets.still_eligible(tx, rollout, unchecked)):
                rows = [row for row in rows if row.rollout_id != id or row.device_id not in barred]
        return _by_device(rows), rollouts

    def _tell(self, tx: Transaction, gathered: _Gathered) -> None:
        pending = [row for row in gathered.rows.values() if row.status in PENDING]
        after, rollouts = self._checked(tx, pending, gathered.fresh)
        changes = []
        for device, was in sorted(gathered.before.items()):
            now = after.get(device, [])
            list_changed = len(was) != len(now) or {row.id for row in was} != {row.id for row in now}
            next_changed = (was and was[0].id) != (now and now[0].id)
            if list_changed or next_changed:
                changes.append(_Change(device, (now or was)[0].device, list_changed, next_changed))
        if changes and self._storage.shared:
            self._changes.announce(tx, (self._storage.node, changes))
        self._send(tx, changes, after, rollouts)

    def _send(
        self,
        tx: Transaction,
        changes: Iterable[_Change],
        lists: dict[int, list[Row]],
        rollouts: dict[int, Rollout],
    ) -> None:
        if notices := [Notice(*change[1:], lists.get(change.id, []), rollouts) for change in changes]:
            tx.on_commit(lambda: [listener(notices) for listener in self.listeners])


def _by_device(rows: list[Row]) -> dict[int, list[Row]]:
    lists = defaultdict(list)
    for row in sorted(rows, key=in_turn):
        lists[row.device_id].append(row)
    return lists
