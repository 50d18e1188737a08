"""What operators do to a rollout."""

import json
from collections.abc import Sequence
from itertools import chain

from pyroaring import BitMap

from fleetward.errors import Conflict, Invalid, VersionConflict
from fleetward.fleet import Fleet
from fleetward.rollouts import ledger
from fleetward.rollouts.catalog import Catalog
from fleetward.rollouts.device_sets import CHOSEN
from fleetward.rollouts.dispatcher import Dispatcher
from fleetward.rollouts.executions import Executions
from fleetward.rollouts.lifecycle import Lifecycle, owner
from fleetward.rollouts.membership import Membership
from fleetward.rollouts.plan import PlanChange
from fleetward.rollouts.states import FAILURES, PENDING, UNFINISHED, Action, Event, RolloutStatus
from fleetward.rollouts.values import Execution, Refused, Rollout, counted
from fleetward.storage import Transaction


class Control:
    def __init__(
        self,
        fleet: Fleet,
        catalog: Catalog,
        executions: Executions,
        lifecycle: Lifecycle,
        dispatcher: Dispatcher,
        membership: Membership,
    ) -> None:
        self._fleet = fleet
        self._catalog = catalog
        self._executions = executions
        self._lifecycle = lifecycle
        self._dispatcher = dispatcher
        self._membership = membership

    def pause(self, tx: Transaction, name: str, reason: str | None = None, actor: str = "") -> Rollout:
        rollout = self._catalog.get(tx, name)
        if rollout.status == RolloutStatus.PAUSED:
            return rollout
        return self._lifecycle.act(
            tx, rollout, Action.PAUSE, f"Paused: {reason}" if reason else "Paused", actor, reason=reason
        )

    def resume(self, tx: Transaction, name: str, actor: str = "") -> Rollout:
        rollout = self._catalog.get(tx, name)
        rollout.refuse_if_rolled_back()
        if rollout.halted:
            raise Conflict(
                f"a gate halted {name}; to go on regardless, run `fleetward gates override {name} --reason …`"
            )
        return self._lifecycle.act(tx, rollout, Action.RESUME, "Resumed", actor, reason=None)

    def cancel(
        self, tx: Transaction, name: str, reason: str | None = None, force: bool = False, actor: str = ""
    ) -> Rollout:
        rollout = self._catalog.get(tx, name)
        if force and rollout.status == RolloutStatus.CANCELED and not rollout.forced:
            return self._lifecycle.act(
                tx, rollout, Action.FORCE, "Canceled what was in progress", actor, forced=True
            )
        return self._lifecycle.cancel(tx, rollout, reason, actor, forced=force)

    def delete(self, tx: Transaction, name: str, force: bool = False, actor: str = "") -> None:
        rollout = self._catalog.get(tx, name)
        if rollout.status in UNFINISHED and not force:
            raise Conflict(f"rollout {name} is {rollout.status}; cancel it first, or force the deletion")
        undoing = rollout.rolled_back_by and self._catalog.find(tx, rollout.rolled_back_by)
        if undoing and undoing.rolls_back == name:
            raise Conflict(f"{undoing.name} needs to know what devices had before {name}; delete that first")
        self._lifecycle.act(tx, rollout, Action.DELETE, "Deleted", actor, forced=True)

    def change(self, tx: Transaction, name: str, change: PlanChange, actor: str = "") -> Rollout:
        rollout = self._unfinished(tx, name)
        if change.version not in (None, rollout.version):
            raise VersionConflict(f"rollout {name} is at version {rollout.version}, not {change.version}")
        given = {field: getattr(change, field) for field in sorted(change.model_fields_set - {"version"})}
        rollout = self._catalog.revise(tx, rollout, plan=rollout.plan.model_copy(update=given))
        for field, value in change.model_dump(mode="json", include=set(given), exclude_unset=True).items():
            spelled = json.dumps(value, ensure_ascii=False)
            self._catalog.note(tx, rollout, f"Changed {field.replace('_', ' ')} to {spelled}", actor)
        self._lifecycle.settle(tx, self._lifecycle.follow_schedule(tx, rollout))
        tx.on_commit(self._lifecycle.wake)
        return self._catalog.get(tx, name)

    def label(self, tx: Transaction, name: str, **labels: object) -> Rollout:
        rollout = self._catalog.get(tx, name)
        return self._catalog.save(tx, rollout, labels=rollout.labels | labels)

    def extend(
        self,
        tx: Transaction,
        name: str,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        groups: Sequence[str] = (),
        actor: str = "",
    ) -> Rollout:
        """Adds to the selection. A snapshot takes in only devices that are registered now."""
        if (selection := self._unfinished(tx, name).selection) is None:
            raise Conflict(f"{name} is a roll-back; cancel the execution of a device that must not have it")
        selection = selection.model_copy(
            update={"groups": tuple(dict.fromkeys((*selection.groups, *groups)))}
        )
        selection = self._fleet.selections.extend(tx, owner(name), selection, include, exclude)
        rollout = self._catalog.revise(tx, self._catalog.get(tx, name), selection=selection)
        included, excluded = (
            BitMap(self._fleet.devices.find(tx, names).values()) for names in (include, exclude)
        )
        if not rollout.plan.continuous:
            if len(included) < len(set(include)):
                unknown = next(device for device in include if not self._fleet.names.id_of(device))
                raise Invalid(
                    f"{unknown!r} is not registered, and only a continuous rollout waits for a device"
                )
            CHOSEN.add(tx, rollout.id, included)
        for verb, added, noun in (
            ("Included", include, "name"),
            ("Excluded", exclude, "name"),
            ("Added", groups, "group"),
        ):
            if added:
                self._catalog.note(tx, rollout, f"{verb} {counted(len(added), noun)}", actor)
        self._membership.reconsider(tx, [rollout], included | excluded)
        return self._catalog.get(tx, name)

    def retry_slice(self, tx: Transaction, name: str, after: int, actor: str = "") -> int | None:
        """Retries a slice of the failed devices beyond `after`. Returns where to go on, if anywhere."""
        rollout = self._catalog.get(tx, name)
        rollout.refuse_if_rolled_back()
        if rollout.status not in (*UNFINISHED, RolloutStatus.COMPLETED) or rollout.plan.schedule.has_ended(
            tx.now
        ):
            raise Conflict(
                f"rollout {name} was canceled or is past its end; make a new one for the devices that failed"
            )
        failed = (ledger.having(tx, rollout=rollout.id, status=each.value, after=after) for each in FAILURES)
        rows = sorted(chain(*failed), key=lambda row: row.device_id)[: ledger.SLICE]
        latest = ledger.latest(tx, rollout.id, {row.device_id for row in rows})
        if due := [row for row in rows if latest[row.device_id] == row]:
            self._retry(tx, rollout, due, actor)
        return rows[-1].device_id if len(rows) == ledger.SLICE else None

    def cancel_execution(
        self,
        tx: Transaction,
        name: str,
        device: str,
        force: bool = False,
        expected_version: int | None = None,
        details: dict[str, str] | None = None,
    ) -> Execution:
        rollout, row = self._execution(tx, name, device)
        if expected_version not in (None, row.version):
            raise VersionConflict(f"the execution is at version {row.version}, not {expected_version}")
        event = Event.FORCE_CANCEL if force else Event.CANCEL
        [row] = self._executions.move(
            tx, rollout, [row.with_details(details)], event, "canceled for this device"
        )
        self._lifecycle.settle(tx, rollout)
        return row.execution(rollout)

    def delete_execution(
        self, tx: Transaction, name: str, device: str, number: int, force: bool = False
    ) -> None:
        """The device is not released again."""
        rollout, row = self._execution(tx, name, device, number)
        if row.status in PENDING and not force:
            raise Refused("the execution has not ended; force its deletion", row.execution(rollout))
        self._executions.erase(tx, row)
        self._lifecycle.settle(tx, rollout)

    def _retry(self, tx: Transaction, rollout: Rollout, rows: list[ledger.Row], actor: str) -> None:
        if rollout.status == RolloutStatus.COMPLETED:
            rollout = self._lifecycle.act(tx, rollout, Action.REOPEN, "Reopened", actor)
        if rollout.in_early_wave:
            # They keep their places: were they to wait, the wave would draw fresh devices instead.
            if cap := rollout.plan.max_in_progress:
                rows = rows[: max(0, cap - ledger.counts(tx, rollout).pending)]
            self._executions.requeue(tx, rollout, rows)
        else:
            self._executions.send_back(tx, rollout, rows)
            if not rollout.rationed:
                self._dispatcher.release(tx, rollout, [row.device_id for row in rows])
        self._dispatcher.refill(tx, rollout)
        self._catalog.note(tx, rollout, f"Retrying {counted(len(rows), 'device')}", actor)

    def _unfinished(self, tx: Transaction, name: str) -> Rollout:
        rollout = self._catalog.get(tx, name)
        if rollout.status not in UNFINISHED:
            raise Conflict(f"rollout {name} is {rollout.status}, and can no longer change")
        return rollout

    def _execution(
        self, tx: Transaction, name: str, device: str, number: int | None = None
    ) -> tuple[Rollout, ledger.Row]:
        rollout = self._catalog.get(tx, name)
        return rollout, ledger.attempt(tx, rollout, self._fleet.names.require(device), device, number)
