"""Works out, inside the transaction, whose list of pending executions has changed and must be told.

A notice carries documents, and must not be stale when it leaves. So other nodes hear only which devices
are concerned, and each works out its own devices' notices again, in a transaction of its own.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from pyroaring import BitMap

from fleetward.fleet import Keys
from fleetward.rollouts import ledger
from fleetward.rollouts.catalog import Catalog
from fleetward.rollouts.ledger import Row
from fleetward.rollouts.states import Status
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


def in_turn(row: Row) -> tuple[bool, int]:
    return row.status != Status.IN_PROGRESS, row.id


class Notices:
    """Only the writer's thread uses it, so one transaction's work is under way at a time."""

    def __init__(self, storage: Storage, catalog: Catalog, targets: Targets) -> None:
        self.wake: Callable[[], object] = lambda: None
        self._storage = storage
        self._changes = storage.channel("rollout-notices", self._hear)
        self._from_elsewhere: deque[list[_Change]] = deque()
        self._listeners: list[Callable[[list[Notice]], None]] = []
        self._audiences: list[Callable[[str], bool]] = []
        self._catalog = catalog
        self._targets = targets
        self._gathering = False
        self._touched = BitMap()
        self._before: dict[int, list[Row]] = {}
        self._vouched: set[int] = set()

    def listen(self, listener: Callable[[list[Notice]], None], hears: Callable[[str], bool]) -> None:
        """`hears` says whether anyone on this node would get a device's notice. Others are skipped."""
        self._listeners.append(listener)
        self._audiences.append(hears)

    @contextmanager
    def around(self, tx: Transaction, rows: Sequence[Row] = (), flipped: int | None = None) -> Iterator[None]:
        """Encloses changes to these executions. When nested, only the net change is told.

        `flipped` is a rollout that has just begun or ceased to offer what it has queued.
        """
        outermost = not self._gathering
        self._gathering = True
        try:
            heard = BitMap(
                [row.device_id for row in rows if self._storage.shared or self._is_heard(row.device)]
            )
            if fresh := heard - self._touched:
                self._touched |= fresh
                self._before |= _by_device(self._offered(tx, fresh, {}, flipped))
            yield
            if outermost and self._touched:
                self._tell(tx)
        finally:
            if outermost:
                self._gathering, self._touched, self._before, self._vouched = False, BitMap(), {}, set()

    def vouch(self, rows: Sequence[Row]) -> None:
        """These were found eligible in this transaction."""
        self._vouched.update(row.id for row in rows)

    def relay(self) -> bool:
        """Tells this node's devices of changes that were made on others. Says whether there were any."""
        batches = list(self._from_elsewhere.copy())[:RELAYED_AT_ONCE]
        heard = [change for batch in batches for change in batch if self._is_heard(change.device)]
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
        self._send(tx, merged.values(), *self._checked(tx, BitMap(merged)))

    def _is_heard(self, device: str) -> bool:
        return any(hears(device) for hears in self._audiences)

    def _offered(
        self, tx: Transaction, devices: Keys, rollouts: dict[int, Rollout], flipped: int | None = None
    ) -> list[Row]:
        rows = ledger.pending(tx, devices)
        rollouts.update({id: self._catalog.by_id(tx, id) for id in {row.rollout_id for row in rows}})
        offers = {id: rollout.offers(tx.now) != (id == flipped) for id, rollout in rollouts.items()}
        return [row for row in rows if offers[row.rollout_id] or row.status == Status.IN_PROGRESS]

    def _checked(self, tx: Transaction, devices: BitMap) -> tuple[dict[int, list[Row]], dict[int, Rollout]]:
        """Each device's list, checked like a fetch, and the rollouts in the lists."""
        rollouts: dict[int, Rollout] = {}
        rows = self._offered(tx, devices, rollouts)
        for id, rollout in rollouts.items():
            unchecked = BitMap(
                row.device_id
                for row in rows
                if row.id not in self._vouched and row.rollout_id == id and row.status == Status.QUEUED
            )
            if unchecked and (barred := unchecked - self._targets.eligible(tx, rollout, unchecked)):
                rows = [row for row in rows if row.rollout_id != id or row.device_id not in barred]
        return _by_device(rows), rollouts

    def _tell(self, tx: Transaction) -> None:
        after, rollouts = self._checked(tx, self._touched)
        changes = []
        for device in self._touched:
            was, now = self._before.get(device, []), after.get(device, [])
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
            tx.on_commit(lambda: [listener(notices) for listener in self._listeners])


def _by_device(rows: list[Row]) -> dict[int, list[Row]]:
    lists = defaultdict(list)
    for row in sorted(rows, key=in_turn):
        lists[row.device_id].append(row)
    return lists
