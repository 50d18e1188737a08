"""Moves a rollout from one status or wave to the next, and carries that through to its executions."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fleetward.errors import Conflict
from fleetward.fleet import Fleet
from fleetward.rollouts import ledger, pacing
from fleetward.rollouts.artifacts import Artifacts
from fleetward.rollouts.catalog import SWEPT_TO, Catalog
from fleetward.rollouts.device_sets import CHOSEN, REACHED
from fleetward.rollouts.executions import CANCELED, Executions
from fleetward.rollouts.notices import Notices
from fleetward.rollouts.states import ROLLOUT, UNFINISHED, Action, Event, Phase, RolloutStatus, Status
from fleetward.rollouts.targets import Targets
from fleetward.rollouts.values import Rollout, WaveState
from fleetward.storage import Transaction


def owner(name: str) -> str:
    """What the fleet calls a rollout, when it says who is using a group or a list."""
    return f"rollout {name}"


def scheduled_action(rollout: Rollout, now: int) -> Action | None:
    schedule = rollout.plan.schedule
    if rollout.status in UNFINISHED and schedule.has_ended(now) and schedule.at_end != "stop":
        return Action.CANCEL
    action = Action.OPEN if schedule.is_open(now) else Action.CLOSE
    return action if action in ROLLOUT[rollout.status] else None


class Lifecycle:
    def __init__(
        self,
        fleet: Fleet,
        artifacts: Artifacts,
        catalog: Catalog,
        targets: Targets,
        executions: Executions,
        notices: Notices,
    ) -> None:
        self.listeners: list[Callable[[Rollout], None]] = []
        self.deletion_hooks: list[Callable[[Transaction, Rollout], object]] = []
        self.wake: Callable[[], object] = lambda: None
        self._fleet = fleet
        self._artifacts = artifacts
        self._catalog = catalog
        self._targets = targets
        self._executions = executions
        self._notices = notices

    def act(
        self, tx: Transaction, rollout: Rollout, action: Action, note: str, actor: str = "", **changes: Any
    ) -> Rollout:
        status = ROLLOUT[rollout.status].get(action)
        if status is None:
            raise Conflict(
                f"cannot {action} rollout {rollout.name}: it is {rollout.status}", status=rollout.status
            )
        if status == RolloutStatus.RUNNING and not rollout.plan.schedule.is_open(tx.now):
            status = RolloutStatus.SCHEDULED
        finished_at = None if status in UNFINISHED else rollout.finished_at or tx.now
        changed = self._catalog.revise(tx, rollout, status=status, finished_at=finished_at, **changes)
        self._catalog.note(tx, changed, note, actor)
        if rollout.finished_at or finished_at:
            self._targets.forget(tx, changed)
        self.announce(tx, changed)
        flipped = (rollout.status == RolloutStatus.RUNNING) != (status == RolloutStatus.RUNNING)
        if flipped or status not in UNFINISHED:
            self._sweep(tx, changed, 0, flipped)
        return changed

    def announce(self, tx: Transaction, rollout: Rollout) -> None:
        tx.on_commit(lambda: [listener(rollout) for listener in self.listeners])

    def cancel(
        self, tx: Transaction, rollout: Rollout, reason: str | None, actor: str = "", **changes: Any
    ) -> Rollout:
        note = f"Canceled: {reason}" if reason else "Canceled"
        return self.act(tx, rollout, Action.CANCEL, note, actor, reason=reason, halted=False, **changes)

    def follow_schedule(self, tx: Transaction, rollout: Rollout) -> Rollout:
        match scheduled_action(rollout, tx.now):
            case Action.CANCEL:
                return self.cancel(
                    tx, rollout, "its end time passed", forced=rollout.plan.schedule.at_end == "force_cancel"
                )
            case Action.OPEN:
                return self.act(tx, rollout, Action.OPEN, "Opened by its schedule")
            case Action.CLOSE:
                return self.act(tx, rollout, Action.CLOSE, "Closed by its schedule")
        return rollout

    def sweep(self, tx: Transaction, rollout: Rollout) -> None:
        """Brings one more slice of a rollout's executions into line with its status."""
        if (after := SWEPT_TO.get(tx, rollout)) is not None:
            self._sweep(tx, rollout, after, flipped=True)

    def settle(self, tx: Transaction, rollout: Rollout, thorough: bool = False) -> None:
        """Aborts or completes a rollout if due. Only if `thorough` does it rule out unreleased devices."""
        plan, ended = rollout.plan, rollout.plan.schedule.has_ended(tx.now)
        if rollout.status not in UNFINISHED or (plan.continuous and not plan.abort and not ended):
            return
        counts = ledger.counts(tx, rollout)
        if reason := pacing.abort_reason(plan.abort, counts):
            self.cancel(tx, rollout, reason, aborted=True)
        elif counts.pending or rollout.status == RolloutStatus.PAUSED:
            return
        elif ended or self._is_through(tx, rollout, thorough):
            self.act(tx, rollout, Action.COMPLETE, "Completed")

    def set_wave(self, tx: Transaction, rollout: Rollout, wave: WaveState, actor: str = "") -> Rollout:
        """Saves the open wave's state. When it has passed, the next opens."""
        if wave.phase == Phase.PASSED:
            self._catalog.note(
                tx, rollout, f"Wave {wave.index + 1} of {len(rollout.plan.waves)} passed", actor
            )
            if rollout.in_early_wave:
                wave = WaveState(index=wave.index + 1, size=0, opened_at=tx.now)
        return self._catalog.save(tx, rollout, wave=wave)

    def _sweep(self, tx: Transaction, rollout: Rollout, after: int, flipped: bool) -> None:
        around = partial(self._notices.around, tx, flipped=rollout.id if flipped else None)
        queued = partial(ledger.having, tx, rollout=rollout.id, status=Status.QUEUED.value)
        if rollout.status in UNFINISHED:  # nothing changes, but devices are to be told
            with around(rows := queued(after=after) if self._notices.have_audience() else []):
                pass
        else:
            rows = ledger.pending_in(tx, rollout=rollout.id) if rollout.forced else queued(after=0)
            with around(rows):
                self._executions.move(tx, rollout, rows, Event.FORCE_CANCEL, CANCELED)
        more = len(rows) == ledger.SLICE
        if rollout.status == RolloutStatus.DELETING and not (more := more or ledger.purge(tx, rollout)):
            self._catalog.remove(tx, rollout)
            self._fleet.selections.release(tx, owner(rollout.name))
            self._artifacts.release(tx, rollout.name)
            for hook in self.deletion_hooks:
                hook(tx, rollout)
        SWEPT_TO.set(tx, rollout, (rows[-1].device_id if rows else 0) if more else None)
        if more:
            tx.on_commit(self.wake)

    def _is_through(self, tx: Transaction, rollout: Rollout, thorough: bool) -> bool:
        if rollout.plan.continuous or (rollout.wave and rollout.wave.phase != Phase.PASSED):
            return False
        left = CHOSEN.all(tx, rollout.id) - REACHED.all(tx, rollout.id)
        return not left or (
            thorough and not self._targets.eligible(tx, rollout, left & self._fleet.names.all())
        )
