"""What load balancers and Prometheus ask."""

from fastapi import APIRouter
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import JSONResponse, Response

from fleetward.api.auth import Viewer
from fleetward.operations.gauges import Gauges
from fleetward.operations.health import FATAL, Health
from fleetward.storage import Storage


def router(storage: Storage, health: Health, gauges: Gauges) -> APIRouter:
    routes = APIRouter()

    @routes.get("/healthz")
    async def healthz() -> Response:
        """It needs no credential, so it names troubles and gives no details."""
        node = {"node": storage.node, "leases": health.leases()} if storage.shared else {}
        if not (troubles := health.troubles()):
            return JSONResponse({"status": "ok", **node})
        status, code = ("failing", 503) if FATAL.intersection(troubles) else ("degraded", 200)
        return JSONResponse({"status": status, "troubles": troubles, **node}, code)

    @routes.get("/metrics")
    def prometheus(_: Viewer) -> Response:
        return Response(generate_latest() + generate_latest(gauges), media_type=CONTENT_TYPE_LATEST)

    return routes
