"""A simulated pump: what it measures, and how a release changes that."""

import math
import random
import re
import zlib
from dataclasses import dataclass

from fleetward.times import DAY, MINUTE

#: The share of the way to its final temperature that a pump goes each second.
WARMING = 0.3
#: The usual speed, temperature and phase of load of each kind of pump. Numbered pumps take them in turn.
KINDS = ((18, 60, 0), (25, 53, 2), (32, 57, 4))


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
        speed, warmth, phase = KINDS[int("".join(re.findall("[0-9]", self.name)) or 0) % len(KINDS)]
        self._speed = speed + self._random.uniform(-2, 2)
        self._warmth = warmth + self._random.uniform(-2, 2)
        self._phase = phase + self._random.uniform(0, 1)
        self._heat = 0.0

    def measure(self, now: int, seconds: float = 1) -> dict[str, float]:
        """The readings at `now`, `seconds` after the last ones."""
        load = math.sin(now / DAY * math.tau) + 0.4 * math.sin(now / (37 * MINUTE) * math.tau + self._phase)
        ripple = 0.25 * math.sin(now / (7 * MINUTE) * math.tau + self._phase)
        rotations = self._speed + 3 * load + ripple + self._random.gauss(0, 0.6)
        self.total_rotations += rotations * seconds
        self._heat += (self.release_heat + self.fault_heat - self._heat) * WARMING
        return {
            "rotations": round(rotations, 2),
            "total_rotations": round(self.total_rotations, 2),
            "temperature": round(self._warmth + load + self._heat + self._random.gauss(0, 0.5), 2),
        }
