"""A simulated pump: what it measures, and how a release changes that."""

import math
import random
import zlib
from dataclasses import dataclass

from fleetward.times import DAY, MINUTE, SECOND

#: The share of the way to its final temperature that a pump goes each second.
WARMING = 0.3


@dataclass
class Machine:
    name: str
    #: Degrees that the installed release adds.
    release_heat: float = 0
    #: Degrees that a fault of this one pump adds.
    fault_heat: float = 0
    total_rotations: float = 0

    def __post_init__(self) -> None:
        self._random = random.Random(zlib.crc32(self.name.encode()))
        self._speed = self._random.uniform(18, 30)
        self._warmth = self._random.uniform(52, 62)
        self._phase = self._random.uniform(0, 1.5)
        self._heat = 0.0

    def measure(self, now: int, seconds: float = 1) -> dict[str, float]:
        """The readings at `now`, `seconds` after the last ones."""
        load = math.sin(now / DAY * math.tau) + 0.4 * math.sin(now / (37 * MINUTE) * math.tau + self._phase)
        ripple = 0.5 * math.sin(now / (90 * SECOND) * math.tau + self._phase)
        rotations = self._speed + 3 * load + ripple + self._random.gauss(0, 0.6)
        self.total_rotations += rotations * seconds
        self._heat += (self.release_heat + self.fault_heat - self._heat) * WARMING
        return {
            "rotations": round(rotations, 2),
            "total_rotations": round(self.total_rotations, 2),
            "temperature": round(self._warmth + load + self._heat + self._random.gauss(0, 0.5), 2),
        }
