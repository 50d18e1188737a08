"""Follows the fleet: a device joins or leaves a rollout in the same commit as the change that moves it."""

from pyroaring import AbstractBitMap, BitMap

from fleetward.fleet import Change, Fleet, Part, slices
from fleetward.rollouts import ledger
from fleetward.rollouts.catalog import Catalog
from fleetward.rollouts.device_sets import CHOSEN, REACHED
from fleetward.rollouts.dispatcher import Dispatcher
from fleetward.rollouts.executions import Executions
from fleetward.rollouts.installed import Installed
from fleetward.rollouts.lifecycle import Lifecycle
from fleetward.rollouts.states import Event, Status
from fleetward.rollouts.targets import Targets
from fleetward.rollouts.values import Rollout
from fleetward.storage import Transaction


class Membership:
    def __init__(
        self,
        fleet: Fleet,
        catalog: Catalog,
        targets: Targets,
        executions: Executions,
        lifecycle: Lifecycle,
        dispatcher: Dispatcher,
        installed: Installed,
    ) -> None:
        self._fleet = fleet
        self._catalog = catalog
        self._targets = targets
        self._executions = executions
        self._lifecycle = lifecycle
        self._dispatcher = dispatcher
        self._installed = installed

    def reconsider(
        self, tx: Transaction, rollouts: list[Rollout], devices: AbstractBitMap, new: bool = False
    ) -> None:
        """Takes back what these devices should no longer have, and releases those that are newly selected."""
        for rollout in rollouts:
            self._targets.forget(tx, rollout)
        if len(devices) > ledger.SLICE:  # left to the background; until then, each fetch is checked
            tx.on_commit(self._lifecycle.wake)
            return
        matcher = self._fleet.selections.matcher(tx, devices)
        for rollout in rollouts:
            reached = BitMap() if new else REACHED.among(tx, rollout.id, devices)
            eligible = self._targets.eligible(tx, rollout, reached if rollout.rationed else devices, matcher)
            if joined := eligible - reached:
                self._dispatcher.release(tx, rollout, list(joined))
            if left := reached - eligible:
                self._executions.drop(tx, self._catalog.by_id(tx, rollout.id), left)

    def drop_ineligible(self, tx: Transaction, rollout: Rollout, devices: BitMap) -> BitMap:
        if left := devices - self._targets.eligible(tx, rollout, devices):
            self._executions.drop(tx, rollout, left)
        return left

    def follow_fleet(self, tx: Transaction, change: Change) -> None:
        if affected := [
            each for each in self._catalog.unfinished(tx) if self._targets.affected(tx, each, change)
        ]:
            self.reconsider(tx, affected, change.devices, new=Part.CREATED in change.parts)

    def forget_devices(self, tx: Transaction, devices: AbstractBitMap, names: list[str]) -> None:
        """Deleted devices' executions end, and stay in their rollouts' counts."""
        for rollout in self._catalog.unfinished(tx):
            CHOSEN.remove(tx, rollout.id, CHOSEN.among(tx, rollout.id, devices))
        for some in slices(devices, ledger.SLICE):
            rows = ledger.pending(tx, some)
            for status, event in ((Status.QUEUED, Event.REMOVE), (Status.IN_PROGRESS, Event.FORCE_CANCEL)):
                ending = (row for row in rows if row.status == status)
                self._executions.move_each(tx, ending, event, "the device was deleted")
        self._installed.forget(tx, devices)
