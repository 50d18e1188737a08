"""The resolutions at which history is kept."""

from enum import IntEnum

from fleetward import times

#: No reading is older or newer, and sums of such instants stay within 64 bits.
BEGINNING = times.parse_instant("0002-01-01")
END = times.parse_instant("9999-01-01")


class Tier(IntEnum):
    LATEST = -1  # no resolution: the newest reading of each series
    RAW = 0
    MINUTE = 1
    HOUR = 2
    DAY = 3

    @property
    def step(self) -> int:
        return _STEPS[self]

    @property
    def finer(self) -> "Tier":
        return HISTORY[self - 1]

    def floor(self, instant: int) -> int:
        return instant - instant % _STEPS[self]

    def ceil(self, instant: int) -> int:
        return instant + -instant % _STEPS[self]


ROLL_UPS = (Tier.MINUTE, Tier.HOUR, Tier.DAY)
HISTORY = (Tier.RAW, *ROLL_UPS)
_STEPS = (1, times.MINUTE, times.HOUR, times.DAY, 1)
