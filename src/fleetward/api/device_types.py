from fastapi import APIRouter

from fleetward.api.auth import Operator, Viewer
from fleetward.errors import NotFound
from fleetward.fleet import DeviceType, Fleet, TypeDetails
from fleetward.storage import Storage, Transaction


class TypeSettings(TypeDetails):
    deprecated: bool = False


def router(storage: Storage, fleet: Fleet) -> APIRouter:
    routes = APIRouter(prefix="/device-types")

    @routes.get("")
    def list_device_types(_: Viewer) -> list[DeviceType]:
        return fleet.types.all()

    @routes.put("/{name}")
    def save_device_type(_: Operator, name: str, settings: TypeSettings) -> DeviceType:
        """No further device can be given a deprecated type."""

        def save(tx: Transaction) -> DeviceType:
            try:
                saved = fleet.types.update(tx, name, settings)
            except NotFound:
                saved = fleet.types.create(tx, name, settings)
            if settings.deprecated == (saved.deprecated_at is not None):
                return saved
            return fleet.types.deprecate(tx, name, undo=not settings.deprecated)

        return storage.state.run(save)

    @routes.delete("/{name}", status_code=204)
    def delete_device_type(_: Operator, name: str) -> None:
        storage.state.run(lambda tx: fleet.types.delete(tx, name))

    return routes
