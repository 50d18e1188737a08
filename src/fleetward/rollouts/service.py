"""Puts the parts together, and names what the rest of the server may call."""

from functools import partial
from typing import Any

from fleetward.fleet import Fleet, Selection, slices
from fleetward.rollouts import ledger
from fleetward.rollouts.artifacts import Artifact, Artifacts
from fleetward.rollouts.attendance import Attendance
from fleetward.rollouts.catalog import Catalog
from fleetward.rollouts.checkpoints import Checkpoints
from fleetward.rollouts.control import Control
from fleetward.rollouts.creation import Creation
from fleetward.rollouts.desk import Desk
from fleetward.rollouts.dispatcher import Dispatcher
from fleetward.rollouts.executions import Executions
from fleetward.rollouts.installed import Installed
from fleetward.rollouts.lifecycle import Lifecycle
from fleetward.rollouts.membership import Membership
from fleetward.rollouts.notices import Notices
from fleetward.rollouts.plan import NewRollout
from fleetward.rollouts.reports import Reports
from fleetward.rollouts.states import UNFINISHED
from fleetward.rollouts.targets import Targets
from fleetward.rollouts.templates import Templates
from fleetward.rollouts.upkeep import Upkeep
from fleetward.rollouts.values import Execution, Rollout
from fleetward.storage import Service, Storage
from fleetward.times import SECOND

#: Shorter than the burst that the pace allows, so that a rollout keeps up with its rate.
UPKEEP_INTERVAL = 0.5


class Rollouts(Service):
    """Calls that take a transaction compose with others. The rest block, and belong on a thread."""

    def __init__(self, storage: Storage, fleet: Fleet, artifacts: Artifacts) -> None:
        self._storage = storage
        self._fleet = fleet
        self._artifacts = artifacts
        self._catalog = catalog = Catalog(storage)
        self._installed = installed = Installed(catalog, artifacts)
        self.templates = Templates(storage)
        self.attendance = attendance = Attendance(storage, fleet)
        self._targets = targets = Targets(storage, fleet, artifacts)
        self._notices = notices = Notices(storage, catalog, targets, attendance)
        executions = Executions(fleet, artifacts, catalog, targets, installed, notices)
        self._lifecycle = lifecycle = Lifecycle(fleet, artifacts, catalog, targets, executions, notices)
        dispatcher = Dispatcher(fleet, catalog, targets, executions, lifecycle, attendance)
        membership = Membership(fleet, catalog, targets, executions, lifecycle, dispatcher, installed)
        self._creation = Creation(storage, fleet, artifacts, catalog, targets, lifecycle, self.templates)
        self.upkeep = Upkeep(storage, catalog, targets, executions, lifecycle, dispatcher, membership)
        self.control = Control(fleet, catalog, executions, lifecycle, dispatcher, membership)
        self.reports = Reports(storage, fleet, artifacts, catalog, targets, dispatcher)
        self.examine, self.review_exclusion = self._creation.examine, self._creation.review_exclusion
        fleet.on_change(membership.follow_fleet)
        fleet.on_delete(membership.forget_devices)
        artifacts.guard_deletion(installed.refuse_deletion)

        desk = Desk(fleet, catalog, targets, executions, lifecycle, dispatcher, installed, notices)
        self.pending, self.start_next, self.report = desk.pending, desk.start_next, desk.report
        self.next, self.fetch, self.fetch_by_id = desk.next, desk.fetch, desk.fetch_by_id

        checkpoints = Checkpoints(artifacts, catalog, lifecycle, self._creation)
        self.pass_wave, self.hold, self.halt = checkpoints.pass_wave, checkpoints.hold, checkpoints.halt
        self.lift_halt, self.roll_back = checkpoints.lift_halt, checkpoints.roll_back
        self.approve, self.advance = checkpoints.approve, checkpoints.advance
        self.get, self.gated, self.targets_of = self.reports.get, self.reports.gated, targets.of

        # Listeners run on the writer's thread, and must be quick. The first two run on every node.
        self.on_check_in, self.on_notices = attendance.listeners.append, notices.listeners.append
        self.on_finished, self.on_status = executions.listeners.append, lifecycle.listeners.append
        self.on_delete = lifecycle.deletion_hooks.append

    def start(self) -> None:
        if self._storage.shared:
            self._storage.local_worker("rollout-attendance", self.attendance.share, UPKEEP_INTERVAL)
            self._notices.wake = self._storage.local_worker("rollout-notices", self._notices.relay, 3600).wake
        self._lifecycle.wake = self._storage.worker("rollouts", self.upkeep.step, UPKEEP_INTERVAL).wake

    def create(
        self, new: NewRollout, actor: str = "", allow_empty: bool = False
    ) -> tuple[Rollout, list[str]]:
        """Also gives what its maker should be warned of. The first devices are queued by then."""
        rollout, warnings = self._creation.create(new, actor, allow_empty)
        return self.nudge(rollout), warnings

    def nudge(self, rollout: Rollout) -> Rollout:
        """Does the first of the background work now, so that an answer shows what a change has set off."""
        if rollout.status in UNFINISHED and self.upkeep.tend(rollout, most_slices=1):
            self._lifecycle.wake()
        return self.get(rollout.name)

    def retry(self, name: str, actor: str = "") -> Rollout:
        after: int | None = 0
        while after is not None:
            after = self._storage.state.run(
                partial(self.control.retry_slice, name=name, after=after, actor=actor)
            )
        return self.nudge(self.get(name))

    def document(self, execution: Execution, base_url: str | None = None) -> dict[str, Any]:
        """What the device gets, with fresh download links. Pass only what a device's call or notice gave."""
        rollout = self._catalog.last_seen(execution.rollout) or self.get(execution.rollout)
        lifetime = rollout.plan.link_lifetime
        return self._artifacts.document(
            rollout.name,
            rollout.plan.document,
            execution.artifact,
            execution.device_id,
            base_url=base_url,
            lifetime=round(lifetime * SECOND) if lifetime else None,
            roll_back=rollout.rolls_back is not None,
        )

    def set_baseline(self, artifact: str, selection: Selection) -> int:
        """Says what devices run that did not get it from a rollout. Returns how many devices it fits."""
        found = self._artifacts.get(artifact)
        devices = self._targets.fitting(self._fleet.selections.resolve(selection), found.device_types)
        for some in slices(devices, ledger.SLICE):
            record = partial(self._installed.record, devices=some, part=found.part, sha256=found.sha256)
            self._storage.state.run(record)
        return len(devices)

    def installed_on(self, device: str) -> list[Artifact]:
        with self._storage.state.read() as db:
            return self._installed.of(db, self._fleet.names.require(device))
