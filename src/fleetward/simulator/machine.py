"""A simulated pump: what it measures, and how a release changes that."""

import math
import random
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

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
        self._heat += (self.release_heat + self.fault_heat - self._heat) * WARMING
        rotations, temperature = self._at(now, math.sin, self._random.gauss)
        self.total_rotations += rotations * seconds
        return {
            "rotations": round(rotations, 2),
            "total_rotations": round(self.total_rotations, 2),
            "temperature": round(temperature, 2),
        }

    def past(self, moments: Any, seconds: float) -> dict[str, Any]:
        """The readings at an array of `moments`, which are `seconds` apart."""
        import numpy as np  # which a simulated fleet can do without

        gauss = partial(np.random.default_rng(self._random.getrandbits(32)).normal, size=len(moments))
        rotations, temperature = self._at(moments, np.sin, gauss)
        totals = self.total_rotations + rotations.cumsum() * seconds
        self.total_rotations = float(totals[-1])
        columns = {"rotations": rotations, "total_rotations": totals, "temperature": temperature}
        return {name: values.round(2) for name, values in columns.items()}

    def _at(self, now: Any, sin: Callable[..., Any], gauss: Callable[..., Any]) -> tuple[Any, Any]:
        """Its speed and temperature at one time, or at each in an array."""
        load = sin(now / DAY * math.tau) + 0.4 * sin(now / (37 * MINUTE) * math.tau + self._phase)
        ripple = 0.25 * sin(now / (7 * MINUTE) * math.tau + self._phase)
        rotations = self._speed + 3 * load + ripple + gauss(0, 0.6)
        return rotations, self._warmth + load + self._heat + gauss(0, 0.5)
