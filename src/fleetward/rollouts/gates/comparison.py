"""The series behind a verdict: one wave's devices beside those not yet updated."""

import numpy as np

from fleetward.rollouts.gates.evidence import Devices, Evidence, Trial
from fleetward.rollouts.gates.inspection import schedule_of, settled, untouched
from fleetward.rollouts.gates.verdicts import Comparison, Curve
from fleetward.times import MILLISECOND, MINUTE, SECOND

BUCKETS = 90
SAMPLE = 500


def compare(trial: Trial, evidence: Evidence, metric: str | None, wave: int, now: int) -> Comparison:
    """From one soak before the wave started until now, or until four soaks after its last start."""
    soak = schedule_of(trial, wave).soak
    ours = trial.device_wave == wave
    starts = trial.started_at[ours]
    first, last = (int(starts.min()), int(starts.max())) if len(starts) else (now, now)
    start, end = first - soak, min(now, last + 4 * soak)
    unit = MINUTE if end - start > 30 * MINUTE else SECOND
    every = -(-(end - start) // (BUCKETS * unit)) * unit
    start -= start % unit
    buckets = max((end - start) // every, 1)
    others = untouched(trial, min(end, last + soak))
    if 2 * len(others) < min(len(starts), SAMPLE):
        others = settled(trial, first)
    random = np.random.default_rng(wave)

    def curve(devices: Devices) -> Curve:
        sample = np.sort(random.permutation(devices)[:SAMPLE])
        points = np.full((3, buckets), np.nan)
        if len(sample) and metric is None:
            points[:] = evidence.heard(sample, start, every, buckets).mean(axis=0)
        elif len(sample) and metric is not None:
            grid = evidence.grid(metric, sample, start, every, buckets)
            for bucket, (sums, counts) in enumerate(zip(grid.sum.T, grid.count.T, strict=True)):
                if counts.any():
                    points[:, bucket] = np.quantile(sums[counts > 0] / counts[counts > 0], [0.5, 0.1, 0.9])
        median, low, high = np.where(np.isfinite(points), points, None).tolist()  # type: ignore[call-overload]
        return Curve(devices=len(sample), median=median, low=low, high=high)

    return Comparison(
        metric=metric,
        wave=wave,
        started_at=first if len(starts) else None,
        time=((start + every * np.arange(buckets)) // MILLISECOND).tolist(),
        updated=curve(trial.device[ours]),
        others=curve(np.setdiff1d(others, trial.device[ours])),
    )
