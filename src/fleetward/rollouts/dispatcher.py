"""Releases waiting devices as far as the rate, the cap and the open wave allow."""

from itertools import chain, islice

import numpy as np
from pyroaring import BitMap
from sqlalchemy import select

from fleetward.fleet import Fleet
from fleetward.rollouts import ledger, pacing, waves
from fleetward.rollouts.attendance import Attendance
from fleetward.rollouts.catalog import SPENT_UNTIL, Catalog
from fleetward.rollouts.device_sets import REACHED
from fleetward.rollouts.executions import Executions
from fleetward.rollouts.lifecycle import Lifecycle
from fleetward.rollouts.states import FAILURES, PENDING, Event, Phase, Status
from fleetward.rollouts.tables import executions
from fleetward.rollouts.targets import Roster, Targets
from fleetward.rollouts.values import Rollout
from fleetward.storage import Reader, Transaction

UNLIMITED = 2**32
#: A wave replaces this many devices that never start, or as many as its size. An update that kills a
#: device before it reports anything looks the same, and must not eat its way through the fleet.
LAPSES = 5


class Dispatcher:
    def __init__(
        self,
        fleet: Fleet,
        catalog: Catalog,
        targets: Targets,
        executions: Executions,
        lifecycle: Lifecycle,
        attendance: Attendance,
    ) -> None:
        self._fleet = fleet
        self._catalog = catalog
        self._targets = targets
        self._executions = executions
        self._lifecycle = lifecycle
        self._attendance = attendance
        self._random = np.random.default_rng()

    def room(self, db: Reader, rollout: Rollout, now: int) -> int:
        """How many devices may be released now."""
        if not rollout.releases(now):
            return 0
        room, counts = UNLIMITED, ledger.counts(db, rollout)
        if rate := pacing.per_minute(rollout.plan.rate, counts):
            room = pacing.allowance(rate, SPENT_UNTIL.get(db, rollout), now)
        if rollout.plan.max_in_progress:
            room = min(room, rollout.plan.max_in_progress - counts.pending)
        if rollout.in_early_wave:
            room = min(room, waves.room(rollout, ledger.counts(db, rollout, rollout.wave_index)))
        return max(0, room)

    def choose(self, db: Reader, rollout: Rollout, roster: Roster, most: int, now: int) -> list[int]:
        """Which of the waiting devices go next."""
        waiting = roster.waiting
        count = min(most, self.room(db, rollout, now), len(waiting))
        if not count:
            return []
        if not rollout.rationed and count == len(waiting):
            return list(waiting)
        if not rollout.rationed and rollout.plan.gates and rollout.plan.rate.is_limited:
            return waves.draw(waiting, count, self._random)  # gates compare the released with the rest
        present = waiting & self._attendance.present(now)
        if not rollout.rationed:
            return list(islice(chain(present, waiting - present), count))
        if not (present and rollout.wave and rollout.in_early_wave and rollout.plan.spread):
            return waves.draw(present, count, self._random)
        strata = self._fleet.selections.split(roster.targets, f"attributes.{rollout.plan.spread}").values()
        released = ledger.of(rollout, *PENDING, *FAILURES, Status.SUCCEEDED) & (
            executions.c.wave == rollout.wave.index
        )
        members = BitMap(device for (device,) in db.execute(select(executions.c.device_id).where(released)))
        size = rollout.wave.size if _keeps_places(rollout, now) else None
        return waves.draw_spread(present, count, strata, members, size, self._random)

    def release(self, tx: Transaction, rollout: Rollout, devices: list[int]) -> int:
        """Releases as many of the devices as there is room for. Returns how many it queued or skipped."""
        some = BitMap(devices[: self.room(tx, rollout, tx.now)])
        eligible = self._targets.eligible(tx, rollout, some - REACHED.among(tx, rollout.id, some))
        if not eligible:
            return 0
        limit = rollout.plan.rate
        rate = pacing.per_minute(limit, ledger.counts(tx, rollout)) if limit.is_limited else None
        if queued := self._executions.release(tx, rollout, eligible):
            if rate:
                SPENT_UNTIL.set(tx, rollout, pacing.spend(rate, SPENT_UNTIL.get(tx, rollout), tx.now, queued))
            self.refill(tx, rollout)
        return len(eligible)

    def refill(self, tx: Transaction, rollout: Rollout) -> None:
        """A wave that devices join must soak again. A continuous rollout's last wave never closes."""
        wave = rollout.wave
        if wave and wave.phase != Phase.FILLING and (rollout.in_early_wave or not rollout.plan.continuous):
            again = {"phase": Phase.FILLING, "soak_ends_at": None, "waiting_for": None}
            self._catalog.save(tx, rollout, wave=wave.model_copy(update=again))

    def check_in(self, tx: Transaction, device: int) -> None:
        """The device is asking for work, so it takes any free place at once."""
        self._attendance.check_in(device, tx.now)
        asking = BitMap([device])
        for rollout in self._catalog.unfinished(tx):
            if not rollout.rationed or REACHED.among(tx, rollout.id, asking):
                continue
            if not _keeps_places(rollout, tx.now):
                self.release(tx, rollout, [device])

    def situation(
        self, db: Reader, rollout: Rollout, targets: BitMap, now: int, present: int | None = None
    ) -> waves.Situation:
        assert rollout.wave
        waiting = targets - REACHED.all(db, rollout.id)
        if present is None:
            looking = waiting and rollout.rationed and rollout.wave.phase == Phase.FILLING
            present = len(waiting & self._attendance.present(now)) if looking else 0
        return waves.Situation(
            counts=ledger.counts(db, rollout, rollout.wave.index),
            targets=len(targets),
            waiting=len(waiting),
            present=present,
            offered_for=min(self._offered_for(rollout, now), now - rollout.wave.opened_at),
        )

    def unanswered(self, db: Reader, rollout: Rollout, now: int) -> list[ledger.Row]:
        """Queued executions that have held a scarce place for too long."""
        if self._offered_for(rollout, now) < waves.PATIENCE:
            return []
        stale, most = (
            [ledger.of(rollout, Status.QUEUED), executions.c.queued_at <= now - waves.PATIENCE],
            ledger.SLICE,
        )
        if (wave := rollout.wave) and rollout.in_early_wave:
            if wave.phase != Phase.FILLING:
                return []
            stale.append(executions.c.wave == wave.index)
            most = min(most, max(0, max(LAPSES, wave.size) - wave.lapsed))
        return ledger.where(db, *stale, limit=most)

    def let_lapse(self, tx: Transaction, rollout: Rollout) -> None:
        rows = self.unanswered(tx, rollout, tx.now)
        self._executions.move(
            tx, rollout, rows, Event.REMOVE, "it did not start, and gave its place to another"
        )
        self._attendance.pass_over(tx, BitMap(row.device_id for row in rows))
        if wave := rollout.wave:
            self._catalog.save(tx, rollout, wave=wave.model_copy(update={"lapsed": wave.lapsed + len(rows)}))
        tx.on_commit(self._lifecycle.wake)

    def _offered_for(self, rollout: Rollout, now: int) -> int:
        """How long devices have been able to start without a break."""
        return now - max(rollout.updated_at, self._attendance.since) if rollout.releases(now) else 0


def _keeps_places(rollout: Rollout, now: int) -> bool:
    """Whether a spread wave is still keeping each part of the fleet's places for it."""
    wave = rollout.wave
    return bool(
        wave
        and rollout.in_early_wave
        and rollout.plan.spread
        and now - max(wave.opened_at, rollout.updated_at) < waves.PATIENCE // 2
    )
