"""Every change to an execution, with all that follows from it: counts, retries, superseding and notices."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

from pyroaring import AbstractBitMap, BitMap

from fleetward import times
from fleetward.errors import NotFound
from fleetward.fleet import Fleet, Keys
from fleetward.rollouts import ledger, pacing
from fleetward.rollouts.artifacts import Artifacts
from fleetward.rollouts.catalog import Catalog
from fleetward.rollouts.device_sets import REACHED
from fleetward.rollouts.installed import Installed, superseded_by
from fleetward.rollouts.ledger import Row
from fleetward.rollouts.notices import Notices
from fleetward.rollouts.states import EXECUTION, PENDING, UNFINISHED, Event, Status
from fleetward.rollouts.targets import Targets
from fleetward.rollouts.values import Execution, Refused, Rollout
from fleetward.storage import Transaction

NOT_A_TARGET = "excluded, or no longer selected"
TOO_SLOW = "it did not finish in time"
CANCELED = "the rollout was canceled"
REASON_LENGTH = 200
#: Where devices commonly say what went wrong, in order of preference.
REASON_KEYS = ("reason", "error", "failure", "message", "detail")


class Executions:
    def __init__(
        self,
        fleet: Fleet,
        artifacts: Artifacts,
        catalog: Catalog,
        targets: Targets,
        installed: Installed,
        notices: Notices,
    ) -> None:
        self.listeners: list[Callable[[Iterable[Execution]], None]] = []
        self._fleet = fleet
        self._artifacts = artifacts
        self._catalog = catalog
        self._targets = targets
        self._installed = installed
        self._notices = notices

    def release(self, tx: Transaction, rollout: Rollout, devices: AbstractBitMap) -> int:
        """Gives these waiting devices, found eligible in `tx`, their turn. Returns how many it queued."""
        REACHED.add(tx, rollout.id, devices)
        earlier = ledger.latest(tx, rollout.id, devices)
        devices = devices - BitMap(device for device, row in earlier.items() if row.status in PENDING)
        if not rollout.plan.repeat:
            ledger.uncount(tx, rollout, [row for row in earlier.values() if row.device_id in devices])
        return self._queue(tx, rollout, devices, earlier, retrying=False)

    def move(
        self, tx: Transaction, rollout: Rollout, rows: Sequence[Row], event: Event, reason: str | None = None
    ) -> list[Row]:
        """`rows` may carry new details and deadlines, but have the status that is stored."""
        if not rows:
            return []
        if event in (Event.PROGRESS, Event.SUCCEED, Event.FAIL):
            rows = [row if row.started_at is not None else self._started(tx, rollout, row) for row in rows]
        moved = [_moved(rollout, row, event, reason, tx.now) for row in rows]
        with self._notices.around(tx, moved):
            ledger.replace(tx, rollout, rows, moved)
            if event != Event.PROGRESS:
                self._ended(tx, rollout, moved)
        return moved

    def move_each(self, tx: Transaction, rows: Iterable[Row], event: Event, reason: str) -> list[Rollout]:
        """`move` for rows of several rollouts, which it returns."""
        by_rollout = defaultdict(list)
        for row in rows:
            by_rollout[row.rollout_id].append(row)
        rollouts = [self._catalog.by_id(tx, id) for id in by_rollout]
        for rollout in rollouts:
            self.move(tx, rollout, by_rollout[rollout.id], event, reason)
        return rollouts

    def drop(self, tx: Transaction, rollout: Rollout, devices: AbstractBitMap) -> None:
        """These devices have left the rollout. What they have started goes on."""
        queued = [
            row for row in ledger.latest(tx, rollout.id, devices).values() if row.status == Status.QUEUED
        ]
        self.move(tx, rollout, queued, Event.REMOVE, NOT_A_TARGET)
        if rollout.plan.repeat:
            REACHED.remove(tx, rollout.id, devices)

    def requeue(self, tx: Transaction, rollout: Rollout, rows: Sequence[Row], retrying: bool = False) -> int:
        """Puts a new execution in the place of each that has ended, if its device is still eligible."""
        devices = self._targets.eligible(tx, rollout, BitMap(row.device_id for row in rows))
        earlier = {row.device_id: row for row in rows if row.device_id in devices}
        ledger.uncount(tx, rollout, list(earlier.values()))
        return self._queue(tx, rollout, devices, earlier, retrying)

    def send_back(self, tx: Transaction, rollout: Rollout, rows: Sequence[Row]) -> None:
        """Lets the devices of these ended executions wait for another turn."""
        ledger.uncount(tx, rollout, rows)
        REACHED.remove(tx, rollout.id, BitMap(row.device_id for row in rows))

    def erase(self, tx: Transaction, row: Row) -> None:
        with self._notices.around(tx, [row._replace(status=Status.REMOVED)]):
            ledger.remove(tx, row)

    def _queue(
        self,
        tx: Transaction,
        rollout: Rollout,
        devices: AbstractBitMap,
        earlier: dict[int, Row],
        retrying: bool,
    ) -> int:
        names = self._names(tx, devices)
        if not names:
            return 0
        installs = self._installs(tx, rollout, names)
        needless = self._installed.needless(tx, rollout, installs)
        now, wave, rows = tx.now, rollout.wave_index, []
        for id, (device, name) in enumerate(names.items(), tx.next_id("executions", len(names))):
            row = Row(id, rollout.id, device, name, 1, wave, installs[device], now, 0, 0, "queued", now)
            if last := earlier.get(device):
                row = _following(row, last, retrying)
            if device in needless:
                row = row._replace(status=Status.SKIPPED.value, reason=needless[device])
            rows.append(row)
        queued = [device for device in names if device not in needless]
        with self._notices.around(tx, rows):
            ledger.add(tx, rollout, rows)
            for other, outdated in self._installed.outdated(tx, rollout, queued):
                self.move(tx, other, outdated, Event.SKIP, superseded_by(rollout))
        return len(queued)

    def _names(self, tx: Transaction, devices: AbstractBitMap) -> dict[int, str]:
        known = zip(devices, self._fleet.names.names_of(devices), strict=True)
        names = {device: name for device, name in known if name is not None}
        if len(names) < len(devices):  # registered in this very transaction, or deleted
            names |= {
                device.id: device.name for device in self._fleet.devices.read(devices - BitMap(names), tx)
            }
        return names

    def _installs(self, tx: Transaction, rollout: Rollout, devices: Keys) -> dict[int, str | None]:
        if not rollout.rolls_back:
            return dict.fromkeys(devices, rollout.plan.artifact)
        undone = ledger.latest(tx, self._catalog.get(tx, rollout.rolls_back).id, devices)
        types = self._fleet.devices.types_of(devices, tx)
        had, usable = {device: row.previous_artifact for device, row in undone.items()}, cache(self._usable)
        return {device: usable((had.get(device), rollout.fallback), types.get(device)) for device in devices}

    def _usable(self, choices: tuple[str | None, ...], device_type: str | None) -> str | None:
        for sha256 in filter(None, choices):
            try:
                if self._artifacts.get(sha256).fits(device_type):
                    return sha256
            except NotFound:
                continue
        return None

    def _started(self, tx: Transaction, rollout: Rollout, row: Row) -> Row:
        subject, timeout = self._installed.subject(rollout), rollout.plan.timeout
        return row._replace(
            started_at=tx.now,
            time_limit=tx.now + round(timeout * times.SECOND) if timeout else None,
            previous_artifact=self._installed.on(tx, [row.device_id], subject.part).get(row.device_id)
            if subject
            else None,
        )

    def _ended(self, tx: Transaction, rollout: Rollout, rows: list[Row]) -> None:
        status, subject = Status(rows[0].status), self._installed.subject(rollout)
        if status == Status.REMOVED:
            REACHED.remove(tx, rollout.id, BitMap(row.device_id for row in rows))
        if subject and status == Status.SUCCEEDED:
            for row in rows:
                self._installed.record(tx, [row.device_id], subject.part, row.artifact)
        elif subject:
            self._revive_superseded(tx, rollout, [row.device_id for row in rows])
        retries = rollout.plan.retries
        if retries and rollout.status in UNFINISHED and not rollout.plan.schedule.has_ended(tx.now):
            earned = partial(pacing.earns_retry, retries, status)
            again = [row for row in rows if earned(row.earlier_failures, row.earlier_timeouts)]
            self.requeue(tx, rollout, again, retrying=True)
        for listener in self.listeners:
            tx.on_commit(partial(listener, (row.execution(rollout) for row in rows)))

    def _revive_superseded(self, tx: Transaction, rollout: Rollout, devices: list[int]) -> None:
        """The newer release did not arrive, so the one that gave way to it is due again."""
        rows = [
            row for row in ledger.skipped(tx, devices) if row.counted and row.reason == superseded_by(rollout)
        ]
        for id in {row.rollout_id for row in rows}:
            if (older := self._catalog.by_id(tx, id)).status in UNFINISHED:
                self.send_back(tx, older, [row for row in rows if row.rollout_id == id])


def _following(row: Row, last: Row, retrying: bool) -> Row:
    if not retrying:
        return row._replace(number=last.number + 1)
    return row._replace(
        number=last.number + 1,
        wave=last.wave,
        earlier_failures=last.earlier_failures + (last.status == Status.FAILED),
        earlier_timeouts=last.earlier_timeouts + (last.status == Status.TIMED_OUT),
    )


def _moved(rollout: Rollout, row: Row, event: Event, reason: str | None, now: int) -> Row:
    status = EXECUTION.get(Status(row.status), {}).get(event)
    if status is None:
        advice = (
            "; force the cancellation to end it" if row.status in PENDING and event == Event.CANCEL else ""
        )
        state = row.status.replace("_", " ")
        raise Refused(
            f"the execution of {rollout.name} on {row.device} is {state}{advice}", row.execution(rollout)
        )
    if status in (Status.FAILED, Status.REJECTED):
        reason = _reason_in(json.loads(row.details or "{}"))
    deadlines = [time for time in (row.deadline, row.time_limit) if time is not None]
    return row._replace(
        status=status.value,
        updated_at=now,
        version=row.version + (event != Event.REMOVE),
        reason=reason,
        deadline=min(deadlines, default=None) if status == Status.IN_PROGRESS else None,
    )


def _reason_in(details: dict[str, str]) -> str | None:
    named = (value for word in REASON_KEYS for key, value in details.items() if word in key.lower())
    reason = next(named, None) or ", ".join(f"{key}: {value}" for key, value in sorted(details.items()))
    return "".join(filter(str.isprintable, " ".join(reason.split())))[:REASON_LENGTH] or None
