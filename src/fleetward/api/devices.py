from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Response
from pydantic import Field
from pyroaring import AbstractBitMap

from fleetward.access import Access
from fleetward.api import device_files, device_types
from fleetward.api.auth import Operator, Viewer
from fleetward.fleet import Completions, Connection, Device, DeviceEdit, Fleet, NewDevice, page
from fleetward.storage import Storage, Transaction
from fleetward.times import format_instant
from fleetward.values import Value

MAX_ID = 2**32 - 1

PageSize = Annotated[int, Query(ge=0, le=10_000)]
Offset = Annotated[int, Query(ge=0, le=MAX_ID)]


class DeviceRow(Device):
    connection: Connection


class DeviceDetails(DeviceRow):
    groups: list[str] = Field(description="Those that hold it, with their ancestors.")
    shadows: list[str] = Field(description="The names of its named shadows.")


class DevicePage(Value):
    total: int
    items: list[DeviceRow] = Field(description="In the order of registration.")
    next: int | None = Field(description="Pass it as `after` for the next page.")


class Token(Value):
    token: str = Field(description="It acts for this device alone, and is shown only once.")


class AddedDevice(Device):
    token: str | None


def device_page(
    storage: Storage, fleet: Fleet, devices: AbstractBitMap, limit: int, offset: int, after: int
) -> Response:
    """A `DevicePage`. A model of each row would take several times as long as finding and reading it."""
    ids = page(devices, limit, offset, after)
    with storage.state.read() as db:
        found, connections = fleet.devices.rows(ids, db), fleet.presence.get(ids, db)
    rows = [
        {
            "id": device,
            "name": name,
            "type": type,
            "attributes": msgspec.Raw(attributes),
            "version": version,
            "created_at": format_instant(created_at),
            "updated_at": format_instant(updated_at),
            "connection": msgspec.Raw(connections[device].model_dump_json()),
        }
        for device, name, type, attributes, version, created_at, updated_at in found
    ]
    answer = {
        "total": len(devices),
        "items": rows,
        "next": ids[-1] if ids and ids[-1] < devices.max() else None,
    }
    return Response(msgspec.json.encode(answer), media_type="application/json")


def router(storage: Storage, access: Access, fleet: Fleet) -> APIRouter:
    routes = APIRouter()
    routes.include_router(device_files.router(fleet))
    routes.include_router(device_types.router(storage, fleet))

    @routes.get("/devices", response_model=DevicePage)
    def search_devices(
        _: Viewer, query: str = "*", limit: PageSize = 100, offset: Offset = 0, after: Offset = 0
    ) -> Response:
        """With `limit=0`, only counts."""
        return device_page(storage, fleet, fleet.search.match(query), limit, offset, after)

    @routes.post("/devices", status_code=201)
    def add_device(_: Operator, new: NewDevice, token: bool = True) -> AddedDevice:
        def add(tx: Transaction) -> AddedDevice:
            device = fleet.devices.create(tx, new)
            return AddedDevice(
                **vars(device), token=access.issue_device_token(tx, new.name) if token else None
            )

        return storage.state.run(add)

    @routes.get("/devices/{name}")
    def get_device(_: Viewer, name: str) -> DeviceDetails:
        with storage.state.read() as db:
            device = fleet.devices.get(name, db)
            return DeviceDetails(
                **vars(device),
                connection=fleet.presence.get([device.id], db)[device.id],
                groups=fleet.groups.of_device(device.id, tx=db),
                shadows=fleet.shadows.names(name, db),
            )

    @routes.patch("/devices/{name}")
    def edit_device(_: Operator, name: str, edit: DeviceEdit) -> Device:
        return storage.state.run(lambda tx: fleet.devices.update(tx, name, edit))

    @routes.delete("/devices/{name}", status_code=204)
    def delete_device(_: Operator, name: str) -> None:
        storage.state.run(lambda tx: fleet.devices.delete(tx, [fleet.devices.get(name, tx).id]))

    @routes.post("/devices/{name}/token")
    def issue_device_token(_: Operator, name: str) -> Token:
        return storage.state.run(
            lambda tx: Token(token=access.issue_device_token(tx, fleet.devices.get(name, tx).name))
        )

    @routes.get("/query/fields")
    def list_query_fields(_: Viewer) -> list[str]:
        """The fields in which devices have values."""
        return fleet.search.fields()[:10_000]

    @routes.get("/query/completions")
    def complete_query(
        _: Viewer, text: str = "", limit: Annotated[int, Query(ge=1, le=200)] = 20
    ) -> Completions:
        """`text` is the query as typed, up to the cursor."""
        return fleet.search.complete(text, limit)

    return routes
