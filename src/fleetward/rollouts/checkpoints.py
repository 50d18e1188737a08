"""The decisions at the end of a wave, by gates and by people: pass, hold, halt or roll back.

What gates decide wakes the upkeep. What people decide is followed by a nudge.
"""

from itertools import count

from pyroaring import BitMap
from sqlalchemy import select

from fleetward.errors import Conflict
from fleetward.rollouts import ledger, waves
from fleetward.rollouts.artifacts import Artifacts
from fleetward.rollouts.catalog import Catalog
from fleetward.rollouts.creation import Creation
from fleetward.rollouts.lifecycle import Lifecycle
from fleetward.rollouts.plan import DEFAULT_TIMEOUT, Plan, Retry, Schedule
from fleetward.rollouts.states import UNFINISHED, Action, Phase, RolloutStatus, Status
from fleetward.rollouts.tables import executions
from fleetward.rollouts.values import Rollout, WaveState
from fleetward.storage import Prepared, Transaction

_UPDATED = Prepared(
    select(executions.c.device_id).where(
        ledger.OWN,
        ledger.are(Status.SUCCEEDED, Status.IN_PROGRESS, Status.TIMED_OUT, Status.CANCELED),
        executions.c.started_at.is_not(None),
    )
)


class Checkpoints:
    def __init__(
        self, artifacts: Artifacts, catalog: Catalog, lifecycle: Lifecycle, creation: Creation
    ) -> None:
        self._artifacts = artifacts
        self._catalog = catalog
        self._lifecycle = lifecycle
        self._creation = creation

    def pass_wave(self, tx: Transaction, name: str, index: int, force: bool = False, actor: str = "") -> bool:
        """The gates' pass, which counts only for a wave that is waiting for it. Says whether it did."""
        rollout = self._catalog.get(tx, name)
        wave = rollout.wave
        if not wave or wave.index != index or rollout.status not in UNFINISHED or rollout.halted:
            return False
        if wave.phase not in ((Phase.FILLING, Phase.SOAKING, Phase.CHECKING) if force else (Phase.CHECKING,)):
            return False
        phase = waves.after_checks(rollout.plan.waves[index])
        self._lifecycle.set_wave(
            tx, rollout, wave.model_copy(update={"phase": phase, "waiting_for": None}), actor
        )
        tx.on_commit(self._lifecycle.wake)
        return True

    def hold(self, tx: Transaction, name: str, reason: str | None) -> None:
        rollout = self._catalog.get(tx, name)
        if (wave := rollout.wave) and wave.phase == Phase.CHECKING and wave.waiting_for != reason:
            self._catalog.save(tx, rollout, wave=wave.model_copy(update={"waiting_for": reason}))

    def approve(self, tx: Transaction, name: str, index: int | None = None, actor: str = "") -> Rollout:
        rollout, wave = self._open_wave(tx, name, index)
        if wave.phase != Phase.APPROVAL:
            raise Conflict(f"wave {wave.index + 1} of {name} is not waiting for approval: it is {wave.phase}")
        return self._lifecycle.set_wave(tx, rollout, wave.model_copy(update={"phase": Phase.PASSED}), actor)

    def advance(self, tx: Transaction, name: str, index: int | None = None, actor: str = "") -> Rollout:
        rollout, wave = self._open_wave(tx, name, index)
        if rollout.plan.gates:
            raise Conflict(
                f"{name} has gates; to go past them, run `fleetward gates override {name} --reason …`"
            )
        return self._lifecycle.set_wave(tx, rollout, wave.model_copy(update={"phase": Phase.PASSED}), actor)

    def halt(self, tx: Transaction, name: str, reason: str, roll_back: bool) -> None:
        rollout = self._catalog.get(tx, name)
        if rollout.status in UNFINISHED and not rollout.halted:
            self._lifecycle.act(tx, rollout, Action.PAUSE, f"Halted: {reason}", halted=True, reason=reason)
            if (
                roll_back
                and rollout.plan.artifact
                and not rollout.rolled_back_by
                and self._updated(tx, rollout)
            ):
                self.roll_back(tx, name)
                tx.on_commit(self._lifecycle.wake)

    def lift_halt(self, tx: Transaction, name: str, note: str, actor: str = "") -> Rollout:
        rollout = self._catalog.get(tx, name)
        rollout.refuse_if_rolled_back()
        if not rollout.halted:
            raise Conflict(f"rollout {name} is not halted")
        tx.on_commit(self._lifecycle.wake)
        return self._lifecycle.act(
            tx, rollout, Action.RESUME, f"Halt overridden: {note}", actor, halted=False, reason=None
        )

    def roll_back(self, tx: Transaction, name: str, fallback: str | None = None, actor: str = "") -> Rollout:
        """Stops the rollout for good, and returns a new one that undoes it."""
        rollout = self._catalog.get(tx, name)
        if rollout.plan.artifact is None or rollout.rolls_back:
            raise Conflict(f"only the rollout of an artifact can be rolled back, and {name} is not one")
        if rollout.rolled_back_by and (earlier := self._catalog.find(tx, rollout.rolled_back_by)):
            raise Conflict(
                f"{earlier.name} rolls {name} back already; retry that, or delete it to start afresh"
            )
        if rollout.status == RolloutStatus.DELETING or not (devices := self._updated(tx, rollout)):
            raise Conflict(f"no device has taken {name}, so there is nothing to roll back")
        plan = Plan(
            description=f"Undoes {name}",
            artifact=rollout.plan.artifact,
            rate=rollout.plan.rate,
            max_in_progress=rollout.plan.max_in_progress,
            schedule=Schedule(windows=rollout.plan.schedule.windows),
            timeout=rollout.plan.timeout or DEFAULT_TIMEOUT,
            retries=(Retry(times=2),),
            link_lifetime=rollout.plan.link_lifetime,
        )
        names = (f"{name[:50]}-rollback{f'-{n}' if n > 1 else ''}" for n in count(1))
        free = next(candidate for candidate in names if not self._catalog.find(tx, candidate))
        if rollout.status in (RolloutStatus.RUNNING, RolloutStatus.SCHEDULED):
            rollout = self._lifecycle.act(
                tx, rollout, Action.PAUSE, "Paused to roll back", actor, reason="rolled back"
            )
        self._catalog.note(
            tx, self._catalog.revise(tx, rollout, rolled_back_by=free), f"Rolled back by {free}", actor
        )
        fallback = fallback and self._artifacts.get(fallback).sha256
        return self._creation.add(
            tx, plan, devices, actor, name=free, selection=None, rolls_back=name, fallback=fallback
        )

    def _updated(self, tx: Transaction, rollout: Rollout) -> BitMap:
        """The devices that have the update, or may have."""
        return BitMap(device for (device,) in tx.execute(_UPDATED, {"rollout": rollout.id}))

    def _open_wave(self, tx: Transaction, name: str, index: int | None) -> tuple[Rollout, WaveState]:
        rollout = self._catalog.get(tx, name)
        wave = rollout.wave
        if not wave or wave.phase == Phase.PASSED or rollout.status not in UNFINISHED:
            raise Conflict(f"rollout {name} has no open wave")
        if index not in (None, wave.index):
            raise Conflict(f"{name} has moved on: wave {wave.index + 1} is open")
        if rollout.halted:
            raise Conflict(f"a gate halted {name}; see `fleetward gates show {name}`")
        return rollout, wave
