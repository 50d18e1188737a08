"""What devices may ask and say, whichever protocol they speak.

Every call checks again, from the device's own rows, that what it has queued is still meant for it.
"""

from collections.abc import Iterator

from pyroaring import BitMap

from fleetward import times
from fleetward.errors import NotFound
from fleetward.fleet import Fleet
from fleetward.rollouts import ledger
from fleetward.rollouts.catalog import Catalog
from fleetward.rollouts.dispatcher import Dispatcher
from fleetward.rollouts.executions import CANCELED, NOT_A_TARGET, TOO_SLOW, Executions
from fleetward.rollouts.installed import Installed
from fleetward.rollouts.ledger import Row
from fleetward.rollouts.lifecycle import Lifecycle
from fleetward.rollouts.notices import Notices, in_turn
from fleetward.rollouts.states import PENDING, REPORTS, UNFINISHED, Event, Status
from fleetward.rollouts.targets import Targets
from fleetward.rollouts.values import Execution, Refused, Report, Rollout, StaleReport
from fleetward.storage import Transaction


class Desk:
    def __init__(
        self,
        fleet: Fleet,
        catalog: Catalog,
        targets: Targets,
        executions: Executions,
        lifecycle: Lifecycle,
        dispatcher: Dispatcher,
        installed: Installed,
        notices: Notices,
    ) -> None:
        self._fleet = fleet
        self._catalog = catalog
        self._targets = targets
        self._executions = executions
        self._lifecycle = lifecycle
        self._dispatcher = dispatcher
        self._installed = installed
        self._notices = notices

    def pending(self, tx: Transaction, device: str) -> list[Execution]:
        """What the device should work on, in order. One that is not registered has nothing."""
        return [row.execution(rollout) for rollout, row in self._offers(tx, self._pending(tx, device))]

    def next(self, tx: Transaction, device: str) -> Execution | None:
        for rollout, row in self._offers(tx, self._pending(tx, device, first=True)):
            return row.execution(rollout)
        return None

    def start_next(
        self,
        tx: Transaction,
        device: str,
        details: dict[str, str] | None = None,
        step_timeout: float | None = None,
    ) -> Execution | None:
        """One that is in progress already comes back untouched."""
        report = Report(status=Status.IN_PROGRESS, details=details, step_timeout=step_timeout)
        pending = self._pending(tx, device, first=True)
        for rollout, row in self._offers(tx, pending):
            started = row.status == Status.IN_PROGRESS
            return row.execution(rollout) if started else self._accept(tx, rollout, row, report, pending)
        return None

    def fetch(self, tx: Transaction, device: str, name: str, number: int | None = None) -> Execution:
        rollout, row, _ = self._find(tx, device, name, number)
        return self._show(tx, rollout, row)

    def fetch_by_id(self, tx: Transaction, device: str, id: int) -> Execution:
        device_id = self._check_in(tx, device)
        for row in ledger.with_id(tx, id=id) if 0 < id < 2**63 else ():
            if row.device_id == device_id:
                rollout = self._catalog.by_id(tx, row.rollout_id)
                return self._show(tx, rollout, self._review(tx, rollout, row))
        raise NotFound(f"{device} has no execution {id}")

    def report(self, tx: Transaction, device: str, name: str, report: Report) -> Execution:
        rollout, row, pending = self._find(tx, device, name, report.number)
        if report.status not in REPORTS:
            raise Refused(f"a device can report only {', '.join(REPORTS)}", row.execution(rollout))
        if row.status in PENDING and report.expected_version not in (None, row.version):
            raise StaleReport(row.execution(rollout), report.expected_version or 0)
        # A result is still taken: the device had fetched the document earlier, and the deed is done.
        if report.status == Status.IN_PROGRESS and _held_back(rollout, row, tx.now):
            raise Refused(f"rollout {name} is not letting devices start now", row.execution(rollout))
        return self._accept(tx, rollout, row, report, pending)

    def _accept(
        self, tx: Transaction, rollout: Rollout, row: Row, report: Report, pending: list[Row]
    ) -> Execution:
        row = row.with_details(report.details)
        if row.status in PENDING and (step := report.step_timeout) is not None:
            row = row._replace(deadline=None if step == -1 else tx.now + round(step * times.SECOND))
        with self._notices.around(tx, known=pending):
            [row] = self._executions.move(tx, rollout, [row], REPORTS[report.status])
            ended = row.status not in PENDING
            if ended and rollout.plan.artifact and len(pending) > 1:
                self._reviewed(tx, row.device_id)  # what it has now may make its next one needless
        if ended:
            self._lifecycle.settle(tx, rollout)
            if rollout.plan.max_in_progress:
                tx.on_commit(self._lifecycle.wake)
        return row.execution(rollout)

    def _check_in(self, tx: Transaction, device: str) -> int | None:
        if id := self._fleet.names.id_of(device) or self._fleet.devices.find(tx, [device]).get(device):
            self._dispatcher.check_in(tx, id)
        return id

    def _pending(self, tx: Transaction, device: str, first: bool = False) -> list[Row]:
        id = self._check_in(tx, device)
        return self._reviewed(tx, id, first) if id else []

    def _reviewed(self, tx: Transaction, device: int, first: bool = False) -> list[Row]:
        """All that it has pending, in turn. With `first`, what follows the first offer is not reviewed."""
        while True:
            rows = sorted(ledger.pending(tx, [device]), key=in_turn)
            for row in rows:
                rollout = self._catalog.by_id(tx, row.rollout_id)
                if self._review(tx, rollout, row) is not row:
                    break  # its end may have changed the others
                if first and not _held_back(rollout, row, tx.now):
                    return rows
            else:
                return rows

    def _offers(self, tx: Transaction, pending: list[Row]) -> Iterator[tuple[Rollout, Row]]:
        for row in pending:
            if not _held_back(rollout := self._catalog.by_id(tx, row.rollout_id), row, tx.now):
                yield rollout, row

    def _find(
        self, tx: Transaction, device: str, name: str, number: int | None
    ) -> tuple[Rollout, Row, list[Row]]:
        """Also gives what the device has pending, which holds for as long as this execution is among it."""
        id, rollout = self._check_in(tx, device), self._catalog.find(tx, name)
        if not (id and rollout):
            raise ledger.missing(device, name)
        pending = ledger.pending(tx, [id])
        meant = (row for row in pending if row.rollout_id == rollout.id and number in (None, row.number))
        row = next(meant, None) or ledger.attempt(tx, rollout, id, device, number)
        return rollout, self._review(tx, rollout, row), pending

    def _show(self, tx: Transaction, rollout: Rollout, row: Row) -> Execution:
        if _held_back(rollout, row, tx.now):
            raise ledger.missing(row.device, rollout.name)
        return row.execution(rollout)

    def _review(self, tx: Transaction, rollout: Rollout, row: Row) -> Row:
        """Ends the execution if background work is about to. Otherwise returns the same row."""
        if row.status not in PENDING or not (verdict := self._verdict(tx, rollout, row)):
            return row
        [row] = self._executions.move(tx, rollout, [row], *verdict)
        self._lifecycle.settle(tx, rollout)
        return row

    def _verdict(self, tx: Transaction, rollout: Rollout, row: Row) -> tuple[Event, str] | None:
        if rollout.status not in UNFINISHED and (rollout.forced or row.status == Status.QUEUED):
            return Event.FORCE_CANCEL, CANCELED
        if row.status == Status.IN_PROGRESS:
            return (Event.TIME_OUT, TOO_SLOW) if row.deadline is not None and row.deadline <= tx.now else None
        if not self._targets.still_eligible(tx, rollout, BitMap([row.device_id])):
            return Event.REMOVE, NOT_A_TARGET
        for reason in self._installed.needless(tx, rollout, {row.device_id: row.artifact}).values():
            return Event.SKIP, reason
        return None


def _held_back(rollout: Rollout, row: Row, now: int) -> bool:
    return row.status == Status.QUEUED and not rollout.offers(now)
