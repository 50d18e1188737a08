"""Previews and starts rollouts."""

from collections.abc import Sequence
from typing import Any

from pyroaring import AbstractBitMap, BitMap

from fleetward.errors import Invalid
from fleetward.fleet import Fleet, ListReport, Names, page, slices
from fleetward.rollouts import ledger, waves
from fleetward.rollouts.artifacts import Artifacts
from fleetward.rollouts.catalog import Catalog
from fleetward.rollouts.device_sets import CHOSEN
from fleetward.rollouts.lifecycle import Lifecycle, owner
from fleetward.rollouts.plan import NewRollout, Plan
from fleetward.rollouts.states import RolloutStatus
from fleetward.rollouts.targets import Targets
from fleetward.rollouts.templates import Templates
from fleetward.rollouts.values import Outlook, Rollout, WaveState, counted
from fleetward.storage import Storage, Transaction


class Creation:
    def __init__(
        self,
        storage: Storage,
        fleet: Fleet,
        artifacts: Artifacts,
        catalog: Catalog,
        targets: Targets,
        lifecycle: Lifecycle,
        templates: Templates,
    ) -> None:
        self._storage = storage
        self._fleet = fleet
        self._artifacts = artifacts
        self._catalog = catalog
        self._targets = targets
        self._lifecycle = lifecycle
        self._templates = templates

    def create(self, new: NewRollout, actor: str, allow_empty: bool) -> tuple[Rollout, list[str]]:
        """Returns the rollout, and what its maker should be warned of."""
        with self._storage.state.read() as db:
            self._catalog.require_free(db, new.name)
        outlook, devices = self.examine(new, allow_empty=allow_empty)
        if outlook.problems:
            raise Invalid("; ".join(outlook.problems), preview=outlook.selection.model_dump())

        def write(tx: Transaction) -> Rollout:
            selection = self._fleet.selections.extend(tx, owner(new.name), new.selection)
            return self.add(
                tx, outlook.plan, devices, actor, name=new.name, selection=selection, labels=new.labels
            )

        return self._storage.state.run(write), outlook.warnings

    def review_exclusion(self, rollout: Rollout, names: Sequence[str]) -> tuple[list[str], bool]:
        """What to tell someone who has just excluded these names, and whether any is a near miss."""
        assert rollout.selection
        preview = self._fleet.selections.preview(
            rollout.selection.model_copy(update={"exclude": Names(names=tuple(names))})
        )
        warnings, started = [*_unknown("exclude", preview.exclude), *preview.problems], 0
        with self._storage.state.read() as db:
            for some in slices(BitMap(filter(None, self._fleet.names.ids_of(names))), ledger.SLICE):
                started += sum(
                    row.started_at is not None for row in ledger.latest(db, rollout.id, some).values()
                )
        if started:
            warnings.append(f"{started:,} of them had started already, which exclusion does not undo")
        return warnings, bool(preview.problems)

    def add(self, tx: Transaction, plan: Plan, devices: AbstractBitMap, actor: str, **fields: Any) -> Rollout:
        wave = (
            WaveState(index=0, size=waves.sizes(plan.waves, len(devices))[0], opened_at=tx.now)
            if plan.waves
            else None
        )
        status = RolloutStatus.RUNNING if plan.schedule.is_open(tx.now) else RolloutStatus.SCHEDULED
        rollout = self._catalog.add(tx, plan=plan, status=status, wave=wave, created_by=actor, **fields)
        self._artifacts.use(tx, rollout.name, plan.artifact, plan.document)
        if not plan.continuous:
            CHOSEN.add(tx, rollout.id, devices)
        self._catalog.note(tx, rollout, f"Created for {counted(len(devices), 'device')}", actor)
        self._lifecycle.announce(tx, rollout)
        return rollout

    def examine(
        self, new: NewRollout, unsent_for: Sequence[str] | None = None, allow_empty: bool = False
    ) -> tuple[Outlook, BitMap]:
        """`unsent_for` gives the device types of an artifact that has not been uploaded yet."""
        plan, types = (
            new.plan(self._templates.get(new.template).plan if new.template else None),
            tuple(unsent_for or ()),
        )
        if plan.artifact is not None and unsent_for is None:
            artifact = self._artifacts.get(plan.artifact)
            plan, types = plan.model_copy(update={"artifact": artifact.sha256}), artifact.device_types
        preview = self._fleet.selections.preview(new.selection)
        selected = self._fleet.selections.resolve(new.selection)
        devices = self._targets.fitting(selected, types)
        unfit, sizes = len(selected) - len(devices), waves.sizes(plan.waves, len(devices))
        problems: list[str] = []
        warnings = [*_unknown("include", preview.include), *_unknown("exclude", preview.exclude)]
        (warnings if new.accept_doubtful_exclusions else problems).extend(preview.problems)
        if unfit:
            warnings.append(
                f"{unfit:,} selected devices are left out: the artifact fits only {', '.join(types)}"
            )
        if not (devices or plan.continuous or allow_empty):
            cause = (
                f"the artifact fits only {', '.join(types)}, and no selected device is one"
                if unfit
                else "no device is selected"
            )
            problems.append(
                f"{cause}; correct that, or make the rollout continuous to wait for devices to come"
            )
        if plan.schedule.has_ended(self._storage.clock()):
            problems.append("its end time has passed already")
        if plan.spread and devices and not self._have(devices, plan.spread):
            problems.append(f"no selected device has an attribute {plan.spread!r} to spread the waves over")
        paced = 60 * len(devices) / plan.rate.per_minute if plan.rate.per_minute else 0
        outlook = Outlook(
            plan=plan,
            selection=preview,
            count=len(devices),
            unfit=unfit,
            sample=list(filter(None, self._fleet.names.names_of(page(devices, 10)))),
            waves=sizes,
            duration=paced + sum(wave.soak for wave, size in zip(plan.waves, sizes, strict=True) if size),
            warnings=warnings,
            problems=problems,
        )
        return outlook, devices

    def _have(self, devices: BitMap, attribute: str) -> bool:
        commonest = self._fleet.search.facets(devices, f"attributes.{attribute}", limit=2).buckets
        return any(bucket.value for bucket in commonest)


def _unknown(side: str, report: ListReport | None) -> list[str]:
    if not (report and report.unknown_count):
        return []
    names = ", ".join(report.unknown[:5]) + (", ..." if report.unknown_count > 5 else "")
    return [f"{report.unknown_count:,} of the {report.count:,} names to {side} are not registered: {names}"]
