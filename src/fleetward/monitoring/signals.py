"""Inputs that are not readings: alarms, commands, shadows, attributes, membership, and edits of models.

Each change is recorded in the transaction that makes it, so that models get it once, and at the same place
among the readings, when they lag or replay the log.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import msgspec
from pyroaring import AbstractBitMap, BitMap
from sqlalchemy import bindparam, select

from fleetward import alarms as alarm
from fleetward.commands import Commands, CommandStatus, Delivery
from fleetward.fleet import (
    Change,
    DevicesCreated,
    DevicesImported,
    DevicesUpdated,
    Fleet,
    GroupChanged,
    ListChanged,
    ShadowDeleted,
    ShadowUpdated,
    slices,
)
from fleetward.models import Model, Runner, Signal
from fleetward.models.paths import lookup
from fleetward.monitoring.lineup import Lineup
from fleetward.monitoring.tables import SIGNALS, count_of, signals
from fleetward.storage import Prepared, Reader, Storage, Transaction

SIGNALS_IN_A_READ = 5_000
_DEVICES_IN_A_READ = 5_000

_encode = msgspec.json.encode
_signal = msgspec.json.Decoder(Signal).decode
_names = msgspec.json.Decoder(set[str]).decode
_AFTER = Prepared(
    select(signals)
    .where(signals.c.id > bindparam("after"), signals.c.id <= bindparam("last"))
    .order_by(signals.c.id)
    .limit(SIGNALS_IN_A_READ)
)


class Regrouped(NamedTuple):
    """These devices may have entered or left the selections of these models."""

    models: set[str]
    devices: BitMap


class Edited:
    """The lineup has changed."""


class Recorded(NamedTuple):
    id: int
    arrival: int
    content: Signal | Regrouped | Edited


def _content(text: str, devices: bytes | None) -> Signal | Regrouped | Edited:
    if devices:
        return Regrouped(_names(text), BitMap.deserialize(devices))
    return _signal(text) if text else Edited()


def alarm_signal(record: alarm.Record, step: alarm.Step, derived: bool, time: int | None = None) -> Signal:
    statuses = {alarm.Step.ACKNOWLEDGED: "acknowledged", alarm.Step.CLEARED: "cleared"}
    payload = {
        "name": record.name,
        "status": statuses.get(step, "active"),
        "severity": record.severity.value,
        "message": record.message,
        "properties": msgspec.json.decode(record.properties),
        "new": step == alarm.Step.RAISED,
    }
    return Signal("alarm", record.device, payload, record.name, time, derived)


def documents(
    fleet: Fleet, kinds: Iterable[str], devices: AbstractBitMap, db: Reader | None = None
) -> Iterator[Signal]:
    """The shadows or attributes that the devices have now."""
    for kind in sorted(kinds):
        for part in slices(devices, _DEVICES_IN_A_READ):
            found = (
                fleet.shadows.read(part, tx=db) if kind == "shadow" else fleet.devices.attributes_of(part, db)
            )
            yield from (Signal(kind, device, found.get(device, {})) for device in part)


def deliver(runner: Runner, models: Iterable[Model], signal: Signal) -> None:
    """Hands a signal to the inputs that read it, and to the parameters that come from it."""
    for model in models:
        values: dict[str, Any] = {}
        for name, parameter in model.device_parameters.items():
            if signal.kind == "attribute" and parameter.attribute is not None:
                values[name] = signal.payload.get(parameter.attribute)
            elif signal.kind == "shadow" and parameter.shadow is not None:
                values[name] = lookup(signal.payload, parameter.shadow)
        if values:
            runner.set_parameters(model.name, signal.device, values)
    runner.signal(signal)


class Signals:
    def __init__(
        self,
        storage: Storage,
        fleet: Fleet,
        alarms: alarm.Alarms,
        commands: Commands,
        lineup: Callable[[], Lineup],
    ) -> None:
        self._state = storage.state
        self._fleet = fleet
        self._lineup = lineup
        self._concerned: tuple[Lineup, dict[Hashable, list[str]]] = Lineup(), {}
        self._recorded = storage.channel("model signals", self._heard)
        self._regrouped = storage.channel("model groups", self._forget_concerned)
        # The pipelines of one node mostly ask for the same.
        self._rows = lru_cache(1)(self._fetch)
        with storage.state.read() as db:
            self.last = count_of(db, SIGNALS)
        fleet.on_change(self._fleet_changed)
        alarms.on_change(self._alarms_changed)
        commands.on_change(self._commands_changed, partial(self._wanted, "command"))

    def read(self, after: int, last: int) -> list[Recorded]:
        return [Recorded(number, time, _content(*rest)) for number, time, *rest in self._rows(after, last)]

    def record_edit(self, tx: Transaction) -> None:
        self._insert(tx, [("", None)])

    def _fetch(self, after: int, last: int) -> list[Any]:
        with self._state.read() as db:
            return list(db.execute(_AFTER, {"after": after, "last": last}))

    def _heard(self, last: int) -> None:
        self.last = max(self.last, last)

    def _forget_concerned(self, _: None) -> None:
        self._concerned[1].clear()

    def _wanted(self, kind: str, name: str = "") -> bool:
        signalled = self._lineup().signalled
        return (kind, name) in signalled or (kind, "") in signalled

    def _fleet_changed(self, tx: Transaction, change: Change) -> None:
        if not self._lineup().running:
            return
        if concerned := self._models_concerned(tx, change):
            self._insert(tx, [(_encode(concerned).decode(), change.devices.serialize())])
        devices, kinds = change.devices, ["attribute", "shadow"]
        if isinstance(change, ShadowUpdated | ShadowDeleted):
            kinds = [] if change.name else ["shadow"]
        elif isinstance(change, DevicesCreated):
            # The others are looked at when they join.
            named = self._lineup().named_devices
            devices = BitMap(
                device for device, name in zip(devices, change.names, strict=True) if name in named
            )
        elif not isinstance(change, DevicesUpdated):
            return
        elif not isinstance(change, DevicesImported):
            kinds = ["attribute"]
        self._record(tx, list(documents(self._fleet, filter(self._wanted, kinds), devices, tx)))

    def _models_concerned(self, tx: Transaction, change: Change) -> list[str]:
        """The answer is the same for all changes of one sort, until a model or a group is edited."""
        lineup = self._lineup()
        if isinstance(change, GroupChanged):
            self._regrouped.announce(tx, None)
        if self._concerned[0] is not lineup or isinstance(change, GroupChanged):
            self._concerned = lineup, {}
            tx.on_rollback(self._concerned[1].clear)
        if not change.devices:
            return []
        answers, affects = self._concerned[1], self._fleet.selections.affects
        sort = (
            change.parts,
            getattr(change, "affected", None),
            isinstance(change, ListChanged) and change.name,
        )
        if sort not in answers:
            answers[sort] = [
                name
                for name, running in lineup.running.items()
                if any(affects(tx, selection, change) for selection in running.selections.values())
            ]
        return answers[sort]

    def _alarms_changed(self, tx: Transaction, changes: Iterable[alarm.Change]) -> None:
        if names := {name for kind, name in self._lineup().signalled if kind == "alarm"}:
            wanted = (change for change in changes if change.alarm.name in names)
            self._record(tx, [alarm_signal(each.alarm, each.step, each.by is None) for each in wanted])

    def _commands_changed(self, tx: Transaction, deliveries: list[Delivery]) -> None:
        found = []
        for each in deliveries:
            payload = each.model_dump(
                mode="json", include={"name", "status", "parameters", "result", "message"}
            )
            payload["new"] = each.status == CommandStatus.PENDING
            found.append(Signal("command", each.device_id, payload, each.name))
        self._record(tx, found)

    def _record(self, tx: Transaction, found: list[Signal]) -> None:
        if found:
            self._insert(tx, [(_encode(signal).decode(), None) for signal in found])

    def _insert(self, tx: Transaction, rows: Sequence[tuple[str, bytes | None]]) -> None:
        first = tx.next_id(SIGNALS, len(rows))
        tx.insert_rows(signals, [(number, tx.now, *row) for number, row in enumerate(rows, first)])
        self._recorded.announce(tx, first + len(rows) - 1)
