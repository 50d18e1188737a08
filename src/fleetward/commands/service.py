"""Stores commands and follows each device's answer. Adapters carry them to the devices.

    pending -> sent -> in_progress -> succeeded, failed or rejected

A device may skip steps. A command that is pending or sent when its time runs out is expired and is given
to nobody, but a late answer is still recorded, since the device did act.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from pyroaring import AbstractBitMap
from sqlalchemy import ColumnElement, Select, case, delete, func, insert, select, update

from fleetward.commands.tables import commands, deliveries
from fleetward.commands.values import Answer, Command, CommandStatus, Delivery, NewCommand
from fleetward.errors import Conflict, Invalid, NotFound
from fleetward.fleet import (
    DEVICES_IN_A_COMMIT,
    Fleet,
    Selection,
    among,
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

_UNANSWERED = (CommandStatus.PENDING.value, CommandStatus.SENT.value)
_FINAL = (CommandStatus.SUCCEEDED, CommandStatus.FAILED, CommandStatus.REJECTED)
_JOINED = deliveries.join(commands, commands.c.id == deliveries.c.command)


class Commands(Service):
    def __init__(self, storage: Storage, fleet: Fleet) -> None:
        self._storage = storage
        self._fleet = fleet
        self._listeners: list[Callable[[AbstractBitMap], None]] = []
        self._addressed = storage.channel("commands", self._tell_listeners)
        self._hooks: list[Callable[[Transaction, list[Delivery]], None]] = []
        fleet.on_delete(self._forget_devices)

    def start(self) -> None:
        self._storage.worker("old-commands", self.delete_old, 600)

    def on_pending(self, listener: Callable[[AbstractBitMap], None]) -> None:
        """Hears, on every node and after the commit, which devices have a new command."""
        self._listeners.append(listener)

    def on_change(self, hook: Callable[[Transaction, list[Delivery]], None]) -> None:
        """Hears of new deliveries, which are pending, and of answers, inside their transaction."""
        self._hooks.append(hook)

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
        tx.execute(insert(commands), row)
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
        return self.get(command.id)

    def claim(self, tx: Transaction, ids: Iterable[int]) -> list[Delivery]:
        """Marks what is pending for these devices as sent, and returns it, oldest first."""
        wanted = [deliveries.c.device.in_(list(ids)), deliveries.c.status == CommandStatus.PENDING.value]
        found = self._deliveries(tx, _select(tx.now).where(*wanted, commands.c.expires_at > tx.now))
        if found:
            claimed = deliveries.c.command.in_({delivery.command for delivery in found})
            sent = {"status": CommandStatus.SENT.value, "updated_at": tx.now}
            tx.execute(update(deliveries).where(*wanted, claimed).values(sent))
        return sorted(found, key=lambda delivery: delivery.command)

    def collect(self, tx: Transaction, device: str) -> list[Delivery]:
        """For a device that polls: what it has not answered and may still act on, oldest first."""
        device_id = self._fleet.names.require(device)
        self.claim(tx, [device_id])
        waiting = deliveries.c.device == device_id, _status(tx.now) == CommandStatus.SENT.value
        return self._deliveries(tx, _select(tx.now).where(*waiting).order_by(deliveries.c.command))

    def answer(self, tx: Transaction, device: str, command: int, answer: Answer) -> Delivery:
        key = deliveries.c.command == command, deliveries.c.device == self._fleet.names.require(device)
        found = self._deliveries(tx, _select(tx.now).where(*key))
        if not found:
            raise NotFound(f"{device!r} has no command {command}")
        if found[0].status == answer.status and answer.status in _FINAL:
            return found[0]
        if found[0].status in (*_FINAL, CommandStatus.CANCELED):
            raise Conflict(f"command {command} has ended as {found[0].status} on {device!r}")
        values = {"status": answer.status, "message": answer.message, "updated_at": tx.now}
        result = encode_document(answer.result, COMMAND_SIZE)
        tx.execute(update(deliveries).where(*key).values(values | {"result": result}))
        answered = found[0].model_copy(
            update=values | {"status": CommandStatus(answer.status), "result": answer.result}
        )
        self._run_hooks(tx, [answered])
        return answered

    def cancel(self, tx: Transaction, command: int) -> Command:
        """Withdraws it from the devices to which it has not been sent yet."""
        if self.get(command, tx).expires_at > tx.now:
            pending = deliveries.c.command == command, deliveries.c.status == CommandStatus.PENDING.value
            canceled = {"status": CommandStatus.CANCELED.value, "updated_at": tx.now}
            tx.execute(update(deliveries).where(*pending).values(canceled))
        return self.get(command, tx)

    def get(self, command: int, tx: Reader | None = None) -> Command:
        for found in self._commands(select(commands).where(commands.c.id == command), tx):
            return found
        raise NotFound(f"there is no command {command}")

    def recent(self, limit: int, before: int | None = None) -> list[Command]:
        """The newest first."""
        statement = select(commands).order_by(commands.c.id.desc()).limit(limit)
        return self._commands(statement if before is None else statement.where(commands.c.id < before))

    def deliveries(
        self, command: int, status: CommandStatus | None, limit: int, after: int = 0
    ) -> list[Delivery]:
        """In the order of device ids."""
        now = self._storage.clock()
        statement = _select(now).where(deliveries.c.command == command, deliveries.c.device > after)
        if status is not None:
            statement = statement.where(_status(now) == status.value)
        with self._storage.state.read() as db:
            return self._deliveries(db, statement.order_by(deliveries.c.device).limit(limit))

    def of_device(self, device: str, limit: int, before: int | None = None) -> list[Delivery]:
        """The newest first."""
        statement = _select(self._storage.clock()).where(
            deliveries.c.device == self._fleet.names.require(device)
        )
        if before is not None:
            statement = statement.where(deliveries.c.command < before)
        with self._storage.state.read() as db:
            return self._deliveries(db, statement.order_by(deliveries.c.command.desc()).limit(limit))

    def delete_old(self) -> bool:
        """Returns whether there may be more."""
        old = select(commands.c.id).where(commands.c.expires_at < self._storage.clock() - KEPT_FOR).limit(100)
        with self._storage.state.read() as db:
            ids = db.execute(old).scalars().all()

        def delete_them(tx: Transaction) -> None:
            tx.execute(delete(deliveries).where(deliveries.c.command.in_(ids)))
            tx.execute(delete(commands).where(commands.c.id.in_(ids)))

        if ids:
            self._storage.state.run(delete_them)
        return bool(ids)

    def _address(self, command: Command, devices: AbstractBitMap, tx: Transaction) -> None:
        pending = CommandStatus.PENDING
        tx.insert_rows(
            deliveries, [(command.id, device, pending.value, "null", "", tx.now) for device in devices]
        )
        shared = command.model_dump(include={"name", "parameters", "description", "expires_at"})
        shared |= {
            "command": command.id,
            "status": pending,
            "result": None,
            "message": "",
            "updated_at": tx.now,
        }
        named = zip(devices, self._fleet.names.names_of(devices), strict=True)
        self._addressed.announce(tx, devices)
        self._run_hooks(
            tx, [Delivery(**shared, device=name, device_id=device) for device, name in named if name]
        )

    def _tell_listeners(self, devices: AbstractBitMap) -> None:
        for listener in self._listeners:
            listener(devices)

    def _run_hooks(self, tx: Transaction, changed: list[Delivery]) -> None:
        for hook in self._hooks:
            hook(tx, changed)

    def _commands(self, statement: Select[Any], tx: Reader | None = None) -> list[Command]:
        now = self._storage.clock()
        with reading(self._storage, tx) as db:
            rows = list(db.execute(statement))
            counts: dict[int, dict[CommandStatus, int]] = {row[0]: {} for row in rows}
            expired = {row[0] for row in rows if row[-1] <= now}
            keys = deliveries.c.command, deliveries.c.status
            tally = (
                select(keys[0], keys[1], func.count())
                .where(deliveries.c.command.in_(list(counts)))
                .group_by(*keys)
            )
            tallied: Iterable[Any] = db.execute(tally)
            for command, stored, count in tallied:
                status = CommandStatus("expired" if command in expired and stored in _UNANSWERED else stored)
                counts[command][status] = counts[command].get(status, 0) + count
        return [_command(row, counts[row[0]]) for row in rows]

    def _deliveries(self, db: Reader, statement: Select[Any]) -> list[Delivery]:
        found = []
        for row in db.execute(statement):
            fields = dict(zip(statement.selected_columns.keys(), row, strict=True))
            fields |= {"parameters": load(fields["parameters"]), "result": load(fields["result"])}
            if name := self._fleet.names.name_of(fields["device_id"]):
                found.append(Delivery(**fields, device=name))
        return found

    def _forget_devices(self, tx: Transaction, ids: AbstractBitMap, names: list[str]) -> None:
        for part in slices(ids, DEVICES_IN_A_COMMIT):
            tx.execute(delete(deliveries).where(among(tx, deliveries.c.device, part)))


def _status(now: int) -> ColumnElement[str]:
    too_late = deliveries.c.status.in_(_UNANSWERED) & (commands.c.expires_at <= now)
    return case((too_late, CommandStatus.EXPIRED.value), else_=deliveries.c.status)


def _select(now: int) -> Select[Any]:
    return select(
        *commands.c["name", "parameters", "description", "expires_at"],
        *deliveries.c["command", "result", "message", "updated_at"],
        deliveries.c.device.label("device_id"),
        _status(now).label("status"),
    ).select_from(_JOINED)


def _command(row: Any, counts: dict[CommandStatus, int]) -> Command:
    fields = dict(zip(commands.c.keys(), row, strict=True))
    return Command.model_validate(fields | {"parameters": load(fields["parameters"]), "counts": counts})
