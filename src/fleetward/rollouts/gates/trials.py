"""Reads a rollout into the form in which the gates see it."""

from functools import partial

import numpy as np
from sqlalchemy import func, select

from fleetward.errors import NotFound
from fleetward.fleet import Fleet, id_array, id_set
from fleetward.rollouts import ledger
from fleetward.rollouts.gate_settings import GateSettings, Watch
from fleetward.rollouts.gates import watched
from fleetward.rollouts.gates.evidence import Devices, Trial
from fleetward.rollouts.gates.sources import LiveEvidence
from fleetward.rollouts.gates.verdicts import GateReport
from fleetward.rollouts.service import Rollouts
from fleetward.rollouts.states import FAILURES, Phase, Status
from fleetward.rollouts.tables import executions
from fleetward.rollouts.values import Rollout
from fleetward.storage import Prepared, Storage
from fleetward.times import SECOND

# A device that rejects the update counts as having started and finished at once.
_TRIED = Prepared(
    select(
        *executions.c["device_id", "wave", "status", "updated_at"],
        func.coalesce(executions.c.started_at, executions.c.updated_at),
    )
    .where(ledger.OWN, executions.c.started_at.is_not(None) | ledger.are(Status.REJECTED))
    .order_by(executions.c.device_id, executions.c.number)
)
_ATTEMPT = [("device", "u4"), ("wave", "i8"), ("status", "U11"), ("updated", "i8"), ("started", "i8")]
_SKIPPED = Prepared(
    select(executions.c.device_id).where(ledger.OWN, ledger.are(Status.SKIPPED), executions.c.counted)
)


def settings_of(rollout: Rollout) -> GateSettings:
    if rollout.plan.gates is None:
        raise NotFound(f"rollout {rollout.name} has no gates")
    return rollout.plan.gates


class Trials:
    def __init__(self, storage: Storage, fleet: Fleet, rollouts: Rollouts, evidence: LiveEvidence) -> None:
        self._storage, self._fleet, self._rollouts, self._evidence = storage, fleet, rollouts, evidence

    def of(self, rollout: Rollout, report: GateReport | None) -> Trial:
        targets = self._rollouts.targets_of(rollout)
        with self._storage.state.read() as db:
            tried = np.array(db.execute(_TRIED, {"rollout": rollout.id}).fetchall(), _ATTEMPT)
            skipped = id_set(device for (device,) in db.execute(_SKIPPED, {"rollout": rollout.id}))
        # Each device counts with its first start, and the outcome of its latest.
        devices, first, attempts = np.unique(tried["device"], return_index=True, return_counts=True)
        latest = tried[first + attempts - 1]
        latest["started"] = tried["started"][first]
        cohort = latest[np.isin(latest["status"], (Status.IN_PROGRESS, Status.SUCCEEDED, *FAILURES))]
        waiting = id_array(targets - id_set(devices) - skipped)
        phase = rollout.wave.phase if rollout.wave else None
        # The tests share the error budget, so they are fixed from the first device's start.
        if report and (report.verdict.started or report.verdict.wave):
            watch = report.watched
        else:
            watch = self._choose_metrics(rollout, np.concatenate([devices, waiting]))
        return Trial(
            settings=settings_of(rollout),
            watch=watch,
            soaks=tuple(round(wave.soak * SECOND) for wave in rollout.plan.waves),
            wave=rollout.wave_index,
            soaked=phase == Phase.CHECKING,
            passed=phase in (Phase.APPROVAL, Phase.PASSED),
            continuous=rollout.plan.continuous,
            device=cohort["device"].copy(),
            device_wave=cohort["wave"].copy(),
            started_at=cohort["started"].copy(),
            finished_at=np.where(cohort["status"] == Status.IN_PROGRESS, 0, cohort["updated"]),
            succeeded=cohort["status"] == Status.SUCCEEDED,
            failed=np.isin(cohort["status"], FAILURES),
            waiting=waiting,
            waived=frozenset(gate for made in (report.overrides if report else ()) for gate in made.gates),
        )

    def _choose_metrics(self, rollout: Rollout, devices: Devices) -> tuple[Watch, ...]:
        """Those asked for and those remembered. A metric is only remembered for, and recalled from, a type
        whose devices have sent it, so that a misspelt name does not hold up later rollouts."""
        settings = settings_of(rollout)
        with self._storage.state.read() as db:
            remembered = {entry.device_type or "": entry.watch for entry in watched.read(db)}
        chosen = {watch.metric: watch for watch in settings.watch}
        if not settings.remembered or not (chosen or remembered):
            return tuple(chosen.values())
        for kind, members in self._fleet.selections.split(id_set(devices), "type").items():
            sample = np.random.default_rng(0).choice(
                id_array(members), min(len(members), 1000), replace=False
            )
            known = remembered.get(kind, ())
            new = [w for w in settings.watch if w not in known and self._evidence.have_sent(w.metric, sample)]
            if new:
                self._storage.state.run(partial(watched.add, device_type=kind, watches=new))
            for watch in known:
                if watch.metric not in chosen and self._evidence.have_sent(watch.metric, sample):
                    chosen[watch.metric] = watch
        return tuple(chosen.values())
