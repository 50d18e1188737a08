from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from fleetward.api.auth import Operator, Viewer
from fleetward.api.devices import Offset, PageSize
from fleetward.fleet import Description, DeviceList, Fleet, ListReport
from fleetward.storage import Storage
from fleetward.values import Value


class ListedNames(Value):
    names: list[str]


class ListContent(ListedNames):
    description: Description | None = None
    version: int | None = Field(None, description="The version to replace; 0 if the list must be new.")


class ListDetails(DeviceList):
    report: ListReport
    used_by: list[str] = Field(description="What keeps it from being deleted.")


class ListPage(Value):
    total: int
    items: list[DeviceList] = Field(description="By name.")


class NamePage(Value):
    total: int
    items: list[str]


def router(storage: Storage, fleet: Fleet) -> APIRouter:
    routes = APIRouter(prefix="/lists")

    def details(stored: DeviceList) -> ListDetails:
        with storage.state.read() as db:
            listing, users = fleet.lists.content(stored.name, db), fleet.lists.users(stored.name, db)
        return ListDetails(**vars(stored), report=fleet.selections.report(listing), used_by=users)

    @routes.get("")
    def list_lists(_: Viewer, limit: PageSize = 1_000, offset: Offset = 0) -> ListPage:
        lists = fleet.lists.all()
        return ListPage(total=len(lists), items=lists[offset : offset + limit])

    @routes.put("/{name}")
    def save_list(_: Operator, name: str, content: ListContent) -> ListDetails:
        """Makes the list, or replaces all its names at once."""
        fleet.selections.check_replacement(name, content.names)
        return details(
            storage.state.run(
                lambda tx: fleet.lists.save(tx, name, content.names, content.description, content.version)
            )
        )

    @routes.get("/{name}")
    def get_list(_: Viewer, name: str) -> ListDetails:
        return details(fleet.lists.get(name))

    @routes.get("/{name}/names")
    def get_listed_names(
        _: Viewer, name: str, limit: Annotated[int, Query(ge=0)] = 1_000, offset: Offset = 0
    ) -> NamePage:
        names = fleet.lists.names(name)
        return NamePage(total=len(names), items=list(names[offset : offset + limit]))

    @routes.post("/{name}/add")
    def add_to_list(_: Operator, name: str, more: ListedNames) -> ListDetails:
        return details(storage.state.run(lambda tx: fleet.lists.add(tx, name, more.names)))

    @routes.post("/{name}/remove")
    def remove_from_list(_: Operator, name: str, unwanted: ListedNames) -> ListDetails:
        return details(storage.state.run(lambda tx: fleet.lists.remove(tx, name, unwanted.names)))

    @routes.delete("/{name}", status_code=204)
    def delete_list(_: Operator, name: str) -> None:
        storage.state.run(lambda tx: fleet.lists.delete(tx, name))

    return routes
