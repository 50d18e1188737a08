"""Reviews each gated rollout as it runs, and acts on the verdict."""

import logging
import threading
import time
from dataclasses import dataclass, replace

from fleetward.alarms import Alarms, Severity
from fleetward.errors import Conflict, NotFound
from fleetward.fleet import Fleet
from fleetward.rollouts.gates import comparison, inspection, records, watched
from fleetward.rollouts.gates.judgement import judge
from fleetward.rollouts.gates.records import Record
from fleetward.rollouts.gates.sources import LiveEvidence
from fleetward.rollouts.gates.trials import Trials, settings_of
from fleetward.rollouts.gates.verdicts import Comparison, GateReport, Override, Verdict
from fleetward.rollouts.gates.watched import Watched, WatchedEdit
from fleetward.rollouts.gates.witness import Witness
from fleetward.rollouts.service import Rollouts
from fleetward.rollouts.states import UNFINISHED, Phase
from fleetward.rollouts.values import Rollout, WaveState
from fleetward.storage import Service, Storage, Transaction
from fleetward.telemetry import Telemetry
from fleetward.times import MINUTE, SECOND

log = logging.getLogger(__name__)

#: After each review a rollout rests this many times as long as the review took, up to so many seconds.
REST, LONGEST_REST = 30, 15


@dataclass(frozen=True)
class _Rest:
    """It ends early when a look is due, or the rollout changes."""

    until: float
    next_look_at: int | None
    wave: WaveState | None


class Gates(Service):
    def __init__(
        self,
        storage: Storage,
        fleet: Fleet,
        alarms: Alarms,
        telemetry: Telemetry,
        rollouts: Rollouts,
    ) -> None:
        self._storage, self._alarms = storage, alarms
        self._rollouts = rollouts
        self._witness = Witness(storage, fleet, rollouts)
        self._evidence = LiveEvidence(telemetry, alarms, self._witness.contacts)
        self._trials = Trials(storage, fleet, rollouts, self._evidence)
        self._lock = threading.Lock()
        self._rests: dict[int, _Rest] = {}
        rollouts.on_delete(lambda tx, rollout: records.forget(tx, rollout.id))
        # The coordinator gives all verdicts, one at a time.
        self._reviews = storage.remote("gates-review", self._review)
        self._overrides = storage.remote("gates-override", self._override)

    def start(self) -> None:
        self._witness.start()
        self._storage.worker("gates", self._step, 0.5)

    def report(self, name: str) -> GateReport:
        rollout = self._rollouts.get(name)
        return self._load(rollout).report or self.review(name)

    def review(self, name: str) -> GateReport:
        """Takes the looks that are due, and passes, holds or halts the rollout."""
        return self._reviews.at_leader(None, name)

    def override(self, name: str, reason: str, actor: str) -> GateReport:
        """After a halt, waives the gates that failed and resumes. Otherwise passes the open wave."""
        return self._overrides.at_leader(None, name, reason, actor)

    def _review(self, name: str) -> GateReport:
        self._storage.catch_up()
        with self._lock:
            rollout = self._rollouts.get(name)
            record = self._load(rollout)
            if record.report and not _is_watched(rollout):
                return record.report
            trial = self._trials.of(rollout, record.report)
            now, looked = self._storage.clock(), False
            self._witness.catch_up()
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

    def _override(self, name: str, reason: str, actor: str) -> GateReport:
        with self._lock:
            rollout = self._rollouts.get(name)
            record = self._load(rollout)
            wave = rollout.wave
            if rollout.status not in UNFINISHED or wave is None:
                raise Conflict(f"rollout {name} is {rollout.status}, so its gates hold nothing back")
            if not rollout.halted and wave.phase in (Phase.APPROVAL, Phase.PASSED):
                raise Conflict(f"wave {wave.index + 1} of {name} has passed its gates")
            trial = self._trials.of(rollout, record.report)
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
        trial = self._trials.of(rollout, self._load(rollout).report)
        return comparison.compare(trial, self._evidence, metric, wave, self._storage.clock())

    def watched(self) -> list[Watched]:
        with self._storage.state.read() as db:
            return watched.read(db)

    def remember(self, entry: WatchedEdit) -> None:
        self._storage.state.run(lambda tx: watched.replace(tx, entry))

    def _step(self) -> None:
        rests, self._rests = self._rests, {}
        for rollout in filter(_is_watched, self._rollouts.gated()):
            rest = rests.get(rollout.id)
            look_is_due = rest and rest.next_look_at and rest.next_look_at <= self._storage.clock()
            if not rest or look_is_due or rest.wave != rollout.wave or rest.until <= time.monotonic():
                rest = self._review_in_background(rollout)
            self._rests[rollout.id] = rest

    def _review_in_background(self, rollout: Rollout) -> _Rest:
        began = time.thread_time()
        try:
            next_look_at = self._review(rollout.name).verdict.next_look_at
        except (NotFound, Conflict):  # it was changed meanwhile
            return _Rest(0, None, None)
        except Exception:
            # Its wave stays held, and the other rollouts are still watched.
            log.exception("the gates of %s could not be reviewed", rollout.name)
            return _Rest(time.monotonic() + LONGEST_REST, None, rollout.wave)
        pause = min(REST * (time.thread_time() - began), LONGEST_REST)
        return _Rest(time.monotonic() + pause, next_look_at, rollout.wave)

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
        roll_back = settings_of(rollout).roll_back and rollout.plan.artifact is not None
        self._rollouts.halt(tx, rollout.name, verdict.summary, roll_back)
        sequel = "Any device that has it is being rolled back." if roll_back else "It is paused."
        title = f"Rollout {rollout.name} was halted in wave {verdict.wave + 1}"
        self._alarms.notify(tx, title, f"{verdict.summary}\n{sequel}", Severity.CRITICAL)

    def _load(self, rollout: Rollout) -> Record:
        settings_of(rollout)
        with self._storage.state.read() as db:
            return records.load(db, rollout.id)


def _is_watched(rollout: Rollout) -> bool:
    """A halted rollout keeps the verdict that halted it."""
    return rollout.status in UNFINISHED and not rollout.halted and not rollout.rolled_back_by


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
