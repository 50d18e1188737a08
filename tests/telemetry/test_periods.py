import random
from itertools import pairwise

from pyroaring import FrozenBitMap

from fleetward.telemetry.periods import Periods


def test_periods_agree_with_a_set_for_each_instant():
    rng, periods, twin = random.Random(1), Periods(), [set() for _ in range(30)]
    for _ in range(500):
        start, end = sorted(rng.choices(range(31), k=2))
        devices, action = set(rng.sample(range(4), 2)), rng.choice(["add", "add", "remove", "clear"])
        if action == "add":
            periods = periods.add(start, end, FrozenBitMap(devices))
        else:
            periods = periods.remove(start, end, FrozenBitMap(devices) if action == "remove" else None)
        for at in range(start, end):
            twin[at] = {"add": twin[at] | devices, "remove": twin[at] - devices, "clear": set()}[action]
        start, end = sorted(rng.choices(range(31), k=2))
        assert [set(found) for a, b, found in periods.over(start, end) for _ in range(a, b)] == twin[
            start:end
        ]
        assert all(a.end < b.start or a.devices != b.devices for a, b in pairwise(periods.items))
