"""Which devices a rollout is for.

`eligible` is the authority, and runs inside the transaction that releases or starts an execution.
`of` is a cached answer from the index, and only says where to look.
"""

from collections.abc import Callable
from typing import NamedTuple

from pyroaring import AbstractBitMap, BitMap

from fleetward.errors import NotFound
from fleetward.fleet import Change, Fleet, Part, Selection
from fleetward.rollouts.artifacts import Artifacts
from fleetward.rollouts.device_sets import CHOSEN
from fleetward.rollouts.values import Rollout
from fleetward.storage import Storage, Transaction
from fleetward.times import SECOND

#: A change drops the cache of an unfinished rollout at once. Nothing follows changes for a finished one.
CACHE_LIFETIME = 30 * SECOND

#: Lets several rollouts' questions about the same devices share one reading of their rows.
Matcher = Callable[[Selection], BitMap]


class Roster(NamedTuple):
    targets: BitMap
    reached: BitMap

    @property
    def waiting(self) -> BitMap:
        return self.targets - self.reached


class _Resolved(NamedTuple):
    at: int
    #: A reader may hold a rollout from before its selection changed.
    selection: Selection | None
    devices: BitMap


class Targets:
    def __init__(self, storage: Storage, fleet: Fleet, artifacts: Artifacts) -> None:
        self._storage = storage
        self._fleet = fleet
        self._artifacts = artifacts
        self._cache: dict[int, list[_Resolved]] = {}
        self._outdated = storage.channel("rollout-targets", self._drop)

    def eligible(
        self, tx: Transaction, rollout: Rollout, devices: AbstractBitMap, matcher: Matcher | None = None
    ) -> BitMap:
        chosen = devices if rollout.plan.continuous else CHOSEN.among(tx, rollout.id, devices)
        return self.still_eligible(tx, rollout, chosen, matcher)

    def still_eligible(
        self, tx: Transaction, rollout: Rollout, devices: AbstractBitMap, matcher: Matcher | None = None
    ) -> BitMap:
        """For devices that are known to have been chosen, as are all with a pending execution."""
        if devices and (selection := _standing(rollout)):
            devices = (matcher or self._fleet.selections.matcher(tx, devices))(selection) & devices
        if devices and (types := self._types(rollout)):
            found = self._fleet.devices.types_of(devices, tx)
            devices = BitMap(device for device, type in found.items() if type in types)
        return BitMap(devices)

    def of(self, rollout: Rollout) -> BitMap:
        # Dropping the cache swaps this slot out, so an answer worked out meanwhile is not kept.
        slot, now = self._cache.setdefault(rollout.id, []), self._storage.clock()
        for at, selection, devices in slot:
            if selection == rollout.selection and now - at <= CACHE_LIFETIME:
                return devices
        try:
            devices = self._fleet.selections.resolve(_standing(rollout) or Selection(query="*"))
        except NotFound:  # it was deleted meanwhile, and its lists with it
            return BitMap()
        if not rollout.plan.continuous:
            with self._storage.state.read() as db:
                devices = CHOSEN.among(db, rollout.id, devices)
        devices = self.fitting(devices, self._types(rollout))
        slot[:] = [_Resolved(now, rollout.selection, devices)]
        return devices

    def fitting(self, devices: AbstractBitMap, types: tuple[str, ...]) -> BitMap:
        if not types:
            return BitMap(devices)
        by_type = self._fleet.selections.split(devices, "type")
        return BitMap().union(*(by_type[type] for type in types if type in by_type))

    def affected(self, tx: Transaction, rollout: Rollout, change: Change) -> bool:
        if change.parts & Part.CREATED:
            return rollout.plan.continuous
        if change.parts & Part.DELETED or (change.parts & Part.REGISTRY and self._types(rollout)):
            return True
        selection = _standing(rollout)
        return bool(selection and self._fleet.selections.affects(tx, selection, change))

    def forget(self, tx: Transaction, rollout: Rollout) -> None:
        self._outdated.announce(tx, rollout.id)

    def _drop(self, rollout: int) -> None:
        self._cache.pop(rollout, None)

    def _types(self, rollout: Rollout) -> tuple[str, ...]:
        if rollout.plan.artifact is None or rollout.rolls_back:
            return ()
        return self._artifacts.get(rollout.plan.artifact).device_types


def _standing(rollout: Rollout) -> Selection | None:
    """What must go on holding for a device. A snapshot has chosen already, and only its exclusions stand."""
    if rollout.plan.continuous or rollout.selection is None:
        return rollout.selection
    return Selection(query="*", exclude=rollout.selection.exclude) if rollout.selection.exclude else None
