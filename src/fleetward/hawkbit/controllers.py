"""Turns the polls and feedback of hawkBit's devices, which it calls controllers, into moves of executions."""

import json
from dataclasses import dataclass
from typing import Any

from pyroaring import AbstractBitMap
from sqlalchemy import Text, bindparam, cast, delete, insert, select, update

from fleetward.errors import FleetwardError, NotFound
from fleetward.fleet import DeviceEdit, Fleet, Lookup
from fleetward.hawkbit.messages import ConfigData, State
from fleetward.hawkbit.tables import controllers
from fleetward.rollouts import PENDING, Execution, Report, Rollouts, Status
from fleetward.storage import Prepared, Transaction

_STANDING = Lookup(select(*controllers.c["working_on", "wants_attributes"]), controllers.c.device_id)
_ATTRIBUTES = Lookup(select(cast(controllers.c.attributes, Text)), controllers.c.device_id)
_FORGET = Lookup(delete(controllers), controllers.c.device_id)
_ADD = Prepared(insert(controllers))
_SET = {
    name: Lookup(update(controllers).values({name: bindparam(name)}), controllers.c.device_id)
    for name in ("working_on", "wants_attributes", "attributes")
}
_STOPPED = (Status.CANCELED, Status.TIMED_OUT)


class Gone(FleetwardError):
    code, status = "gone", 410


@dataclass(frozen=True)
class Poll:
    deploy: Execution | None
    cancel: Execution | None
    wants_attributes: bool


class Controllers:
    def __init__(self, fleet: Fleet, rollouts: Rollouts) -> None:
        self._fleet, self._rollouts = fleet, rollouts
        fleet.on_delete(_forget)

    def poll(self, tx: Transaction, device: str, may_register: bool) -> Poll:
        id = self._id(tx, device, may_register)
        working_on, wants_attributes = _standing(tx, id)
        pending = self._rollouts.pending(tx, device)
        if working_on and working_on not in [execution.id for execution in pending]:
            try:
                if (last := self._rollouts.fetch_by_id(tx, device, working_on)).status in _STOPPED:
                    return Poll(None, last, wants_attributes)
            except NotFound:
                pass  # its rollout has been deleted
            _note(tx, id, working_on=None)
        for execution in pending:
            if execution.artifact:
                return Poll(execution, None, wants_attributes)
            if self._rollouts.document(execution) == {"operation": "roll_back"}:
                reason = (
                    "the artifact that it had before is unknown, and hawkBit cannot ask it to undo an update"
                )
                self._report(tx, execution, Status.REJECTED, reason=reason)
        return Poll(None, None, wants_attributes)

    def deployment(self, tx: Transaction, device: str, action: int) -> Execution:
        execution = self._rollouts.fetch_by_id(tx, device, action)
        if not execution.artifact:
            raise NotFound(f"action {action} has no artifact")
        if execution.status not in PENDING:
            raise Gone(f"action {action} has ended: {execution.status}")
        return execution

    def download(self, tx: Transaction, execution: Execution) -> None:
        """Some clients report nothing until the end, so fetching the file is a start."""
        if execution.status == Status.QUEUED:
            self._report(tx, execution, Status.IN_PROGRESS, step="download")

    def feedback(self, tx: Transaction, device: str, action: int, state: State) -> None:
        execution = self.deployment(tx, device, action)
        if state.execution == "canceled":
            self._report(tx, execution, Status.REJECTED, reason=state.message or "canceled by the device")
        elif state.execution == "closed" and state.result.finished == "failure":
            self._report(tx, execution, Status.FAILED, reason=state.message)
        elif state.execution == "closed":
            # After a reboot SWUpdate reports success for whatever is on offer, even if it never fetched it.
            if execution.status == Status.IN_PROGRESS:
                self._report(tx, execution, Status.SUCCEEDED, message=state.message)
                _note(tx, execution.device_id, wants_attributes=True)
        elif state.execution != "rejected" or execution.status == Status.IN_PROGRESS:
            steps = state.result.progress
            progress = f"{steps.cnt} of {steps.of}"[:50] if steps and steps.of else ""
            self._report(
                tx,
                execution,
                Status.IN_PROGRESS,
                step=state.execution,
                message=state.message,
                progress=progress,
            )

    def cancellation(self, tx: Transaction, device: str, action: int) -> Execution:
        execution = self._rollouts.fetch_by_id(tx, device, action)
        if execution.status not in _STOPPED:
            raise NotFound(f"action {action} has not been canceled")
        return execution

    def cancel_feedback(self, tx: Transaction, device: str, action: int, state: State) -> None:
        """The execution has ended whatever the device says. Its answer only stops the asking."""
        id = self.cancellation(tx, device, action).device_id
        if state.execution in ("closed", "canceled", "rejected") and _standing(tx, id)[0] == action:
            _note(tx, id, working_on=None)

    def configure(self, tx: Transaction, device: str, config: ConfigData, may_register: bool) -> None:
        id = self._id(tx, device, may_register)
        _note(tx, id, wants_attributes=False)
        [(stored,)] = _ATTRIBUTES.one(tx, id)
        own = set(json.loads(stored))
        given = {} if config.mode == "remove" else config.data
        removed = (
            own & config.data.keys()
            if config.mode == "remove"
            else own
            if config.mode == "replace"
            else set()
        )
        self._fleet.devices.update(
            tx, device, DeviceEdit(attributes=dict.fromkeys(removed) | given, merge=True)
        )
        _note(tx, id, attributes=json.dumps(sorted(own - removed | given.keys())))

    def _id(self, tx: Transaction, device: str, may_register: bool) -> int:
        if may_register and not self._fleet.names.id_of(device):
            return self._fleet.devices.ensure(tx, [device])[0]
        return self._fleet.names.require(device)

    def _report(self, tx: Transaction, execution: Execution, status: Status, **details: str) -> None:
        report = Report(
            status=status, number=execution.number, details={k: v for k, v in details.items() if v}
        )
        self._rollouts.report(tx, execution.device, execution.rollout, report)
        _note(tx, execution.device_id, working_on=execution.id if status == Status.IN_PROGRESS else None)


def _standing(tx: Transaction, id: int) -> tuple[int | None, bool]:
    [(working_on, wants_attributes)] = _STANDING.one(tx, id) or [(None, True)]
    return working_on, bool(wants_attributes)


def _note(tx: Transaction, id: int, **values: Any) -> None:
    for name, value in values.items():
        if not _SET[name].run(tx, [id], **{name: value}):
            first = {"device_id": id, "working_on": None, "wants_attributes": True, "attributes": "[]"}
            tx.execute(_ADD, first | {name: value})


def _forget(tx: Transaction, ids: AbstractBitMap, _names: list[str]) -> None:
    _FORGET.run(tx, ids)
