"""The sequential tests, as bets against "the release is harmless".

If it is harmless, the updated devices are a random draw from the pool of updated and other devices, and
no bet on where they rank can be expected to gain. By Ville's inequality, a stake of 1 then ever grows to
1/a with probability at most a, however often it is looked at. docs/gates.md has the method in full.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Each bet is a guess at the fault: the share of devices that it hits, how far it moves them (in standard
# deviations of the pool), and the part of the stake put on it. They bear on power alone, never on validity.
_HIT, _TILT, _STAKE = np.array(
    [
        (1.0, 0.5, 0.08),
        (1.0, 1.0, 0.12),
        (0.9, 2.5, 0.10),
        (0.99, 30.0, 0.50),  # the only way for two or three devices to prove anything
        (0.2, 2.5, 0.15),
        (0.03, 4.0, 0.05),
    ]
).T
BETS = len(_STAKE)

# The same for failed installs: the share of otherwise sound installs that fail, and the stake.
_FAILING, _FAILING_STAKE = np.array([(0.05, 0.15), (0.2, 0.2), (0.5, 0.15), (0.98, 0.5)]).T


def rank_gains(updated: Floats, others: Floats) -> Floats:
    """The log of each bet's gain on the updated devices having the higher scores.

    The order of `updated` must not depend on the scores.
    """
    count, size = len(updated), len(updated) + len(others)
    if count == 0 or count == size:
        return np.zeros(BETS)
    _, level, ties = np.unique(np.concatenate([updated, others]), return_inverse=True, return_counts=True)
    # Devices with equal scores share the mean weight of their ranks.
    weights = (np.add.reduceat(_weights(count, size), np.cumsum(ties) - ties, axis=1) / ties)[:, level]
    # Each updated device is drawn from those not drawn before it.
    left = np.cumsum(weights[:, ::-1], axis=1)[:, ::-1][:, :count]
    gains: Floats = np.log(weights[:, :count] * (size - np.arange(count)) / left).sum(axis=1)
    return gains


def _weights(count: int, size: int) -> Floats:
    """For each bet, the odds that the device of each rank, lowest first, is an updated one."""
    quantile = (np.arange(size) + 0.5) / size
    normal = 4.91 * (quantile**0.14 - (1 - quantile) ** 0.14)
    # A fault that hits k devices gives no reason to prefer one of the top k ranks to another.
    top = np.where(_TILT > 2, normal[size - np.ceil(_HIT * count).astype(int)], normal[-1])
    tilted = np.exp(_TILT[:, None] * np.minimum(normal - top[:, None], 0))
    weights: Floats = (1 - _HIT)[:, None] + _HIT[:, None] * tilted / tilted.mean(axis=1, keepdims=True)
    return weights


def rank_evidence(gains_by_wave: Sequence[Floats], waves: int) -> float:
    return _evidence(np.array(gains_by_wave), _STAKE, waves)


def failure_evidence(failed: Sequence[int], started: Sequence[int], tolerated: float, waves: int) -> float:
    """Failures tend to come sooner than successes, so an install that still runs counts as a success."""
    bad, rate = np.array(failed)[:, None], tolerated + (1 - tolerated) * _FAILING
    gains = bad * np.log(rate / tolerated) + (np.array(started)[:, None] - bad) * np.log1p(-_FAILING)
    return _evidence(gains, _FAILING_STAKE, waves)


def _evidence(gains: Floats, stakes: Floats, waves: int) -> float:
    """What a stake of 1 has grown to. Part of it is kept back for each later wave, so that a fault which
    shows only there does not have to make up for what was lost on the sound devices before."""
    kept = np.array([1.0] if waves == 1 else [0.6] + [0.4 / (waves - 1)] * (waves - 1))
    since_wave = np.cumsum(gains[::-1], axis=0)[::-1]
    return float(kept[: len(gains)] @ np.exp(np.minimum(since_wave, 200)) @ stakes)
