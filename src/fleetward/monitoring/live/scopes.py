"""How the work is divided among pipelines: which partitions each reads, and which models it runs on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyroaring import AbstractBitMap, BitMap

from fleetward import times
from fleetward.fleet import id_array, id_set
from fleetward.monitoring.lineup import Lineup
from fleetward.storage import PARTITIONS

#: Between ticks the clock runs on, so that timers fire on time. It stops if the ticks do.
AHEAD_OF_LOG = 4 * times.SECOND


@dataclass(frozen=True)
class Scope:
    name: str
    #: The one partition that it reads, whose leader runs it. None: it reads all, and the coordinator runs it.
    partition: int | None
    #: Whether it runs the models that need other devices, or the rest. None: it runs both.
    fleet_wide: bool | None
    ahead_of_log: int

    @property
    def partitions(self) -> range:
        return range(PARTITIONS) if self.partition is None else range(self.partition, self.partition + 1)

    def models(self, lineup: Lineup) -> Lineup:
        if self.fleet_wide is None:
            return lineup
        return lineup.fleet_wide if self.fleet_wide else lineup.per_device

    def has(self, device: int) -> bool:
        return self.partition in (None, device % PARTITIONS)

    def mask(self, devices: NDArray[Any]) -> NDArray[np.bool_]:
        if self.partition is None:
            return np.ones(len(devices), np.bool_)
        return np.asarray(devices % PARTITIONS == self.partition)

    def devices(self, among: AbstractBitMap) -> BitMap:
        if self.partition is None:
            return BitMap(among)
        ids = id_array(among)
        return id_set(ids[self.mask(ids)])


WHOLE = Scope("whole", None, None, AHEAD_OF_LOG)
#: It waits for the slowest partition, so entries that it has yet to take may be older than the present.
FLEET_WIDE = Scope("fleet-wide", None, True, 0)
#: Another node's append can stall. Within the reorder delay, that makes none of its readings late.
BY_PARTITION = [
    Scope(f"partition-{partition}", partition, False, 750 * times.MILLISECOND)
    for partition in range(PARTITIONS)
]
SCOPES = {scope.name: scope for scope in (WHOLE, FLEET_WIDE, *BY_PARTITION)}


def scopes_of(shared: bool) -> list[Scope]:
    return [FLEET_WIDE, *BY_PARTITION] if shared else [WHOLE]
