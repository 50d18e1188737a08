from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import Field

from fleetward.api.auth import DeviceOrOperator, Operator, Viewer
from fleetward.api.devices import Offset
from fleetward.api.selections import Action
from fleetward.commands import Answer, Command, Commands, CommandStatus, Delivery, Message, NewCommand
from fleetward.storage import Storage
from fleetward.values import Value

CommandId = Annotated[int, Path(ge=1, lt=2**53)]
Before = Annotated[int | None, Query(ge=1, lt=2**53)]
PageSize = Annotated[int, Query(ge=1, le=1_000)]


class CommandRequest(NewCommand, Action):
    pass


class CommandPage(Value):
    items: list[Command] = Field(description="The newest first.")
    next: int | None = Field(description="Pass it as `before` for the next page.")


class DeliveryPage(Value):
    items: list[Delivery]
    next: int | None = Field(description="The cursor of the next page.")


def router(storage: Storage, commands: Commands) -> APIRouter:
    routes = APIRouter()

    @routes.post("/commands", status_code=201)
    def send_command(principal: Operator, request: CommandRequest) -> Command:
        return commands.send_to(request.selection, request, principal.name, request.expected)

    @routes.get("/commands")
    def list_commands(_: Viewer, limit: PageSize = 50, before: Before = None) -> CommandPage:
        found = commands.recent(limit, before)
        return CommandPage(items=found, next=found[-1].id if len(found) == limit else None)

    @routes.get("/commands/{command}")
    def get_command(_: Viewer, command: CommandId) -> Command:
        return commands.get(command)

    @routes.get("/commands/{command}/deliveries")
    def list_deliveries(
        _: Viewer,
        command: CommandId,
        status: CommandStatus | None = None,
        limit: PageSize = 100,
        after: Offset = 0,
    ) -> DeliveryPage:
        found = commands.deliveries(command, status, limit, after)
        return DeliveryPage(items=found, next=found[-1].device_id if len(found) == limit else None)

    @routes.post("/commands/{command}/cancel")
    def cancel_command(_: Operator, command: CommandId) -> Command:
        """Withdraws it from the devices to which it has not been sent yet."""
        return storage.state.run(lambda tx: commands.cancel(tx, command))

    @routes.get("/devices/{device}/commands")
    def list_device_commands(
        _: Viewer, device: str, limit: PageSize = 50, before: Before = None
    ) -> DeliveryPage:
        found = commands.of_device(device, limit, before)
        return DeliveryPage(items=found, next=found[-1].command if len(found) == limit else None)

    @routes.post("/devices/{device}/commands/collect")
    async def collect_commands(_: DeviceOrOperator, device: str) -> list[Message]:
        """For a device without MQTT: what it has not answered and may still act on, oldest first."""
        return [
            delivery.as_message()
            for delivery in await storage.state.write(lambda tx: commands.collect(tx, device))
        ]

    @routes.post("/devices/{device}/commands/{command}/status")
    async def answer_command(
        _: DeviceOrOperator, device: str, command: CommandId, answer: Answer
    ) -> Delivery:
        return await storage.state.write(lambda tx: commands.answer(tx, device, command, answer))

    return routes
