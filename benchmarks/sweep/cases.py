"""A scenario is a function of a rig, a `step` that times one case, and a size."""

import gc
import time
from collections import defaultdict
from dataclasses import dataclass

from benchmarks.harness import seconds
from benchmarks.sweep import floors

SCENARIOS = defaultdict(list)
ROUNDS = 5
#: A scenario is not repeated at a size on which it has spent this long.
PATIENCE_SECONDS = 0.5


def scenario(interface, tiny=1, usual=None):
    """Runs at three sizes: `tiny`, `usual`, and ten times that. Without `usual`, nothing in it has a size."""

    def register(function):
        sizes = (tiny,) if usual is None else (tiny, usual, 10 * usual)
        SCENARIOS[function.__module__.rpartition(".")[2]].append((function, interface, sizes))
        return function

    return register


@dataclass(frozen=True)
class Timing:
    seconds: float
    floor: float
    server_seconds: float
    #: Rows and hundreds of bytes, to compare one size with another.
    job: float

    @property
    def distance(self):
        return self.seconds / self.floor


@dataclass(frozen=True)
class Case:
    area: str
    interface: str
    name: str
    timings: dict[int, Timing]

    @property
    def worst_size(self):
        return max(self.timings, key=lambda size: self.timings[size].distance)

    @property
    def worst(self):
        return self.timings[self.worst_size]

    @property
    def outgrows_its_job(self):
        """From the usual size to the large one, its time grew over twice as much as its job did."""
        if len(self.timings) < 3:
            return False
        _, usual, large = self.timings.values()
        allowed = 2 * max(large.job / usual.job, large.floor / usual.floor, 1)
        # Both must say so, since a slow sync or a busy neighbour stretches only the first.
        return (
            large.seconds > max(0.01, allowed * usual.seconds)
            and large.server_seconds > allowed * usual.server_seconds
        )


class Stopwatch:
    """Keeps each case's best time, and its lowest floor."""

    def __init__(self, rig, interface):
        self._rig, self._interface = rig, interface
        self._size = None
        self.timings = defaultdict(dict)

    def play(self, function, sizes):
        for self._size in sizes:
            if self._size == sizes[0] and self._interface != "cli":
                function(self._rig, self.step, self._size)  # loads whatever the first call loads
            deadline = time.monotonic() + PATIENCE_SECONDS
            for _ in range(ROUNDS):
                gc.collect()
                function(self._rig, self.step, self._size)
                if time.monotonic() > deadline:
                    break

    def step(self, name, action, *, calls=1, writes=0, reads=0, plain=None, peer=None, less=0):
        """Times `action`, and returns its answer.

        The floor is `calls` empty round trips, the carrying of what was sent and answered, a synced insert
        of `writes` rows, a scan of `reads` rows, and the processor time of `plain`. Or else it is `peer`.
        `less` is the seconds of a wait that the action is meant to have, which are not counted.
        """
        rig = self._rig
        round_trip = 0 if peer else rig.round_trip(self._interface)
        with rig.listening() as bodies:
            server, started = rig.server_seconds(), time.perf_counter()
            answer = action()
            taken, server = time.perf_counter() - started - less, rig.server_seconds() - server
        if peer:
            floor = seconds(peer)
        else:
            floor = calls * round_trip + sum(map(floors.carrying, bodies))
            floor += calls * rig.table.writing(max(writes // calls, 1)) if writes else 0
            floor += rig.table.reading(reads) if reads else 0
            floor += floors.processor_seconds(plain) if plain else 0
        job = calls + writes + reads + sum(map(len, bodies)) / 100 + (self._size if plain or peer else 0)
        if before := self.timings[name].get(self._size):
            floor = min(floor, before.floor)
            taken, server = min((taken, server), (before.seconds, before.server_seconds))
        self.timings[name][self._size] = Timing(taken, floor, server, job)
        return answer
