import math
from itertools import permutations

import numpy as np
import pytest

from fleetward.rollouts.gates import betting


def slow_gains(updated, others):
    """Draws the updated devices one by one, by the definition."""
    pool = [*updated, *others]
    ranked = sorted(pool)
    gains = []
    for by_rank in betting._weights(len(updated), len(pool)):
        weights = [
            np.mean([w for w, score in zip(by_rank, ranked, strict=True) if score == own]) for own in pool
        ]
        gains.append(sum(math.log(weights[i] / np.mean(weights[i:])) for i in range(len(updated))))
    return gains


@pytest.mark.parametrize("seed", range(20))
def test_gains_equal_those_of_drawing_devices_one_by_one(seed):
    random = np.random.default_rng(seed)
    updated, others = (random.normal(size=random.integers(1, 25)).round(seed % 3) for _ in range(2))
    assert betting.rank_gains(updated, others) == pytest.approx(slow_gains(updated, others), abs=1e-9)


@pytest.mark.parametrize("scores", [[0.3, -2, 9, 1, 4, 0], [0, 0, 0, 0, 1, 1], [5, 5, 5, 5, 5, 5]])
@pytest.mark.parametrize("count", [1, 2, 4])
def test_every_bet_is_exactly_fair_over_all_draws(scores, count):
    scores = np.array(scores, float)
    gains = [
        betting.rank_gains(scores[list(drawn)], np.delete(scores, drawn))
        for drawn in permutations(range(len(scores)), count)
    ]
    assert np.exp(gains).mean(axis=0) == pytest.approx(1)


def test_the_failure_bet_is_fair_at_the_tolerated_rate():
    mean = sum(
        math.comb(20, failed)
        * 0.02**failed
        * 0.98 ** (20 - failed)
        * betting.failure_evidence([failed], [20], 0.02, 1)
        for failed in range(21)
    )
    assert mean == pytest.approx(1)


def test_nothing_is_gained_without_other_devices():
    assert not betting.rank_gains(np.array([9.0, 8.0]), np.array([])).any()


def test_sound_early_waves_do_not_hide_a_fault_in_a_later_one():
    random = np.random.default_rng(0)
    sound = betting.rank_gains(random.normal(size=2000), random.normal(size=2000))
    bad = betting.rank_gains(random.normal(2, size=20), random.normal(size=2000))
    assert betting.rank_evidence([sound], 3) < 1
    assert betting.rank_evidence([sound, bad], 3) > 1e6
