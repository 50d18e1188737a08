"""Reviews each gated rollout as it runs, and acts on the verdict."""

import logging
import threading
import time
from dataclasses import replace
from functools import partial

import numpy as np
from pyroaring import BitMap

from fleetward.alarms import Alarms, Severity
from fleetward.errors import Conflict, NotFound
from fleetward.fleet import Change, DevicesCreated, Fleet, PresenceChanged
from fleetward.rollouts.artifacts import Artifacts
from fleetward.rollouts.gate_settings import GateSettings, Watch
from fleetward.rollouts.gates import comparison, inspection, records, watched
from fleetward.rollouts.gates.contacts import Contacts, Sign
from fleetward.rollouts.gates.evidence import Trial
from fleetward.rollouts.gates.judgement import judge
from fleetward.rollouts.gates.records import Record
from fleetward.rollouts.gates.sources import LiveEvidence
from fleetward.rollouts.gates.verdicts import Comparison, GateReport, Override, Verdict
from fleetward.rollouts.gates.watched import Watched
from fleetward.rollouts.service import Rollouts
from fleetward.rollouts.states import FAILURES, UNFINISHED, Phase, RolloutStatus, Status
from fleetward.rollouts.values import Rollout
from fleetward.storage import Service, Storage, Transaction
from fleetward.telemetry import Telemetry
from fleetward.times import MINUTE, SECOND

log = logging.getLogger(__name__)

#: After each review a rollout rests this many times as long as the review took, and at most a minute.
REST = 30


class Gates(Service):
    def __init__(
        self,
        storage: Storage,
        fleet: Fleet,
        alarms: Alarms,
        telemetry: Telemetry,
        artifacts: Artifacts,
        rollouts: Rollouts,
    ) -> None:
        self._storage, self._fleet, self._alarms = storage, fleet, alarms
        self._artifacts, self._rollouts = artifacts, rollouts
        self._contacts = contacts = Contacts(storage.clock())
        self._evidence = LiveEvidence(telemetry, alarms, contacts)
        self._lock = threading.Lock()
        self._rests: dict[int, float] = {}
        fleet.listen(self._on_fleet_change)
        rollouts.on_check_in(lambda device, now: contacts.note(device, Sign.CHECK_IN, now))
        rollouts.on_status(self._on_status)

    def start(self) -> None:
        self._contacts.since = self._storage.clock()
        self._storage.worker("gates", self._step, 0.5)

    def report(self, name: str) -> GateReport:
        rollout = self._rollouts.get(name)
        return self._load(rollout).report or self.review(name)

    def review(self, name: str) -> GateReport:
        """Takes the looks that are due, and passes, holds or halts the rollout."""
        with self._lock:
            rollout = self._rollouts.get(name)
            record = self._load(rollout)
            if record.report and not _is_watched(rollout):
                return record.report
            trial = self._trial(rollout, record)
            now, looked = self._storage.clock(), False
            self._contacts.absorb()
            while _is_watched(rollout) and (due := inspection.next_due(trial, record.ledger, now)):
                inspection.inspect(trial, record.ledger, self._evidence, due)
                looked = True
            earlier = record.report
            verdict = judge(trial, record.ledger, now)
            overrides = earlier.overrides if earlier else ()
            report = GateReport(rollout=name, verdict=verdict, watched=trial.watch, overrides=overrides)
            if looked or not _same(earlier, report) or _needs_action(rollout, record, verdict):
                self._storage.state.run(lambda tx: self._act(tx, rollout, record, report))
            return report

    def override(self, name: str, reason: str, actor: str) -> GateReport:
        """After a halt, waives the gates that failed and resumes. Otherwise passes the open wave."""
        with self._lock:
            rollout = self._rollouts.get(name)
            record = self._load(rollout)
            wave = rollout.wave
            if rollout.status not in UNFINISHED or wave is None:
                raise Conflict(f"rollout {name} is {rollout.status}, so its gates hold nothing back")
            if not rollout.halted and wave.phase in (Phase.APPROVAL, Phase.PASSED):
                raise Conflict(f"wave {wave.index + 1} of {name} has passed its gates")
            trial = self._trial(rollout, record)
            verdict = judge(trial, record.ledger, self._storage.clock())
            made = Override(
                time=verdict.judged_at,
                actor=actor,
                reason=reason,
                wave=wave.index,
                gates=tuple(finding.gate for finding in verdict.findings if finding.state == "failed"),
                verdict=verdict.summary,
            )
            earlier = record.report.overrides if record.report else ()
            after = judge(replace(trial, waived=trial.waived | set(made.gates)), record.ledger, made.time)
            if not rollout.halted:
                summary = f"Wave {wave.index + 1} was passed by {actor}: {reason}"
                after = after.model_copy(
                    update={"outcome": "passed", "summary": summary, "waiting_for": None}
                )
            report = GateReport(rollout=name, verdict=after, watched=trial.watch, overrides=(*earlier, made))

            def apply(tx: Transaction) -> None:
                records.save(tx, record, report)
                if rollout.halted:
                    self._rollouts.lift_halt(tx, name, reason, actor)
                else:
                    self._rollouts.pass_wave(tx, name, wave.index, force=True, actor=actor)

            self._storage.state.run(apply)
            return report

    def compare(self, name: str, metric: str | None, wave: int | None) -> Comparison:
        """By default for the wave in which a gate failed, or else the open one."""
        rollout = self._rollouts.get(name)
        verdict = self.report(name).verdict
        if wave is None:
            wave = next(
                (finding.wave for finding in verdict.findings if finding.state == "failed"), verdict.wave
            )
        if not 0 <= wave < len(rollout.plan.waves):
            raise NotFound(f"the waves of {name} are numbered from 0 to {len(rollout.plan.waves) - 1}")
        trial = self._trial(rollout, self._load(rollout))
        return comparison.compare(trial, self._evidence, metric, wave, self._storage.clock())

    def watched(self) -> list[Watched]:
        with self._storage.state.read() as db:
            return watched.read(db)

    def remember(self, entry: Watched) -> None:
        self._storage.state.run(lambda tx: watched.replace(tx, entry))

    def _step(self) -> None:
        self._contacts.absorb()
        active = [rollout for rollout in self._rollouts.gated() if _is_watched(rollout)]
        self._rests = {rollout.id: self._rests.get(rollout.id, 0) for rollout in active}
        for rollout in active:
            began, work = time.monotonic(), time.thread_time()
            if began < self._rests[rollout.id]:
                continue
            try:
                self.review(rollout.name)
            except (NotFound, Conflict):
                pass  # it was changed meanwhile, and the next review sees that
            except Exception:
                # Its wave stays held, and the other rollouts are still watched.
                log.exception("the gates of %s could not be reviewed", rollout.name)
                work -= 1
            self._rests[rollout.id] = began + min(REST * (time.thread_time() - work), 60)

    def _act(self, tx: Transaction, rollout: Rollout, record: Record, report: GateReport) -> None:
        name, verdict = rollout.name, report.verdict
        if _needs_action(rollout, record, verdict):
            if verdict.outcome == "failed":
                self._halt(tx, rollout, verdict)
            elif verdict.outcome == "passed":
                self._rollouts.pass_wave(tx, name, verdict.wave)
            else:
                self._rollouts.hold(tx, name, verdict.waiting_for)
                if _is_overdue(rollout, record, verdict):
                    record.announced_wave = verdict.wave
                    advice = f"To go on regardless: fleetward gates override {name} --reason TEXT"
                    self._alarms.notify(tx, f"Rollout {name} is held", f"{verdict.summary}\n{advice}")
        records.save(tx, record, report)

    def _halt(self, tx: Transaction, rollout: Rollout, verdict: Verdict) -> None:
        roll_back = _settings(rollout).roll_back and rollout.plan.artifact is not None
        self._rollouts.halt(tx, rollout.name, verdict.summary, roll_back)
        sequel = "The updated devices are being rolled back." if roll_back else "It is paused."
        title = f"Rollout {rollout.name} was halted in wave {verdict.wave + 1}"
        self._alarms.notify(tx, title, f"{verdict.summary}\n{sequel}", Severity.CRITICAL)

    def _load(self, rollout: Rollout) -> Record:
        _settings(rollout)
        with self._storage.state.read() as db:
            return records.load(db, rollout.id)

    def _trial(self, rollout: Rollout, record: Record) -> Trial:
        # In this order, a device that starts in between is in both, and is then dropped from the first.
        waiting, cohort = self._rollouts.not_started(rollout.name), self._rollouts.cohort(rollout.name)
        waiting = waiting[~np.isin(waiting, cohort.device)]
        phase = rollout.wave.phase if rollout.wave else None
        kept = np.isin(cohort.status, (Status.IN_PROGRESS, Status.SUCCEEDED, *FAILURES))
        report = record.report
        # The tests share the error budget, so they are fixed from the first device's start.
        if report and (report.verdict.started or report.verdict.wave):
            watch = report.watched
        else:
            watch = self._choose_metrics(rollout, np.concatenate([cohort.device, waiting]))
        return Trial(
            settings=_settings(rollout),
            watch=watch,
            soaks=tuple(round(wave.soak * SECOND) for wave in rollout.plan.waves),
            wave=rollout.wave_index,
            soaked=phase == Phase.CHECKING,
            passed=phase in (Phase.APPROVAL, Phase.PASSED),
            continuous=rollout.plan.continuous,
            device=cohort.device[kept],
            device_wave=cohort.wave[kept],
            started_at=cohort.started_at[kept],
            finished_at=cohort.finished_at[kept],
            succeeded=cohort.status[kept] == Status.SUCCEEDED,
            failed=np.isin(cohort.status[kept], FAILURES),
            waiting=waiting,
            waived=frozenset(gate for made in (report.overrides if report else ()) for gate in made.gates),
        )

    def _choose_metrics(self, rollout: Rollout, devices: np.ndarray) -> tuple[Watch, ...]:
        """Those asked for and those remembered. A metric is only remembered for, and recalled from, a type
        whose devices have sent it, so that a misspelt name does not hold up later rollouts."""
        settings = _settings(rollout)
        remembered = {entry.device_type or "": entry.watch for entry in self.watched()}
        chosen = {watch.metric: watch for watch in settings.watch}
        if not settings.remembered or not (chosen or remembered):
            return tuple(chosen.values())
        for kind, members in self._fleet.selections.split(BitMap(devices.tolist()), "type").items():
            sample = np.random.default_rng(0).permutation(np.array(members.to_array(), np.uint32))[:1000]
            known = remembered.get(kind, ())
            new = [w for w in settings.watch if w not in known and self._evidence.have_sent(w.metric, sample)]
            if new:
                self._storage.state.run(partial(watched.add, device_type=kind, watches=new))
            for watch in known:
                if watch.metric not in chosen and self._evidence.have_sent(watch.metric, sample):
                    chosen[watch.metric] = watch
        return tuple(chosen.values())

    def _on_fleet_change(self, change: Change) -> None:
        if isinstance(change, PresenceChanged):
            for event in change.events:
                self._contacts.note(
                    event.device, Sign.CONNECT if event.connected else Sign.DISCONNECT, event.at
                )
        elif isinstance(change, DevicesCreated):
            for device, name in zip(change.devices, change.names, strict=True):
                if self._fleet.presence.is_connected(name):
                    self._contacts.note(device, Sign.CONNECT, self._storage.clock())

    def _on_status(self, rollout: Rollout) -> None:
        if rollout.status == RolloutStatus.DELETING:
            self._storage.state.submit(lambda tx: records.forget(tx, rollout.id))


def _settings(rollout: Rollout) -> GateSettings:
    if rollout.plan.gates is None:
        raise NotFound(f"rollout {rollout.name} has no gates")
    return rollout.plan.gates


def _is_watched(rollout: Rollout) -> bool:
    """A halted rollout keeps the verdict that halted it."""
    return rollout.status in UNFINISHED and not rollout.halted


def _needs_action(rollout: Rollout, record: Record, verdict: Verdict) -> bool:
    wave = rollout.wave
    if not _is_watched(rollout) or wave is None:
        return False
    if verdict.outcome == "waiting":
        return wave.waiting_for != verdict.waiting_for or _is_overdue(rollout, record, verdict)
    return verdict.outcome == "failed" or wave.phase == Phase.CHECKING


def _is_overdue(rollout: Rollout, record: Record, verdict: Verdict) -> bool:
    """Whether the wave has been held for another whole soak, and nobody has been told."""
    patience = max(round(rollout.plan.waves[verdict.wave].soak * SECOND), MINUTE)
    held_since = rollout.wave and rollout.wave.soak_ends_at
    return bool(
        held_since and verdict.judged_at > held_since + patience and record.announced_wave < verdict.wave
    )


def _same(earlier: GateReport | None, report: GateReport) -> bool:
    clock = {"verdict": {"judged_at"}}
    return earlier is not None and earlier.model_dump(exclude=clock) == report.model_dump(exclude=clock)
