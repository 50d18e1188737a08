"""When devices are looked at.

Devices of one wave that start in the same short slot are looked at together, once at each of a few ages
that double. So a device adds one observation to each age's test, however many readings it sends.

      past, 12 widths         slot     one width      the window, one width
    |---------------------|-------|---------------|-----------------------|
"""

from dataclasses import dataclass

from fleetward.times import MINUTE, SECOND

#: The part of the error budget spent on each age. The late ones are for devices that report rarely.
AGE_SHARES = (0.4, 0.34, 0.12, 0.05, 0.03, 0.02, 0.02, 0.01, 0.01)
PAST_WIDTHS = 12


@dataclass(frozen=True, slots=True)
class Look:
    slot_start: int
    slot_end: int
    width: int

    @property
    def past_start(self) -> int:
        return self.slot_start - PAST_WIDTHS * self.width

    @property
    def start(self) -> int:
        return self.slot_end + self.width

    @property
    def end(self) -> int:
        return self.slot_end + 2 * self.width

    @property
    def due(self) -> int:
        """Leaves time for the window's last readings to arrive."""
        return self.end + min(self.width // 8, 30 * SECOND)


@dataclass(frozen=True, slots=True)
class Schedule:
    soak: int
    slot: int
    restart: int

    @classmethod
    def of(cls, soak: int, restart: int | None) -> "Schedule":
        # Whole minutes, where they fit, let roll-ups answer.
        soak = max(soak, 4 * SECOND)
        restart = _round_down(soak // 4, 2 * MINUTE) if restart is None else max(restart, SECOND)
        return cls(soak, _round_down(max(soak // 20, SECOND // 2), MINUTE), restart)

    def look(self, slot: int, age: int) -> Look:
        return Look(slot * self.slot, (slot + 1) * self.slot, self.restart << age)

    @property
    def deciding_age(self) -> int:
        """The first age that is near enough to the whole soak to pass a wave."""
        ages = range(len(AGE_SHARES))
        return next((age for age in ages if 2 * (self.restart << age) > 0.6 * self.soak), ages[-1])


def _round_down(duration: int, unit: int) -> int:
    return duration - duration % unit if duration >= 2 * unit else duration
