from typing import Annotated

from fastapi import APIRouter, Path

from fleetward.alarms import Alarms, Mute, NewMute, Route, RouteEdit
from fleetward.api.auth import Admin, Operator, Viewer
from fleetward.storage import Storage


def router(storage: Storage, alarms: Alarms) -> APIRouter:
    api = APIRouter(prefix="/notifications", tags=["notifications"])

    @api.get("/routes")
    def list_routes(_: Viewer) -> list[Route]:
        return alarms.routes.all()

    @api.get("/routes/{name}")
    def get_route(_: Viewer, name: str) -> Route:
        return alarms.routes.get(name)

    # A route makes the server call out to any address, so only an admin may write one.
    @api.put("/routes/{name}")
    def save_route(_: Admin, name: str, edit: RouteEdit) -> Route:
        return alarms.routes.save(name, edit)

    @api.delete("/routes/{name}", status_code=204)
    def delete_route(_: Admin, name: str) -> None:
        storage.state.run(lambda tx: alarms.routes.delete(tx, name))

    @api.post("/routes/{name}/test", status_code=204)
    def test_route(_: Operator, name: str) -> None:
        """Sends a message now, and answers 503 with the cause if it was not taken."""
        alarms.routes.test(name)

    @api.get("/mutes")
    def list_mutes(_: Viewer) -> list[Mute]:
        return alarms.mutes.all()

    @api.post("/mutes", status_code=201)
    def create_mute(who: Operator, new: NewMute) -> Mute:
        return storage.state.run(lambda tx: alarms.mutes.create(tx, new, who.name))

    @api.delete("/mutes/{mute}", status_code=204)
    def end_mute(_: Operator, mute: Annotated[int, Path(ge=0, lt=2**63)]) -> None:
        storage.state.run(lambda tx: alarms.mutes.end(tx, mute))

    return api
