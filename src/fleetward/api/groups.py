from fastapi import APIRouter
from pydantic import Field

from fleetward.api.auth import Operator, Viewer
from fleetward.api.devices import Offset, PageSize
from fleetward.api.selections import Changed
from fleetward.fleet import Fleet, Group, GroupEdit, NewGroup, Selection
from fleetward.storage import Storage
from fleetward.values import Value


class GroupRow(Group):
    count: int = Field(description="Its devices, with those of its child groups.")
    children: list[str]


class GroupDetails(GroupRow):
    ancestors: list[str] = Field(description="The parent first.")
    used_by: list[str] = Field(description="What keeps it from being deleted.")


class GroupPage(Value):
    total: int
    items: list[GroupRow] = Field(description="By name.")


def router(storage: Storage, fleet: Fleet) -> APIRouter:
    routes = APIRouter(prefix="/groups")

    def rows(groups: list[Group]) -> list[GroupRow]:
        counts, children = (
            fleet.groups.count_members(group.name for group in groups),
            fleet.groups.tree().children,
        )
        return [
            GroupRow(
                **vars(group), count=counts.get(group.name, 0), children=sorted(children.get(group.name, ()))
            )
            for group in groups
        ]

    @routes.get("")
    def list_groups(_: Viewer, limit: PageSize = 1_000, offset: Offset = 0) -> GroupPage:
        groups = fleet.groups.all()
        return GroupPage(total=len(groups), items=rows(groups[offset : offset + limit]))

    @routes.post("", status_code=201)
    def create_group(_: Operator, new: NewGroup) -> GroupRow:
        return rows([storage.state.run(lambda tx: fleet.groups.create(tx, new))])[0]

    @routes.get("/{name}")
    def get_group(_: Viewer, name: str) -> GroupDetails:
        tree = fleet.groups.tree()
        [row] = rows([tree.get(name)])
        return GroupDetails(**vars(row), ancestors=tree.ancestors(name), used_by=fleet.groups.users(name))

    @routes.patch("/{name}")
    def edit_group(_: Operator, name: str, edit: GroupEdit) -> GroupRow:
        return rows([storage.state.run(lambda tx: fleet.groups.update(tx, name, edit))])[0]

    @routes.delete("/{name}", status_code=204)
    def delete_group(_: Operator, name: str) -> None:
        storage.state.run(lambda tx: fleet.groups.delete(tx, name))

    @routes.post("/{name}/add")
    def add_to_group(_: Operator, name: str, selection: Selection) -> Changed:
        """Adds the devices that are selected now. A group holds only registered devices, unlike a list."""
        fleet.selections.require_registered(selection)
        devices = fleet.selections.resolve_safely(selection)
        return Changed(count=storage.state.run(lambda tx: fleet.groups.add(tx, name, devices)))

    @routes.post("/{name}/remove")
    def remove_from_group(_: Operator, name: str, selection: Selection) -> Changed:
        devices = fleet.selections.resolve_safely(selection)
        return Changed(count=storage.state.run(lambda tx: fleet.groups.remove(tx, name, devices)))

    return routes
