"""Stores commands and follows each device's answer. Adapters carry them to the devices.

    pending -> sent -> in_progress -> succeeded, failed or rejected

A device may skip steps. A command that is pending or sent when its time runs out is expired and is given
to nobody, but a late answer is still recorded, since the device did act.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from pyroaring import AbstractBitMap

from fleetward.commands import queries
from fleetward.commands.tables import commands, deliveries
from fleetward.commands.values import Answer, Command, CommandStatus, Delivery, NewCommand
from fleetward.errors import Conflict, Invalid, NotFound
from fleetward.fleet import (
    DEVICES_IN_A_COMMIT,
    Fleet,
    Selection,
    encode_document,
    id_set,
    load,
    reading,
    slices,
)
from fleetward.limits import Limit
from fleetward.storage import Reader, Service, Storage, Transaction
from fleetward.times import DAY, SECOND

COMMAND_SIZE = Limit("command_size", 65_536, "characters of JSON in a command's parameters or result")

#: A command is deleted this long after it expires.
KEPT_FOR = 30 * DAY

_FINAL = (CommandStatus.SUCCEEDED, CommandStatus.FAILED, CommandStatus.REJECTED)
_NEWEST = 2**63 - 1

Hook = Callable[[Transaction, list[Delivery]], None]


class Commands(Service):
    def __init__(self, storage: Storage, fleet: Fleet) -> None:
        self._storage = storage
        self._fleet = fleet
        self._listeners: list[Callable[[AbstractBitMap], None]] = []
        self._addressed = storage.channel("commands", self._tell_listeners)
        self._hooks: list[tuple[Hook, Callable[[str], object]]] = []
        fleet.on_delete(_forget_devices)

    def start(self) -> None:
        self._storage.worker("old-commands", self.delete_old, 600)

    def on_pending(self, listener: Callable[[AbstractBitMap], None]) -> None:
        """Hears, on every node and after the commit, which devices have a new command."""
        self._listeners.append(listener)

    def on_change(self, hook: Hook, wanted: Callable[[str], object] = bool) -> None:
        """Hears of new deliveries and of answers inside their transaction, if it wants their name."""
        self._hooks.append((hook, wanted))

    def send(self, tx: Transaction, new: NewCommand, ids: Iterable[int], sender: str = "") -> Command:
        devices = id_set(ids)
        row = {
            "id": tx.next_id("commands"),
            "name": new.name,
            "parameters": encode_document(new.parameters, COMMAND_SIZE),
            "description": new.description,
            "sender": sender,
            "created_at": tx.now,
            "expires_at": tx.now + round(new.expires_in * SECOND),
        }
        tx.execute(queries.ADD, row)
        command = _command(tuple(row.values()), {CommandStatus.PENDING: len(devices)})
        self._address(command, devices, tx)
        return command

    def send_to(
        self, selection: Selection, new: NewCommand, sender: str = "", expected: int | None = None
    ) -> Command:
        """Goes to the devices that are selected now. `expected` is the count that the user agreed to."""
        devices = self._fleet.selections.resolve_safely(selection, expected)
        if not devices:
            raise Invalid("the selection holds no registered device, so nothing was sent")
        parts = slices(devices, DEVICES_IN_A_COMMIT)
        first = next(parts)
        command = self._storage.state.run(lambda tx: self.send(tx, new, first, sender))
        for part in parts:
            self._storage.state.run(partial(self._address, command, part))
        return command.model_copy(update={"counts": {CommandStatus.PENDING: len(devices)}})

    def claim(self, tx: Transaction, ids: Iterable[int]) -> list[Delivery]:
        """Marks what is pending for these devices as sent, and returns it, oldest first."""
        devices = id_set(ids)
        found = self._deliveries(queries.PENDING(tx, devices, now=tx.now))
        if found:
            queries.CLAIM.run(tx, devices, now=tx.now)
        return sorted(found, key=lambda delivery: delivery.command)

    def collect(self, tx: Transaction, device: str) -> list[Delivery]:
        """For a device that polls: what it has not answered and may still act on, oldest first."""
        device_id = self._fleet.names.require(device)
        queries.CLAIM.run(tx, [device_id], now=tx.now)
        return self._deliveries(queries.SENT.one(tx, device_id, now=tx.now))

    def answer(self, tx: Transaction, device: str, command: int, answer: Answer) -> Delivery:
        key = {"id": command, "device_id": self._fleet.names.require(device), "now": tx.now}
        found = self._deliveries(tx.execute(queries.DELIVERY, key))
        if not found:
            raise NotFound(f"{device!r} has no command {command}")
        if found[0].status == answer.status and answer.status in _FINAL:
            return found[0]
        if found[0].status in (*_FINAL, CommandStatus.CANCELED):
            raise Conflict(f"command {command} has ended as {found[0].status} on {device!r}")
        said = {"status": CommandStatus(answer.status), "message": answer.message, "result": answer.result}
        stored = {"status": answer.status, "result": encode_document(answer.result, COMMAND_SIZE)}
        tx.execute(queries.ANSWER, key | said | stored)
        answered = found[0].model_copy(update=said | {"updated_at": tx.now})
        for hook in self._hooks_for(answered.name):
            hook(tx, [answered])
        return answered

    def cancel(self, tx: Transaction, command: int) -> Command:
        """Withdraws it from the devices to which it has not been sent yet."""
        tx.execute(queries.CANCEL, {"id": command, "now": tx.now})
        return self.get(command, tx)

    def get(self, command: int, tx: Reader | None = None) -> Command:
        with reading(self._storage, tx) as db:
            for row in queries.COMMAND.one(db, command):
                return self._counted(db, [row])[0]
        raise NotFound(f"there is no command {command}")

    def recent(self, limit: int, before: int | None = None) -> list[Command]:
        """The newest first."""
        with self._storage.state.read() as db:
            rows = db.execute(queries.RECENT, {"before": before or _NEWEST, "limit": limit}).fetchall()
            return self._counted(db, rows)

    def deliveries(
        self, command: int, status: CommandStatus | None, limit: int, after: int = 0
    ) -> list[Delivery]:
        """In the order of device ids."""
        page = {"id": command, "after": after, "limit": limit, "now": self._storage.clock()}
        with self._storage.state.read() as db:
            return self._deliveries(
                db.execute(queries.OF_COMMAND, page | {"wanted": status and status.value})
            )

    def of_device(self, device: str, limit: int, before: int | None = None) -> list[Delivery]:
        """The newest first."""
        page = {"before": before or _NEWEST, "limit": limit, "now": self._storage.clock()}
        with self._storage.state.read() as db:
            return self._deliveries(queries.OF_DEVICE.one(db, self._fleet.names.require(device), **page))

    def delete_old(self) -> bool:
        """Returns whether there may be more."""
        with self._storage.state.read() as db:
            ids = [id for (id,) in db.execute(queries.OLD, {"before": self._storage.clock() - KEPT_FOR})]
        if ids:
            self._storage.state.run(lambda tx: [statement.run(tx, ids) for statement in queries.DELETE])
        return bool(ids)

    def _address(self, command: Command, devices: AbstractBitMap, tx: Transaction) -> None:
        unsent = (CommandStatus.PENDING.value, "null", "", tx.now)
        tx.insert_rows(deliveries, [(command.id, device, *unsent) for device in devices])
        self._addressed.announce(tx, devices)
        for hook in self._hooks_for(command.name):
            hook(tx, self._deliveries(queries.ADDRESSED(tx, devices, id=command.id, now=tx.now)))

    def _tell_listeners(self, devices: AbstractBitMap) -> None:
        for listener in self._listeners:
            listener(devices)

    def _hooks_for(self, name: str) -> list[Hook]:
        return [hook for hook, wanted in self._hooks if wanted(name)]

    def _counted(self, db: Reader, rows: list[Any]) -> list[Command]:
        counts: dict[int, Counter[CommandStatus]] = {row[0]: Counter() for row in rows}
        expired = {row[0] for row in rows if row[-1] <= self._storage.clock()}
        for command, stored, count in queries.COUNTS(db, counts):
            too_late = command in expired and stored in queries.UNANSWERED
            counts[command][CommandStatus("expired" if too_late else stored)] += count
        return [_command(row, counts[row[0]]) for row in rows]

    def _deliveries(self, rows: Iterable[Any]) -> list[Delivery]:
        found = []
        for row in rows:
            fields = dict(zip(queries.DELIVERY_FIELDS, row, strict=True))
            fields |= {"parameters": load(fields["parameters"]), "result": load(fields["result"])}
            if name := self._fleet.names.name_of(fields["device_id"]):
                found.append(Delivery(**fields, device=name))
        return found


def _forget_devices(tx: Transaction, ids: AbstractBitMap, _names: list[str]) -> None:
    queries.FORGET_DEVICES.run(tx, ids)


def _command(row: Any, counts: dict[CommandStatus, int]) -> Command:
    fields = dict(zip(commands.c.keys(), row, strict=True))
    return Command.model_validate(fields | {"parameters": load(fields["parameters"]), "counts": counts})
