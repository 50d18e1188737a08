"""A selection can hold many names, so even the routes that only read take it by POST."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import Field

from fleetward.api.auth import Operator, Viewer
from fleetward.api.devices import DevicePage, Offset, PageSize, device_page
from fleetward.fleet import DeviceEdit, Explanation, Facet, Fleet, Preview, Selection, Statistics
from fleetward.storage import Storage
from fleetward.values import Value


class Action(Value):
    selection: Selection
    expected: int | None = Field(None, description="Refuse, unless the selection holds this many devices.")


class EditAction(Action):
    edit: DeviceEdit


class ShadowAction(Action):
    state: dict[str, Any] | None
    name: str = ""


class Changed(Value):
    count: int


def router(storage: Storage, fleet: Fleet) -> APIRouter:
    routes = APIRouter(prefix="/selections")

    @routes.post("/devices", response_model=DevicePage)
    def list_selected_devices(
        _: Viewer, selection: Selection, limit: PageSize = 100, offset: Offset = 0, after: Offset = 0
    ) -> Response:
        return device_page(storage, fleet, fleet.selections.resolve(selection), limit, offset, after)

    @routes.post("/preview")
    def preview_selection(_: Viewer, selection: Selection, sample: PageSize = 10) -> Preview:
        return fleet.selections.preview(selection, sample)

    @routes.post("/explain")
    def explain_selection(_: Viewer, selection: Selection, device: str) -> Explanation:
        return fleet.selections.explain(selection, device)

    @routes.post("/facets")
    def count_values(
        _: Viewer,
        selection: Selection,
        field: Annotated[list[str], Query(max_length=50)],
        limit: Annotated[int, Query(ge=1, le=10_000)] = 10,
    ) -> list[Facet]:
        """A field is one of the query language's, or `type`, `group` or `connected`."""
        devices = fleet.selections.resolve(selection)
        return [fleet.search.facets(devices, name, limit) for name in field]

    @routes.post("/statistics")
    def summarise_field(_: Viewer, selection: Selection, field: str) -> Statistics:
        return fleet.search.statistics(fleet.selections.resolve(selection), field)

    @routes.post("/edit")
    def edit_selected_devices(_: Operator, action: EditAction) -> Changed:
        return Changed(count=fleet.bulk.edit(action.selection, action.edit, action.expected))

    @routes.post("/shadow")
    def update_selected_shadows(_: Operator, action: ShadowAction) -> Changed:
        return Changed(
            count=fleet.bulk.update_shadows(action.selection, action.state, action.name, action.expected)
        )

    @routes.post("/delete")
    def delete_selected_devices(_: Operator, action: Action) -> Changed:
        return Changed(count=fleet.bulk.delete(action.selection, action.expected))

    return routes
