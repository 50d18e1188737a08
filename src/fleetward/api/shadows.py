from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field

from fleetward.api.auth import DeviceOrOperator, DeviceOrViewer
from fleetward.fleet import Fleet, Shadow
from fleetward.storage import Storage, Transaction
from fleetward.values import Instant, Value

ShadowName = Annotated[str, Query(description="Of a named shadow. Leave it out for the classic one.")]


class ShadowPatch(Value):
    state: dict[str, Any] | None = Field(
        description="`desired`, `reported` or both. Objects merge, all else replaces, and null removes."
    )
    version: int | None = Field(None, description="Refuse, unless the shadow is at this version.")


class ShadowDocument(Value):
    desired: dict[str, Any]
    reported: dict[str, Any]
    delta: dict[str, Any] = Field(description="What is desired and not reported.")
    metadata: dict[str, Any] = Field(description="When each value was written, in epoch seconds.")
    version: int
    updated_at: Instant


def _document(shadow: Shadow) -> ShadowDocument:
    return ShadowDocument(**{field: getattr(shadow, field) for field in ShadowDocument.model_fields})


def router(storage: Storage, fleet: Fleet) -> APIRouter:
    routes = APIRouter(prefix="/devices/{device}/shadow")

    @routes.get("")
    def get_shadow(_: DeviceOrViewer, device: str, name: ShadowName = "") -> ShadowDocument:
        return _document(fleet.shadows.get(device, name))

    @routes.patch("")
    async def update_shadow(
        _: DeviceOrOperator, device: str, patch: ShadowPatch, name: ShadowName = ""
    ) -> ShadowDocument:
        def update(tx: Transaction) -> Shadow:
            fleet.names.require(device)
            return fleet.shadows.update(tx, device, patch.state, name, patch.version).current

        return _document(await storage.state.write(update))

    @routes.delete("", status_code=204)
    async def delete_shadow(_: DeviceOrOperator, device: str, name: ShadowName = "") -> None:
        await storage.state.write(lambda tx: fleet.shadows.delete(tx, device, name))

    return routes
