"""The background work: schedules, timeouts, releases, waves and completion.

Each round reads without holding the writer, and writes only what it found to do, a slice at a time.
Every write checks its grounds again, so rounds may overlap with anything, also with each other.
"""

import logging
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import TypeVar

from pyroaring import BitMap

from fleetward.errors import Unavailable
from fleetward.fleet import slices
from fleetward.rollouts import ledger, waves
from fleetward.rollouts.catalog import Catalog
from fleetward.rollouts.device_sets import REACHED
from fleetward.rollouts.dispatcher import Dispatcher
from fleetward.rollouts.executions import TOO_SLOW, Executions
from fleetward.rollouts.lifecycle import Lifecycle, scheduled_action
from fleetward.rollouts.membership import Membership
from fleetward.rollouts.states import Event, Phase, RolloutStatus
from fleetward.rollouts.targets import Roster, Targets
from fleetward.rollouts.values import Rollout
from fleetward.storage import Storage, Transaction

log = logging.getLogger(__name__)

#: How many slices one rollout may release before the others have their turn.
SLICES_IN_A_ROUND = 10

Result = TypeVar("Result")


class Upkeep:
    def __init__(
        self,
        storage: Storage,
        catalog: Catalog,
        targets: Targets,
        executions: Executions,
        lifecycle: Lifecycle,
        dispatcher: Dispatcher,
        membership: Membership,
    ) -> None:
        self._state = storage.state
        self._clock = storage.clock
        self._catalog = catalog
        self._targets = targets
        self._executions = executions
        self._lifecycle = lifecycle
        self._dispatcher = dispatcher
        self._membership = membership
        self._dropped: dict[int, BitMap] = {}

    def step(self) -> bool:
        """Does one round, and says whether another would find more to do."""
        with self._state.read() as db:
            unswept = self._catalog.unswept(db)
            overdue = ledger.overdue(db, now=self._clock(), limit=1)
            unfinished = self._catalog.unfinished(db)
        for rollout in unswept:
            self._write(rollout, self._lifecycle.sweep)
        if overdue:
            self._state.run(self._time_out)
        self._dropped = {rollout.id: self._dropped.get(rollout.id, BitMap()) for rollout in unfinished}
        busy = bool(unswept or overdue)
        for rollout in unfinished:
            try:
                busy |= self.tend(rollout, SLICES_IN_A_ROUND)
            except Unavailable:
                raise
            except Exception:  # one rollout's trouble must not stop the others
                log.exception("rollout %s could not go on, and will be tried again", rollout.name)
        return busy

    def tend(self, rollout: Rollout, most_slices: int) -> bool:
        now = self._clock()
        if scheduled_action(rollout, now):
            self._write(rollout, self._lifecycle.follow_schedule)
            return True
        targets = self._targets.of(rollout)
        with self._state.read() as db:
            roster = Roster(targets, REACHED.all(db, rollout.id))
        busy = self._drop_leavers(rollout, roster)
        self._let_offers_lapse(rollout, roster, now)
        wave, rollout = rollout.wave_index, self._move_wave(rollout, roster, now)
        busy |= rollout.wave_index != wave
        if roster.waiting:
            busy |= self._release(rollout, roster, most_slices)
        if self._looks_done(rollout, roster, now):
            self._write(rollout, partial(self._lifecycle.settle, thorough=True))
        return busy

    def _write(self, seen: Rollout, work: Callable[[Transaction, Rollout], Result]) -> Result | None:
        """Runs `work` on the rollout as it is by then, unless it is gone."""

        def write(tx: Transaction) -> Result | None:
            rollout = self._catalog.find(tx, seen.name)
            return work(tx, rollout) if rollout and rollout.id == seen.id else None

        return self._state.run(write)

    def _time_out(self, tx: Transaction) -> None:
        overdue = ledger.overdue(tx, now=tx.now)
        for rollout in self._executions.move_each(tx, overdue, Event.TIME_OUT, TOO_SLOW):
            self._lifecycle.settle(tx, rollout)

    def _drop_leavers(self, rollout: Rollout, roster: Roster) -> bool:
        """Catches up with changes to the fleet that were too large to follow in their own commit."""
        leavers = roster.reached - roster.targets
        dropped = self._dropped[rollout.id] = self._dropped.get(rollout.id, BitMap()) & leavers
        due = leavers - dropped
        for some in islice(slices(due, ledger.SLICE), SLICES_IN_A_ROUND):
            dropped |= (
                self._write(rollout, partial(self._membership.drop_ineligible, devices=some)) or BitMap()
            )
        return len(due) > SLICES_IN_A_ROUND * ledger.SLICE

    def _let_offers_lapse(self, rollout: Rollout, roster: Roster, now: int) -> None:
        if rollout.rationed and roster.waiting:
            with self._state.read() as db:
                unanswered = self._dispatcher.unanswered(db, rollout, now)
            if unanswered:
                self._write(rollout, self._dispatcher.let_lapse)

    def _move_wave(self, rollout: Rollout, roster: Roster, now: int) -> Rollout:
        if not rollout.wave or rollout.status == RolloutStatus.PAUSED:
            return rollout
        with self._state.read() as db:
            situation = self._dispatcher.situation(db, rollout, roster.targets, now)
        if waves.advance(rollout, situation, now) == rollout.wave:
            return rollout

        def move(tx: Transaction, current: Rollout) -> Rollout:
            if current.version != rollout.version:
                return current
            again = self._dispatcher.situation(tx, current, roster.targets, tx.now, situation.present)
            wave = waves.advance(current, again, tx.now)
            return current if wave == current.wave else self._lifecycle.set_wave(tx, current, wave)

        return self._write(rollout, move) or rollout

    def _release(self, rollout: Rollout, roster: Roster, most_slices: int) -> bool:
        with self._state.read() as db:
            most = most_slices * ledger.SLICE
            chosen = self._dispatcher.choose(db, rollout, roster, most, self._clock())
        released = 0
        for first in range(0, len(chosen), ledger.SLICE):
            some = chosen[first : first + ledger.SLICE]
            released += self._write(rollout, partial(self._dispatcher.release, devices=some)) or 0
        paced = len(chosen) < most and rollout.plan.rate.is_limited
        return 0 < released < len(roster.waiting) and not paced

    def _looks_done(self, rollout: Rollout, roster: Roster, now: int) -> bool:
        more_to_come = (
            roster.waiting or rollout.plan.continuous or (rollout.wave and rollout.wave.phase != Phase.PASSED)
        )
        if rollout.status == RolloutStatus.PAUSED or (
            more_to_come and not rollout.plan.schedule.has_ended(now)
        ):
            return False
        with self._state.read() as db:
            return not ledger.counts(db, rollout).pending
