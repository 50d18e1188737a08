"""The MQTT messages that were refused."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from fleetward.api.auth import Operator, Viewer
from fleetward.errors import NotFound
from fleetward.ingest import Intake, RefusedDevice, RefusedMessage, RefusedSelection, Replayed
from fleetward.values import Value

PageSize = Annotated[int, Query(ge=1, le=1_000)]


class RefusedDevicePage(Value):
    items: list[RefusedDevice]
    next: str | None


class RefusedMessagePage(Value):
    items: list[RefusedMessage]
    next: int | None


class Discarded(Value):
    discarded: int


def router(intake: Intake) -> APIRouter:
    routes = APIRouter(prefix="/refused")
    refused = intake.refused

    @routes.get("/devices")
    def list_refused_devices(_: Viewer, after: str | None = None, limit: PageSize = 100) -> RefusedDevicePage:
        items = refused.devices(after, limit + 1)
        return RefusedDevicePage(items=items[:limit], next=items[limit - 1].device if items[limit:] else None)

    @routes.get("")
    def list_refused_messages(
        _: Viewer,
        device: str | None = None,
        after: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
        limit: PageSize = 100,
    ) -> RefusedMessagePage:
        """Newest first."""
        items = refused.messages(RefusedSelection(device=device), after, limit + 1)
        return RefusedMessagePage(items=items[:limit], next=items[limit - 1].id if items[limit:] else None)

    @routes.get("/{message_id}")
    def get_refused_message(_: Viewer, message_id: Annotated[int, Path(ge=0, lt=2**63)]) -> RefusedMessage:
        for message in refused.messages(RefusedSelection(ids=[message_id]), None, 1, whole=True):
            return message
        raise NotFound(f"there is no refused message {message_id}")

    @routes.post("/replay")
    def replay_refused_messages(_: Operator, selection: RefusedSelection) -> Replayed:
        """Reads them again under the present mappings. An empty selection means all."""
        return intake.replay(selection)

    @routes.post("/discard")
    def discard_refused_messages(_: Operator, selection: RefusedSelection) -> Discarded:
        """An empty selection means all."""
        return Discarded(discarded=refused.discard(selection))

    return routes
