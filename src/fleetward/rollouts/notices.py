"""Works out, inside the transaction, whose list of pending executions has changed and must be told."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from pyroaring import BitMap

from fleetward.rollouts import ledger
from fleetward.rollouts.by_device import Ids
from fleetward.rollouts.catalog import Catalog
from fleetward.rollouts.ledger import Row
from fleetward.rollouts.states import Status
from fleetward.rollouts.targets import Targets
from fleetward.rollouts.values import Execution, Rollout
from fleetward.storage import Transaction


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


def in_turn(row: Row) -> tuple[bool, int]:
    return row.status != Status.IN_PROGRESS, row.id


class Notices:
    """Only the writer's thread uses it, so one transaction's work is under way at a time."""

    def __init__(self, catalog: Catalog, targets: Targets) -> None:
        self._listeners: list[Callable[[list[Notice]], None]] = []
        self._audiences: list[Callable[[str], bool]] = []
        self._catalog = catalog
        self._targets = targets
        self._gathering = False
        self._touched = BitMap()
        self._before: dict[int, list[Row]] = {}
        self._vouched: set[int] = set()

    def listen(self, listener: Callable[[list[Notice]], None], hears: Callable[[str], bool]) -> None:
        """`hears` says whether anyone would get a device's notice, which saves working it out."""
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
            heard = BitMap([row.device_id for hears in self._audiences for row in rows if hears(row.device)])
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

    def _offered(
        self, tx: Transaction, devices: Ids, rollouts: dict[int, Rollout], flipped: int | None = None
    ) -> list[Row]:
        rows = ledger.pending(tx, devices)
        rollouts.update({id: self._catalog.by_id(tx, id) for id in {row.rollout_id for row in rows}})
        offers = {id: rollout.offers(tx.now) != (id == flipped) for id, rollout in rollouts.items()}
        return [row for row in rows if offers[row.rollout_id] or row.status == Status.IN_PROGRESS]

    def _tell(self, tx: Transaction) -> None:
        rollouts: dict[int, Rollout] = {}
        rows = self._offered(tx, self._touched, rollouts)
        # A notice carries the document, so it is checked like a fetch.
        for id, rollout in rollouts.items():
            unchecked = BitMap(
                row.device_id
                for row in rows
                if row.id not in self._vouched and row.rollout_id == id and row.status == Status.QUEUED
            )
            if unchecked and (barred := unchecked - self._targets.eligible(tx, rollout, unchecked)):
                rows = [row for row in rows if row.rollout_id != id or row.device_id not in barred]
        after, notices = _by_device(rows), []
        for device in self._touched:
            was, now = self._before.get(device, []), after.get(device, [])
            list_changed = len(was) != len(now) or {row.id for row in was} != {row.id for row in now}
            next_changed = (was and was[0].id) != (now and now[0].id)
            if list_changed or next_changed:
                notices.append(Notice((now or was)[0].device, list_changed, next_changed, now, rollouts))
        if notices:
            tx.on_commit(lambda: [listener(notices) for listener in self._listeners])


def _by_device(rows: list[Row]) -> dict[int, list[Row]]:
    lists = defaultdict(list)
    for row in sorted(rows, key=in_turn):
        lists[row.device_id].append(row)
    return lists
