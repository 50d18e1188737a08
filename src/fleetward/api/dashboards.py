from fastapi import APIRouter

from fleetward.api.auth import Operator, Viewer
from fleetward.dashboards import Dashboard, DashboardEdit, Dashboards, DashboardSummary
from fleetward.fleet import Fleet
from fleetward.storage import Storage


def router(storage: Storage, fleet: Fleet) -> APIRouter:
    routes = APIRouter(prefix="/dashboards")
    dashboards = Dashboards(storage, fleet)

    @routes.get("")
    def list_dashboards(_: Viewer) -> list[DashboardSummary]:
        return dashboards.all()

    @routes.get("/{name}")
    def get_dashboard(_: Viewer, name: str) -> Dashboard:
        return dashboards.get(name)

    @routes.put("/{name}")
    async def save_dashboard(who: Operator, name: str, edit: DashboardEdit) -> Dashboard:
        return await storage.state.write(lambda tx: dashboards.save(tx, name, edit, who.name))

    @routes.delete("/{name}", status_code=204)
    async def delete_dashboard(_: Operator, name: str, version: int | None = None) -> None:
        await storage.state.write(lambda tx: dashboards.delete(tx, name, version))

    return routes
