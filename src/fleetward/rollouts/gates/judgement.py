"""From the ledger to a verdict: fail on proof, pass on signs of health, and otherwise wait."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fleetward.rollouts.gates import betting, wording
from fleetward.rollouts.gates.evidence import Trial
from fleetward.rollouts.gates.inspection import directions, metric_test, outstanding, schedule_of
from fleetward.rollouts.gates.ledger import UNFINISHED, Ledger, Round
from fleetward.rollouts.gates.looks import AGE_SHARES
from fleetward.rollouts.gates.verdicts import Finding, Kind, Verdict
from fleetward.rollouts.values import counted

#: Evidence from one wave that is short of proof, but too much to open the next wave on.
SUSPICION = 12
#: The part of the error budget that the metric gates share, if there are any.
METRICS_SHARE = 0.6


@dataclass(frozen=True, slots=True)
class _Test:
    name: str
    kind: Kind
    metric: str | None
    budget: float


def judge(trial: Trial, ledger: Ledger, now: int) -> Verdict:
    """The looks that are due must have been taken."""
    started = int((trial.device_wave == trial.wave).sum())
    needed = started // 2 + 1
    ages = [age for age in range(len(AGE_SHARES)) if ledger.round(trial.wave, age).covered >= needed]
    age = max(ages, default=0)
    seen = ledger.round(trial.wave, age)
    healthy = seen.healthy(trial.waived)
    findings = tuple(
        _failures(trial, test) if test.kind == "failures" else _finding(trial, ledger, test, age)
        for test in _tests(trial)
    )

    wave, reason = f"Wave {trial.wave + 1}", None
    if failed := [finding for finding in findings if finding.state == "failed"]:
        outcome, summary = "failed", " ".join(f"{finding.summary}." for finding in failed)
    elif not (trial.soaked or trial.passed):
        outcome, summary = "watching", f"{wave}: watching {counted(started, 'updated device')}."
        summary += "".join(f" {finding.summary}." for finding in findings if finding.state == "suspect")
    elif trial.soaked and (
        reason := _missing(trial, findings, started, healthy, seen if ages else None, age)
    ):
        outcome, summary = "waiting", f"{wave} waits for {reason}."
    elif started:
        outcome = "passed"
        summary = f"{wave} passed: {healthy:,} of {counted(started, 'updated device')} seen well."
    else:
        outcome, summary = "passed", f"{wave} had no devices left to update."
    return Verdict(
        outcome=outcome,
        summary=summary,
        waiting_for=reason,
        wave=trial.wave,
        started=started,
        healthy=healthy,
        needed=needed,
        findings=findings,
        judged_at=now,
        next_look_at=min((time for time, _ in outstanding(trial, ledger)), default=None),
    )


def _tests(trial: Trial) -> list[_Test]:
    """The budgets add up to the rollout's false alarm rate."""
    budget = trial.settings.false_alarm_rate
    every: tuple[Kind, ...] = ("failures", "silence", "reconnects", "alarms")
    kinds = [kind for kind in every if getattr(trial.settings, kind)]
    for_metrics = 0 if not trial.watch else METRICS_SHARE * budget if kinds else budget
    tests = [_Test(kind, kind, None, (budget - for_metrics) / len(kinds)) for kind in kinds]
    for watch in trial.watch:
        each = for_metrics / len(trial.watch) / len(directions(watch.worse))
        tests += [
            _Test(metric_test(watch.metric, direction), "metric", watch.metric, each)
            for direction in directions(watch.worse)
        ]
    return tests


def _state(trial: Trial, test: _Test, proven: bool, suspect: bool, judged: int) -> str:
    if test.name in trial.waived:
        return "overridden"
    return "failed" if proven else "suspect" if suspect else "clear" if judged else "no_data"


def _failures(trial: Trial, test: _Test) -> Finding:
    started = np.bincount(trial.device_wave, minlength=trial.wave + 1).tolist()
    failed = np.bincount(trial.device_wave[trial.failed], minlength=len(started)).tolist()
    tolerated = trial.settings.tolerated_failures
    evidence = betting.failure_evidence(failed, started, tolerated, len(trial.soaks))
    suspect = betting.failure_evidence([failed[trial.wave]], [started[trial.wave]], tolerated, 1) >= SUSPICION
    return Finding(
        gate=test.name,
        kind=test.kind,
        state=_state(trial, test, evidence >= 1 / test.budget, suspect, sum(started)),
        summary=wording.failures(sum(failed), sum(started), tolerated),
        wave=trial.wave,
        updated=sum(started),
        affected=sum(failed),
        others=0,
        evidence=evidence,
        threshold=1 / test.budget,
    )


def _finding(trial: Trial, ledger: Ledger, test: _Test, latest_age: int) -> Finding:
    def gains(wave: int, age: int) -> betting.Floats:
        return np.array(ledger.tally(test.name, wave, age).gains)

    def alone(wave: int, age: int) -> float:
        return betting.rank_evidence([gains(wave, age)], 1)

    waves = range(trial.wave + 1)
    by_age = [
        betting.rank_evidence([gains(wave, age) for wave in waves], len(trial.soaks))
        for age in range(len(AGE_SHARES))
    ]
    age = int(np.argmax(np.multiply(by_age, AGE_SHARES)))
    proven = by_age[age] * AGE_SHARES[age] * test.budget >= 1
    if proven:
        wave = max(waves, key=lambda wave: alone(wave, age))
    else:
        wave, age = trial.wave, latest_age
    tally = ledger.tally(test.name, wave, age)
    within = 2 * (schedule_of(trial, wave).restart << age)

    figures: dict[str, Any] = {}
    if test.metric is None:
        summary = wording.symptom(test.kind, tally, within)
        sums = ["others_affected"] if tally.others else []
    else:
        summary = wording.change(test.metric, tally, within)
        sums = ["before", "change"] + (["others_change", "deviations"] if tally.others else [])
    if tally.judged:
        figures = {name: getattr(tally, name) / tally.judged for name in sums}
    return Finding(
        gate=test.name,
        kind=test.kind,
        metric=test.metric,
        state=_state(trial, test, proven, alone(wave, age) >= SUSPICION, tally.judged),
        summary=summary,
        wave=wave,
        updated=tally.judged,
        affected=tally.affected,
        others=tally.others,
        evidence=by_age[age],
        threshold=1 / (test.budget * AGE_SHARES[age]),
        **figures,
    )


def _missing(
    trial: Trial, findings: tuple[Finding, ...], started: int, healthy: int, seen: Round | None, age: int
) -> str | None:
    """What keeps a soaked wave from passing, if anything."""
    if not started:
        last = trial.wave == len(trial.soaks) - 1
        return (
            None if last or not (len(trial.waiting) or trial.continuous) else "a device to start the update"
        )
    if suspects := [finding for finding in findings if finding.state == "suspect"]:
        return f"a later look, or an operator, to settle a doubt. {suspects[0].summary}"
    if seen is None or age < schedule_of(trial, trial.wave).deciding_age:
        return f"most of its {counted(started, 'device')} to have run the update for the whole soak"
    if healthy > started // 2:
        silent = [finding.metric for finding in findings if finding.metric and finding.state == "no_data"]
        return f"readings of {silent[0]} from before and after the update" if silent else None

    count = f"{healthy:,} of {counted(started, 'updated device')} seen well, and {started // 2 + 1:,} must be"
    active = [finding for finding in findings if finding.state != "overridden"]
    worst = max(active, key=lambda finding: seen.worrying(finding.gate), default=None)
    concerns = seen.worrying(worst.gate) if worst else 0
    if worst is None or seen.worrying(UNFINISHED) >= concerns:
        return f"devices to finish installing and run the update: {count}"
    if worst.kind == "silence":
        return f"devices to be heard from after the update: {count}"
    if 2 * worst.affected >= concerns:
        return f"more devices to look well: {count}. {worst.summary}"
    if worst.metric:
        return f"readings of {worst.metric} from after the update: {count}"
    return f"a later look, since the server restarted during the last: {count}"
