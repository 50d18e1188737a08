"""How often releases halt, over many seeded rollouts."""

import math
from collections import Counter

import numpy as np

from benchmarks.gates import fleets
from benchmarks.gates.simulation import Release, Rollout

HARMLESS = {"Harmless": Release(), "Harmless, whole fleet shifts by 3 SD": Release(common_shift=3)}
BAD = {
    "Silence": Release("silence"),
    "Reboot loop": Release("loop"),
    "Shift of 1 SD": Release("shift"),
    "Shift of 0.5 SD": Release("shift", shift=0.5),
    "Silence in a fifth": Release("silence", hits=0.2),
    "Reboot loop in a fifth": Release("loop", hits=0.2),
    "Shift of 1 SD in a fifth": Release("shift", hits=0.2),
    "Install fails in a fifth": Release("install", hits=0.2),
}
COLUMNS = [
    "Release",
    "Runs",
    "Halted",
    "Halted in wave 1",
    "Held in wave 1",
    "Held later",
    "Completed",
    "Median minutes",
    "AWS aborts",
]


def synthetic_fleets(size):
    """Small fleets differ more from each other, so there are more of them."""
    count = 4 if size > 1000 else 40
    return count, (fleets.synthetic(size, np.random.default_rng([size, seed])) for seed in range(count))


def recorded_fleets(size, folder):
    found = fleets.recordings(folder)
    random = np.random.default_rng(size)
    return len(found), (fleets.cut(series, size, random) for series in found.values())


def table(count, some_fleets, runs):
    return [_row(name, some) for name, some in _outcomes(count, some_fleets, runs, HARMLESS | BAD).items()]


def false_halts(size, runs):
    """One row for all the harmless releases."""
    outcomes = _outcomes(*synthetic_fleets(size), runs, HARMLESS).values()
    ends = Counter(outcome.end for some in outcomes for outcome in some)
    total = ends.total()
    return [f"{size:,}", f"{total:,}", ends["halted"], f"{upper_bound(ends['halted'], total):.2%}"]


def _outcomes(count, some_fleets, runs, releases):
    """`runs` rollouts of each release, rounded up to the same number on each fleet."""
    outcomes = {name: [] for name in releases}
    for number, fleet in enumerate(some_fleets):
        for kind, (name, release) in enumerate(releases.items()):
            for run in range(-(-runs // count)):
                random = np.random.default_rng([fleet.size, number, kind, run])
                outcomes[name].append(Rollout(fleet, release, random).run())
    return outcomes


def upper_bound(count, trials):
    """The highest chance at which so few still happen one time in twenty (Clopper and Pearson)."""

    def at_most(chance):
        return sum(math.comb(trials, k) * chance**k * (1 - chance) ** (trials - k) for k in range(count + 1))

    return next(chance for chance in np.arange(1, 10_001) / 10_000 if at_most(chance) <= 0.05)


def _row(name, outcomes):
    ends = Counter((outcome.end, outcome.wave == 0) for outcome in outcomes)
    counts = [
        ends["halted", True] + ends["halted", False],
        ends["halted", True],
        ends["held", True],
        ends["held", False],
        ends["completed", False],
    ]
    minutes = np.median([outcome.minutes for outcome in outcomes])
    shares = [f"{count / len(outcomes):.1%}" for count in (*counts, sum(o.aws_aborts for o in outcomes))]
    return [name, str(len(outcomes)), *shares[:-1], f"{minutes:.0f}", shares[-1]]
