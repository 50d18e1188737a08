"""Turns the raises and clears of a replay into the alarms that they would have made."""

from dataclasses import dataclass

from fleetward.models import ClearAlarm, RaiseAlarm


@dataclass(slots=True)
class Episode:
    raised: RaiseAlarm
    count: int = 1
    cleared: ClearAlarm | None = None


class Episodes:
    def __init__(self) -> None:
        self.open: dict[tuple[int, str], Episode] = {}

    def add(self, action: RaiseAlarm | ClearAlarm) -> Episode | None:
        """Returns the episode that this ends, if any."""
        key = action.device, action.name
        if isinstance(action, ClearAlarm):
            if ended := self.open.pop(key, None):
                ended.cleared = action
            return ended
        if key in self.open:
            self.open[key].count += 1
        else:
            self.open[key] = Episode(action)
        return None
