"""Which devices a rollout is for.

`eligible` is the authority, and runs inside the transaction that releases or starts an execution.
`all` is a cached answer from the index, and only says where to look.
"""

from typing import NamedTuple

from pyroaring import AbstractBitMap, BitMap

from fleetward.fleet import Change, Fleet, Part, Selection
from fleetward.rollouts.artifacts import Artifacts
from fleetward.rollouts.device_sets import CHOSEN, REACHED
from fleetward.rollouts.values import Rollout
from fleetward.storage import Storage, Transaction
from fleetward.times import SECOND

#: A change drops the cache of an unfinished rollout at once. Nothing follows changes for a finished one.
CACHE_LIFETIME = 30 * SECOND


class Roster(NamedTuple):
    targets: BitMap
    reached: BitMap

    @property
    def waiting(self) -> BitMap:
        return self.targets - self.reached


class Targets:
    def __init__(self, storage: Storage, fleet: Fleet, artifacts: Artifacts) -> None:
        self._storage = storage
        self._fleet = fleet
        self._artifacts = artifacts
        self._cache: dict[int, list[tuple[int, BitMap]]] = {}
        self._outdated = storage.channel("rollout-targets", self._drop)

    def eligible(self, tx: Transaction, rollout: Rollout, devices: AbstractBitMap) -> BitMap:
        devices = BitMap(devices) if rollout.plan.continuous else CHOSEN.among(tx, rollout.id, devices)
        if devices and (selection := _standing(rollout)):
            devices = self._fleet.selections.matching(tx, selection, devices)
        if devices and (types := self._types(rollout)):
            found = self._fleet.devices.types_of(devices, tx)
            devices = BitMap(device for device, type in found.items() if type in types)
        return devices

    def roster(self, rollout: Rollout) -> Roster:
        # Dropping the cache swaps this slot out, so an answer worked out meanwhile is not kept.
        slot, now = self._cache.setdefault(rollout.id, []), self._storage.clock()
        with self._storage.state.read() as db:
            reached = REACHED.all(db, rollout.id)
            chosen = None if rollout.plan.continuous else CHOSEN.all(db, rollout.id)
        if not slot or now - slot[0][0] > CACHE_LIFETIME:
            devices = self._fleet.selections.resolve(_standing(rollout) or Selection(query="*"))
            slot[:] = [(now, self.fitting(devices, self._types(rollout)))]
        return Roster(slot[0][1] if chosen is None else slot[0][1] & chosen, reached)

    def fitting(self, devices: AbstractBitMap, types: tuple[str, ...]) -> BitMap:
        if not types:
            return BitMap(devices)
        by_type = self._fleet.selections.split(devices, "type")
        return BitMap().union(*(by_type[type] for type in types if type in by_type))

    def affected(self, tx: Transaction, rollout: Rollout, change: Change) -> bool:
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
