"""Takes the looks that are due, and adds what they find to the ledger."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np

from fleetward.rollouts.gates import betting, signals
from fleetward.rollouts.gates.evidence import Devices, Evidence, Floats, Mask, Times, Trial
from fleetward.rollouts.gates.ledger import UNFINISHED, Ledger, Round, Tally
from fleetward.rollouts.gates.looks import AGE_SHARES, Look, Schedule
from fleetward.times import SECOND

#: A look draws at most this many updated devices, and as many others. It still meets a fault that hits
#: one device in a hundred 25 times.
SAMPLE = 2_500
#: A change within this many of a device's own standard deviations is no harm, however sure.
TOLERANCE = 0.1
#: Devices updated earlier are not a random draw from the same pool, and may differ for other reasons.
#: Beside them only gross harm counts: this many deviations, or this share of devices more.
UNDRAWN_TOLERANCE = 1.0
UNDRAWN_SHARE = 0.15
#: An install may restart a device twice: once into the new release, and once more to confirm it.
CONNECTS_OF_AN_INSTALL = 2


@dataclass(frozen=True, slots=True)
class Due:
    wave: int
    age: int
    slot: int


def schedule_of(trial: Trial, wave: int) -> Schedule:
    restart = trial.settings.restart_time
    return Schedule.of(trial.soaks[wave], None if restart is None else round(restart * SECOND))


def metric_test(metric: str, direction: str) -> str:
    return f"{metric}:{direction}"


def directions(worse: str) -> tuple[str, ...]:
    return ("higher", "lower") if worse == "either" else (worse,)


def outstanding(trial: Trial, ledger: Ledger) -> Iterator[tuple[int, Due]]:
    """For each wave and age, the next look that has not been taken, and when it is due."""
    for wave in range(trial.wave + 1):
        schedule = schedule_of(trial, wave)
        slots = np.unique(trial.started_at[trial.device_wave == wave] // schedule.slot)
        for age in range(len(AGE_SHARES)):
            for slot in slots[slots > ledger.round(wave, age).slot][:1].tolist():
                yield schedule.look(slot, age).due, Due(wave, age, slot)


def next_due(trial: Trial, ledger: Ledger, now: int) -> Due | None:
    time, due = min(outstanding(trial, ledger), key=lambda item: item[0], default=(0, None))
    return due if time <= now else None


def inspect(trial: Trial, ledger: Ledger, evidence: Evidence, due: Due) -> None:
    schedule = schedule_of(trial, due.wave)
    look = schedule.look(due.slot, due.age)
    record = ledger.rounds.setdefault(due.wave, {}).setdefault(due.age, Round())
    random = np.random.default_rng([due.wave, due.age, due.slot])

    rows = np.flatnonzero((trial.device_wave == due.wave) & (trial.started_at // schedule.slot == due.slot))
    record.slot = due.slot
    record.covered += len(rows)
    rows = random.permutation(rows)[:SAMPLE]
    pool, devices, life = _gather(trial, evidence, look, record, trial.device[rows], random)
    concerns: dict[str, Mask] = {}
    settings = trial.settings
    if settings.silence:
        pool.compare("silence", life.silence)
        concerns["silence"] = ~life.heard[pool.updated]
    if settings.reconnects:
        loops = signals.reconnects(evidence, devices, look)
        loops[pool.updated] -= CONNECTS_OF_AN_INSTALL
        loops[loops <= 1] = 0
        # Nobody was counting connections during a window that the server did not see whole.
        unseen = evidence.since > look.start
        concerns["reconnects"] = pool.compare("reconnects", np.where(life.alive, loops, np.nan)) | unseen
    if settings.alarms:
        raised = signals.alarms(evidence, devices, look, schedule)
        concerns["alarms"] = pool.compare("alarms", np.where(life.alive, raised, np.nan))
    for watch in trial.watch:
        change = signals.change(evidence, watch.metric, devices, life.alive, look, schedule)
        for direction in directions(watch.worse):
            test = metric_test(watch.metric, direction)
            concerns[test] = pool.compare_change(test, change, 1 if direction == "higher" else -1)

    concerns[UNFINISHED] = ~(trial.succeeded | trial.failed)[rows] | (trial.finished_at[rows] > look.start)
    if settings.failures:
        concerns["failures"] = trial.failed[rows]
    combinations, counts = np.unique(np.array(list(concerns.values())).T, axis=0, return_counts=True)
    for combination, count in zip(combinations, counts.tolist(), strict=True):
        record.count(list(compress(concerns, combination)), count)


def untouched(trial: Trial, end: int) -> Devices:
    return np.concatenate([trial.waiting, trial.device[trial.started_at >= end]])


def settled(trial: Trial, start: int) -> Devices:
    return trial.device[trial.succeeded & (trial.finished_at < start)]


def _gather(
    trial: Trial, evidence: Evidence, look: Look, record: Round, updated: Devices, random: np.random.Generator
) -> tuple["_Pool", Devices, signals.Life]:
    """Finds the others: devices that could have been drawn but were not or, when the last wave leaves too
    few of those, devices that were updated well before."""

    def beside(candidates: Devices, drawn: bool) -> tuple[_Pool, Devices, signals.Life]:
        chosen = np.concatenate([updated, random.permutation(candidates)[:SAMPLE]])
        devices, places = np.unique(chosen, return_inverse=True)
        pool = _Pool(record, places[: len(updated)], places[len(updated) :], drawn)
        return pool, devices, signals.life(evidence, devices, look)

    if 2 * len(not_yet := untouched(trial, look.end)) >= len(updated):
        pool, devices, life = beside(not_yet, drawn=True)
        if 2 * life.alive[pool.others].sum() >= len(updated):
            return pool, devices, life
    return beside(settled(trial, look.slot_start - 2 * look.width), drawn=False)


class _Pool:
    """The devices of one look. `updated` and `others` index the arrays of scores."""

    def __init__(self, record: Round, updated: Times, others: Times, drawn: bool) -> None:
        self._record = record
        self.updated = updated
        self.others = others
        self._drawn = drawn

    def compare(self, test: str, scores: Floats) -> Mask:
        """For scores that are 0 where all is well. Returns which updated devices stand out."""
        ours, theirs = scores[self.updated], _known(scores[self.others])
        padded = np.sort(theirs)
        padded[: 0 if self._drawn else math.ceil(UNDRAWN_SHARE * len(theirs))] = _known(ours).max(initial=0)
        tally = self._bet(test, ours, padded)
        tally.affected += int((ours > 0).sum())
        if len(theirs):
            tally.others_affected += float((theirs > 0).mean()) * len(_known(ours))
        return ours > (np.quantile(theirs, 0.75) if len(theirs) else 0)

    def compare_change(self, test: str, change: signals.Change, sign: int) -> Mask:
        """Returns which updated devices stand out, or have stopped sending the metric."""
        ours, theirs = sign * change.score[self.updated], _known(sign * change.score[self.others])
        tally = self._bet(test, ours - (TOLERANCE if self._drawn else UNDRAWN_TOLERANCE), theirs)
        centre = float(np.median(theirs)) if len(theirs) else 0.0
        # With too few others to show what is usual, a device is held to its own past alone.
        far = ours - centre > (max(3 * signals.noise(theirs), 0.5) if len(theirs) >= 5 else 3)
        expected, judged = np.isfinite(change.before[self.updated]), np.isfinite(ours)
        tally.affected += int(far.sum())
        if count := int(judged.sum()):
            moved = change.after - change.before
            tally.before += count * float(np.mean(change.before[self.updated][judged]))
            tally.change += count * float(np.mean(moved[self.updated][judged]))
            tally.others_change += count * float(np.mean(_known(moved[self.others]))) if len(theirs) else 0
            tally.deviations += count * sign * (float(np.median(ours[judged])) - centre)
        return far | (expected & ~judged)

    def _bet(self, test: str, ours: Floats, theirs: Floats) -> Tally:
        tally = self._record.tallies.setdefault(test, Tally())
        ours = _known(ours)
        tally.gains = (tally.gains + betting.rank_gains(ours, theirs)).tolist()
        tally.judged += len(ours)
        tally.others = max(tally.others, len(theirs))
        return tally


def _known(scores: Floats) -> Floats:
    return scores[np.isfinite(scores)]
