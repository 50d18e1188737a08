"""Commands go out on `devices/{name}/commands`, and answers come in on `…/commands/{id}/status`.

A command counts as sent only once the node that holds a subscription of its device has taken it. Until then
it stays pending, so neither a lost message nor a dead node loses it.
"""

import re
import threading
from functools import partial

from pydantic import ValidationError
from pyroaring import AbstractBitMap, BitMap

from fleetward.commands import Answer, Commands, CommandStatus, Delivery
from fleetward.errors import Invalid
from fleetward.fleet import DEVICES_IN_A_COMMIT, Fleet
from fleetward.mqtt import Gateway, Peer, Request
from fleetward.storage import Storage, Transaction

_OWN_FILTER = re.compile(r"devices/([^/+]+)/(?:commands(?:/#)?|\+|#)")
# No device has this name, so only a watcher's filter, over all devices, matches the topic.
_NOBODY = " "
_RETRY_SECONDS = 1


class CommandTopics:
    def __init__(self, gateway: Gateway, commands: Commands, fleet: Fleet, storage: Storage) -> None:
        self._gateway, self._commands = gateway, commands
        self._names, self._state = fleet.names, storage.state
        self._due, self._lock = BitMap(), threading.Lock()
        self._worker = storage.local_worker("command-hand-over", self._hand_over, _RETRY_SECONDS)
        commands.on_pending(self._offer)
        commands.on_change(self._show_watchers, lambda _: gateway.has_subscriber(_topic(_NOBODY)))
        gateway.on_subscribe(self._catch_up)
        gateway.on_resume(self._catch_up)
        gateway.protect(_topic("+"))
        gateway.route(f"{_topic('+')}/+/status", self._receive)

    def _catch_up(self, _peer: Peer, filters: list[str]) -> None:
        self._offer(self._names.set_of([found[1] for found in map(_OWN_FILTER.fullmatch, filters) if found]))

    def _offer(self, devices: AbstractBitMap) -> None:
        if devices:
            with self._lock:
                self._due |= devices
            self._worker.wake()

    def _hand_over(self) -> bool:
        with self._lock:
            due = self._due[:DEVICES_IN_A_COMMIT]
            self._due -= due
        named = zip(due, self._names.names_of(due), strict=True)
        part = BitMap(device for device, name in named if name and self._listens(name, here=True))

        def claim(tx: Transaction) -> None:
            tx.on_commit(partial(self._publish, self._commands.claim(tx, part)))

        try:
            if part:
                self._state.run(claim)
        except Exception:
            with self._lock:
                self._due |= part
            raise
        return bool(self._due)

    def _show_watchers(self, tx: Transaction, changed: list[Delivery]) -> None:
        """They see at once a command that no device takes, and it stays pending."""
        pending = [each for each in changed if each.status == CommandStatus.PENDING]
        tx.on_commit(partial(self._publish, [each for each in pending if not self._listens(each.device)]))

    def _listens(self, device: str, here: bool = False) -> bool:
        count = self._gateway.count_filters(_topic(device), here)
        return count > 0 and count > self._gateway.count_filters(_topic(_NOBODY), here)

    def _publish(self, deliveries: list[Delivery]) -> None:
        for delivery in deliveries:
            payload = delivery.as_message().model_dump_json().encode()
            self._gateway.publish(_topic(delivery.device), payload, expires_at=delivery.expires_at)

    async def _receive(self, request: Request) -> None:
        device, command = request.parts
        if not re.fullmatch("[0-9]{1,15}", command):
            raise Invalid(f"{command!r} is not the id of a command")
        try:
            answer = Answer.model_validate_json(request.payload)
        except ValidationError as error:
            cause = error.errors()[0]["msg"]
            raise Invalid(f'answer a command with JSON such as {{"status": "succeeded"}}: {cause}') from None
        await self._state.write(lambda tx: self._commands.answer(tx, device, int(command), answer))


def _topic(device: str) -> str:
    return f"devices/{device}/commands"
