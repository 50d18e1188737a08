"""Carries out what live models decide, once each.

An action commits together with its block's high-water time for its device. When the log is replayed after a
kill, the actions up to that time are passed over.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import msgspec
from pydantic import ValidationError
from pyroaring import BitMap
from sqlalchemy import bindparam, select

from fleetward import models, times
from fleetward.alarms import ALARM_TEXT, Alarms, Clear, Raise, Request, Severity
from fleetward.commands import Commands, NewCommand
from fleetward.errors import FleetwardError, Invalid
from fleetward.fleet import DeviceEdit, Fleet, Lookup
from fleetward.limits import Limit
from fleetward.models import Action
from fleetward.monitoring.lineup import Lineup
from fleetward.monitoring.tables import marks
from fleetward.storage import Transaction

#: An output older than this is no longer news: an alarm is marked as delayed, and a write is dropped.
FRESH_FOR = 5 * times.MINUTE
ACTIONS_IN_A_COMMIT = 1_000
WRITES = Limit(
    "model_writes", 600, "commands, shadow or attribute writes a minute from one block to one device"
)
# A loop takes at most about a second for each round, so this breaks it.
LOOPING_WRITES = Limit("model_looping_writes", 20, "such writes a minute if they can come back to the model")

_OF_BLOCK = marks.c.run == bindparam("run"), marks.c.block == bindparam("block")
_MARKS = Lookup(select(marks.c.device, marks.c.evaluated).where(*_OF_BLOCK), marks.c.device)

Dropped = list[tuple[Action, str]]


def alarm_request(action: models.RaiseAlarm | models.ClearAlarm, delayed: bool) -> Raise | Clear:
    if isinstance(action, models.ClearAlarm):
        return Clear(action.device, action.name, action.time)
    return Raise(
        action.device,
        action.name,
        action.time,
        Severity(action.severity),
        _storable(action.message),
        action.model,
        msgspec.json.encode(action.properties).decode(),
        delayed,
        action.always_activate,
    )


class Actions:
    """Used on the writer's thread alone."""

    def __init__(self, fleet: Fleet, alarms: Alarms, commands: Commands) -> None:
        self._fleet = fleet
        self._alarms = alarms
        self._commands = commands
        self._minute = 0
        self._writes: dict[tuple[str, str, int], int] = {}

    def apply(self, tx: Transaction, lineup: Lineup, actions: Sequence[Action]) -> Dropped:
        requests: list[Request] = []
        dropped: Dropped = []
        for action in _unmarked(tx, lineup.runs, actions):
            old = action.time < tx.now - FRESH_FOR
            if isinstance(action, models.RaiseAlarm | models.ClearAlarm):
                requests.append(alarm_request(action, old))
                continue
            try:
                self._carry_out(tx, lineup, action, old)
            except FleetwardError as error:
                dropped.append((action, error.message))
            except ValidationError as error:
                dropped.append((action, error.errors()[0]["msg"]))
        if requests:
            self._alarms.apply(tx, requests)
        return dropped

    def _carry_out(self, tx: Transaction, lineup: Lineup, action: Action, old: bool) -> None:
        if isinstance(action, models.Notify):
            self._alarms.notify(
                tx,
                _storable(action.subject) + (" (delayed)" if old else ""),
                _storable(action.text),
                Severity(action.severity),
                device=action.device,
                route=action.route,
                time=action.time,
            )
            return
        if old:
            raise Invalid(
                f"it was {times.format_duration((tx.now - action.time) // times.SECOND * times.SECOND)} old"
            )
        self._count_write(tx.now, action, LOOPING_WRITES if action.model in lineup.looping else WRITES)
        device = self._name(action)
        match action:
            case models.SendCommand():
                new = NewCommand(
                    name=action.name, parameters=action.parameters, description=action.description
                )
                self._commands.send(tx, new, [action.device], sender=f"model {action.model}")
            case models.WriteShadow():
                self._fleet.shadows.update(tx, device, {action.section: action.patch})
            case models.WriteAttributes():
                self._fleet.devices.update(tx, device, DeviceEdit(attributes=action.patch))

    def _name(self, action: Action) -> str:
        if (name := self._fleet.names.name_of(action.device)) is None:
            raise Invalid("the device has been deleted")
        return name

    def _count_write(self, now: int, action: Action, limit: Limit) -> None:
        if now // times.MINUTE != self._minute:
            self._minute, self._writes = now // times.MINUTE, {}
        key = action.model, action.block, action.device
        self._writes[key] = self._writes.get(key, 0) + 1
        limit.check(self._writes[key])


def _unmarked(tx: Transaction, runs: Mapping[str, int], actions: Sequence[Action]) -> list[Action]:
    """Those that have not been carried out before. Their marks are moved on."""
    triggers: dict[tuple[str, str], BitMap] = defaultdict(BitMap)
    for action in actions:
        triggers[action.model, action.block].add(action.trigger)
    known = {
        (model, block): dict(_MARKS(tx, devices, run=runs[model], block=block))
        for (model, block), devices in triggers.items()
    }
    fresh, moved = [], {}
    for action in actions:
        own, device = known[action.model, action.block], action.trigger
        if device not in own or action.evaluated > own[device]:
            own[device] = moved[runs[action.model], action.block, device] = action.evaluated
            fresh.append(action)
    tx.upsert(
        marks,
        [
            {"run": run, "block": block, "device": device, "evaluated": time, "written_at": tx.now}
            for (run, block, device), time in moved.items()
        ],
    )
    return fresh


def _storable(text: str) -> str:
    return text[: ALARM_TEXT.value].replace("\x00", "\ufffd")
