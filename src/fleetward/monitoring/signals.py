"""Inputs that are not readings: alarms, commands, shadows and attributes.

Each change is recorded in the transaction that makes it, so that a model gets it once across a restart.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from pyroaring import AbstractBitMap
from sqlalchemy import bindparam, delete, select

from fleetward import alarms as alarm
from fleetward.commands import Commands, CommandStatus, Delivery
from fleetward.fleet import (
    Change,
    DevicesImported,
    DevicesUpdated,
    Fleet,
    ShadowDeleted,
    ShadowUpdated,
    slices,
)
from fleetward.models import Model, Runner, Signal
from fleetward.models.paths import lookup
from fleetward.monitoring.lineup import Lineup
from fleetward.monitoring.tables import signals
from fleetward.storage import PARTITIONS, Prepared, Reader, Storage, Transaction

SIGNALS_IN_A_READ = 5_000
_DEVICES_IN_A_READ = 5_000

_decode = msgspec.json.Decoder(Signal).decode
_AFTER = Prepared(
    select(signals.c.id, signals.c.time, signals.c.content)
    .where(signals.c.partition == bindparam("partition"), signals.c.id > bindparam("after"))
    .order_by(signals.c.id)
    .limit(SIGNALS_IN_A_READ)
)


class Recorded(NamedTuple):
    id: int
    arrival: int
    signal: Signal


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
        #: Whether a partition may have signals that it has not read.
        self.unread = [True] * PARTITIONS
        fleet.on_change(self._fleet_changed)
        alarms.on_change(self._alarms_changed)
        commands.on_change(self._commands_changed)

    def read(self, partition: int, after: int, anyway: bool = False) -> list[Recorded]:
        if not (self.unread[partition] or anyway):
            return []
        self.unread[partition] = False
        with self._state.read() as db:
            rows = db.execute(_AFTER, {"partition": partition, "after": after}).fetchall()
        return [Recorded(number, time, _decode(content)) for number, time, content in rows]

    @staticmethod
    def trim(tx: Transaction, partition: int, through: int) -> None:
        tx.execute(delete(signals).where(signals.c.partition == partition, signals.c.id <= through))

    def _wanted(self, kind: str, name: str = "") -> bool:
        signalled = self._lineup().signalled
        return (kind, name) in signalled or (kind, "") in signalled

    def _fleet_changed(self, tx: Transaction, change: Change) -> None:
        if isinstance(change, ShadowUpdated | ShadowDeleted):
            kinds = [] if change.name else ["shadow"]
        elif isinstance(change, DevicesUpdated):
            kinds = ["attribute", "shadow"] if isinstance(change, DevicesImported) else ["attribute"]
        else:
            return
        self._record(tx, list(documents(self._fleet, filter(self._wanted, kinds), change.devices, tx)))

    def _alarms_changed(self, tx: Transaction, changes: Sequence[alarm.Change]) -> None:
        wanted = (change for change in changes if self._wanted("alarm", change.alarm.name))
        self._record(
            tx, [alarm_signal(each.alarm, each.step, derived=each.request.by is None) for each in wanted]
        )

    def _commands_changed(self, tx: Transaction, deliveries: list[Delivery]) -> None:
        found = []
        for each in deliveries:
            if self._wanted("command", each.name):
                payload = each.model_dump(
                    mode="json", include={"name", "status", "parameters", "result", "message"}
                )
                payload["new"] = each.status == CommandStatus.PENDING
                found.append(Signal("command", each.device_id, payload, each.name))
        self._record(tx, found)

    def _record(self, tx: Transaction, found: list[Signal]) -> None:
        if not found:
            return
        named = set(self._fleet.names.ids_of(list(self._lineup().named_devices)))
        rows = [
            (partition, number, tx.now, msgspec.json.encode(signal).decode())
            for number, signal in enumerate(found, tx.next_id("model_signals", len(found)))
            for partition in (range(PARTITIONS) if signal.device in named else [signal.device % PARTITIONS])
        ]
        tx.insert_rows(signals, rows)

        def announce() -> None:
            for partition, *_ in rows:
                self.unread[partition] = True

        tx.on_commit(announce)
