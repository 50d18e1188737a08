"""What people read of rollouts. None of it holds up the writer."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from pyroaring import BitMap
from sqlalchemy import ColumnElement, bindparam, func, select, tuple_

from fleetward.errors import NotFound
from fleetward.fleet import Fleet
from fleetward.rollouts import ledger, pacing, waves
from fleetward.rollouts.artifacts import Artifacts
from fleetward.rollouts.catalog import Catalog
from fleetward.rollouts.device_sets import REACHED
from fleetward.rollouts.dispatcher import Dispatcher
from fleetward.rollouts.states import FAILURES, UNFINISHED, Phase, RolloutStatus, Status
from fleetward.rollouts.tables import executions, one_of, rollouts, timeline
from fleetward.rollouts.targets import Targets
from fleetward.rollouts.values import Execution, Failure, Happening, Progress, Rollout, Timeline, WaveProgress
from fleetward.storage import Prepared, Reader, Storage
from fleetward.times import DAY, MILLISECOND, MINUTE, SECOND

TIMELINE_POINTS = 200
FAILURE_GROUPS = 50
#: The estimate goes by how fast devices have finished over this long.
RECENT = 10 * MINUTE
LONGEST_ESTIMATE = 3650 * DAY

_REASONS = Prepared(
    select(*executions.c["status", "reason"], func.count(), func.min(executions.c.device_id))
    .where(ledger.OWN, ledger.are(*FAILURES), executions.c.counted)
    .group_by(*executions.c["status", "reason"])
    .order_by(func.count().desc(), executions.c.reason)
    .limit(FAILURE_GROUPS)
)
_FAILED_FOR = Prepared(
    select(executions.c.device)
    .where(ledger.OWN, executions.c.counted, executions.c.device_id >= bindparam("first"))
    .where(
        executions.c.status == bindparam("status"),
        func.coalesce(executions.c.reason, "") == bindparam("reason"),
    )
    .order_by(executions.c.device_id)
    .limit(bindparam("limit"))
)
_CHARTED = timeline.c.rollout_id == bindparam("rollout")
_TIMELINE = Prepared(select(*timeline.c["time", "status", "amount"]).where(_CHARTED))
_FINISHED_SINCE = Prepared(
    select(func.sum(timeline.c.amount)).where(
        _CHARTED,
        timeline.c.time >= bindparam("since"),
        one_of(timeline.c.status, (Status.SUCCEEDED, *FAILURES)),
    )
)


class Reports:
    def __init__(
        self,
        storage: Storage,
        fleet: Fleet,
        artifacts: Artifacts,
        catalog: Catalog,
        targets: Targets,
        dispatcher: Dispatcher,
    ) -> None:
        self._state = storage.state
        self._clock = storage.clock
        self._fleet = fleet
        self._artifacts = artifacts
        self._catalog = catalog
        self._targets = targets
        self._dispatcher = dispatcher

    def get(self, name: str) -> Rollout:
        with self._state.read() as db:
            return self._catalog.get(db, name)

    def all(
        self, statuses: Collection[RolloutStatus] = (), before: int | None = None, limit: int | None = None
    ) -> list[Rollout]:
        """Newest first. `before` is a rollout's id."""
        conditions = [one_of(rollouts.c.status, statuses)] if statuses else []
        with self._state.read() as db:
            return self._catalog.where(
                db, *conditions, *([rollouts.c.id < before] if before else []), limit=limit
            )

    def gated(self) -> list[Rollout]:
        with self._state.read() as db:
            return [rollout for rollout in self._catalog.unfinished(db) if rollout.plan.gates]

    def progress(self, rollout: Rollout) -> Progress:
        return self.progress_of([rollout])[0]

    def progress_of(self, some: Sequence[Rollout]) -> list[Progress]:
        targets = [self._targets.of(each) if each.status in UNFINISHED else BitMap() for each in some]
        with self._state.read() as db:
            return [self._progress(db, *pair) for pair in zip(some, targets, strict=True)]

    def _progress(self, db: Reader, rollout: Rollout, targets: BitMap) -> Progress:
        now = self._clock()
        counts, waiting = ledger.counts(db, rollout), len(targets - REACHED.all(db, rollout.id))
        fields: dict[str, Any] = dict(rollout)
        if rollout.wave and rollout.status in UNFINISHED:
            reason = waves.waiting_for(rollout, self._dispatcher.situation(db, rollout, targets, now))
            fields["wave"] = rollout.wave.model_copy(update={"waiting_for": reason})
        done = counts.finished + counts.canceled + counts.skipped
        rate = pacing.per_minute(rollout.plan.rate, counts)
        by_wave = _by_wave(db, rollout, len(targets), waiting)
        running = rollout.status == RolloutStatus.RUNNING and not (
            rollout.wave and rollout.wave.phase == Phase.APPROVAL
        )
        return Progress(
            **fields,
            artifact_label=rollout.plan.artifact and self._artifacts.get(rollout.plan.artifact).label,
            counts=counts,
            waiting=waiting,
            total=waiting + counts.pending + done,
            done=done,
            rate_per_minute=rate,
            opens_at=rollout.plan.schedule.opens_at(now)
            if rollout.status == RolloutStatus.SCHEDULED
            else None,
            estimated_end=_estimate(db, rollout, by_wave, waiting, counts.pending, rate, now)
            if running
            else None,
            waves=by_wave,
        )

    def history(self, name: str) -> list[Happening]:
        with self._state.read() as db:
            return self._catalog.history(db, self._catalog.get(db, name))

    def timeline(self, name: str) -> Timeline:
        with self._state.read() as db:
            rollout = self._catalog.get(db, name)
            rows = list(db.execute(_TIMELINE, {"rollout": rollout.id}))
        first = rollout.created_at - rollout.created_at % SECOND
        last = max([rollout.finished_at or self._clock(), *(time for time, _, _ in rows)])
        step = ((last - first) // (TIMELINE_POINTS * SECOND) + 1) * SECOND
        points = max(0, last - first) // step + 2
        reached = {status: np.zeros(points, np.int64) for status in Status}
        for time, status, amount in rows:
            reached[status][max(0, time - first) // step + 1] += amount
        return Timeline(
            time=[(first + point * step) // MILLISECOND for point in range(points)],
            reached={status: amounts.cumsum().tolist() for status, amounts in reached.items()},
        )

    def failures(self, name: str) -> list[Failure]:
        """The most frequent first."""
        with self._state.read() as db:
            own, found = {"rollout": self._catalog.get(db, name).id}, []
            for status, reason, count, first in db.execute(_REASONS, own).fetchall():
                alike = {"status": status, "reason": reason or "", "first": first, "limit": min(count, 5)}
                devices = [device for (device,) in db.execute(_FAILED_FOR, own | alike)]
                found.append(
                    Failure(status=status, reason=reason or "no reason given", count=count, devices=devices)
                )
            return found

    def execution(self, name: str, device: str, number: int | None = None) -> Execution:
        with self._state.read() as db:
            rollout = self._catalog.get(db, name)
            return ledger.attempt(db, rollout, self._fleet.names.require(device), device, number).execution(
                rollout
            )

    def executions(
        self,
        name: str,
        statuses: Collection[Status] = (),
        after: int | None = None,
        limit: int = 100,
        replaced: bool = False,
    ) -> list[Execution]:
        """In the order of devices' registration. `after` is an execution's id."""
        place = executions.c.device_id, executions.c.number
        with self._state.read() as db:
            rollout = self._catalog.get(db, name)
            conditions = [ledger.of(rollout, *statuses), *([] if replaced else [executions.c.counted])]
            if after:
                last = ledger.with_id(db, id=after)
                if not last:
                    raise NotFound("the execution that the last page ended with was deleted; start again")
                conditions.append(tuple_(*place) > (last[0].device_id, last[0].number))
            return [row.execution(rollout) for row in ledger.where(db, *conditions, order=place, limit=limit)]

    def executions_of(
        self,
        device: str,
        statuses: Collection[Status] = (),
        before: int | None = None,
        limit: int = 100,
        name: str | None = None,
    ) -> list[Execution]:
        """Newest first. `before` is an execution's id."""
        conditions: list[ColumnElement[bool]] = [executions.c.device_id == self._fleet.names.require(device)]
        conditions += [one_of(executions.c.status, statuses)] if statuses else []
        conditions += [executions.c.id < before] if before else []
        with self._state.read() as db:
            conditions += [ledger.of(self._catalog.get(db, name))] if name else []
            rows = ledger.where(db, *conditions, order=[executions.c.id.desc()], limit=limit)
            return [row.execution(self._catalog.by_id(db, row.rollout_id)) for row in rows]


def _by_wave(db: Reader, rollout: Rollout, targets: int, waiting: int) -> tuple[WaveProgress, ...]:
    found = []
    for index, wave in enumerate(rollout.plan.waves):
        assert rollout.wave
        counts = ledger.counts(db, rollout, index)
        size, phase = counts.released, None
        if index >= rollout.wave.index:
            planned = waves.size_of(wave, targets, size + waiting)
            if index == rollout.wave.index:
                planned, phase = rollout.wave.size if rollout.in_early_wave else planned, rollout.wave.phase
            more = min(waiting, max(0, planned - size))
            size, waiting = size + more, waiting - more
        else:
            phase = Phase.PASSED
        found.append(WaveProgress(index=index, size=size, phase=phase, counts=counts))
    return tuple(found)


def _estimate(
    db: Reader,
    rollout: Rollout,
    by_wave: tuple[WaveProgress, ...],
    waiting: int,
    pending: int,
    rate: float | None,
    now: int,
) -> int | None:
    """Goes by the slower of the rate and the devices' recent pace, and adds the soaks to come."""
    since = max(rollout.updated_at - rollout.updated_at % SECOND, now - RECENT)
    [(finished,)] = db.execute(_FINISHED_SINCE, {"rollout": rollout.id, "since": since})
    work = [waiting * MINUTE / rate] if rate and waiting else []
    if finished and not rollout.in_early_wave:
        work.append((waiting + pending) * (now - since) / int(finished))
    soaks = 0.0
    for wave, planned in zip(by_wave, rollout.plan.waves, strict=True):
        if wave.phase == Phase.SOAKING and rollout.wave:
            soaks += max(0, (rollout.wave.soak_ends_at or now) - now)
        elif wave.phase in (None, Phase.FILLING) and wave.size:
            soaks += planned.soak * SECOND
    ahead = max(work, default=0) + soaks
    return now + round(ahead) if 0 < ahead < LONGEST_ESTIMATE else None
