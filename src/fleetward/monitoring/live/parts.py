"""What the pipelines of one node share."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import NamedTuple

from fleetward.fleet import Fleet
from fleetward.monitoring.actions import Actions
from fleetward.monitoring.lineup import Lineup
from fleetward.monitoring.live.checkpoints import Checkpoints
from fleetward.monitoring.live.inbox import END_OF_TIME, Ends
from fleetward.monitoring.roster import Roster
from fleetward.monitoring.signals import Signals
from fleetward.storage import Storage
from fleetward.telemetry import Telemetry


class Present(NamedTuple):
    now: int
    ends: Ends
    lineup: Lineup


@dataclass(frozen=True)
class Parts:
    storage: Storage
    fleet: Fleet
    telemetry: Telemetry
    roster: Roster
    signals: Signals
    actions: Actions
    checkpoints: Checkpoints
    workers: int
    pool: Executor

    def present(self, exact: bool = True) -> Present:
        """Unless it is `exact`, what other nodes have just done may be missing."""
        # In this order, no reading comes before an edit that it followed, or after the clock has passed it.
        now = self.storage.clock()
        if exact:
            self.storage.catch_up()
        ends = Ends(self.storage.feed.heads(), self.signals.last, now if self.storage.shared else END_OF_TIME)
        return Present(now, ends, self.roster.lineup)
