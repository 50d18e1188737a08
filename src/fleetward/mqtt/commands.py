"""Commands go out on `devices/{name}/commands`, and answers come in on `…/commands/{id}/status`."""

import re
from collections.abc import Iterable
from functools import partial

from pydantic import ValidationError

from fleetward.commands import Answer, Commands, CommandStatus, Delivery
from fleetward.errors import Invalid
from fleetward.fleet import Fleet
from fleetward.mqtt import Gateway, Peer, Request
from fleetward.storage import Storage, Transaction

_OWN_FILTER = re.compile(r"devices/([^/+]+)/(?:commands(?:/#)?|\+|#)")
# No device has this name, so only a filter over all devices matches the topic.
_NOBODYS_TOPIC = "devices/ /commands"


def attach(gateway: Gateway, commands: Commands, fleet: Fleet, storage: Storage) -> None:
    """Serves the command topics."""

    def publish(deliveries: Iterable[Delivery]) -> None:
        for delivery in deliveries:
            payload = delivery.as_message().model_dump_json().encode()
            gateway.publish(_topic(delivery), payload, expires_at=delivery.expires_at)

    def hand_over(ids: list[int], command: int | None, tx: Transaction) -> None:
        tx.on_commit(partial(publish, commands.claim(tx, ids, command)))

    def offer(deliveries: list[Delivery]) -> None:
        heard = [
            delivery
            for delivery in deliveries
            if delivery.status == CommandStatus.PENDING and gateway.has_subscriber(_topic(delivery))
        ]
        if gateway.has_subscriber(_NOBODYS_TOPIC):
            # That subscriber may be only watching, so the command stays pending for a device that is away.
            publish(delivery for delivery in heard if not fleet.presence.is_connected(delivery.device))
            heard = [delivery for delivery in heard if fleet.presence.is_connected(delivery.device)]
        if heard:
            storage.state.submit(
                partial(hand_over, [delivery.device_id for delivery in heard], heard[0].command)
            )

    def catch_up(peer: Peer, filters: list[str]) -> None:
        names = [found[1] for found in map(_OWN_FILTER.fullmatch, filters) if found]
        if ids := fleet.names.set_of(names):
            storage.state.submit(partial(hand_over, list(ids), None))

    async def receive(request: Request) -> None:
        device, command = request.parts
        if not re.fullmatch("[0-9]{1,15}", command):
            raise Invalid(f"{command!r} is not the id of a command")
        try:
            answer = Answer.model_validate_json(request.payload)
        except ValidationError as error:
            cause = error.errors()[0]["msg"]
            raise Invalid(f'answer a command with JSON such as {{"status": "succeeded"}}: {cause}') from None
        await storage.state.write(lambda tx: commands.answer(tx, device, int(command), answer))

    commands.listen(offer)
    gateway.on_subscribe(catch_up)
    gateway.protect("devices/+/commands")
    gateway.route("devices/+/commands/+/status", receive)


def _topic(delivery: Delivery) -> str:
    return f"devices/{delivery.device}/commands"
