"""Assembles the HTTP application."""

import warnings
from collections.abc import Callable

from fastapi import APIRouter, FastAPI
from pydantic.warnings import UnsupportedFieldAttributeWarning

from fleetward.access import Access
from fleetward.api import (
    alarms,
    artifacts,
    backtests,
    backups,
    blocks,
    commands,
    configuration,
    credentials,
    dashboards,
    databases,
    devices,
    downloads,
    failures,
    gates,
    groups,
    health,
    history,
    imports,
    influx,
    ingest,
    keys,
    lists,
    mappings,
    metrics,
    models,
    mqtt,
    nodes,
    notifications,
    oidc,
    rollouts,
    selections,
    series,
    sessions,
    shadows,
)
from fleetward.api.auth import Viewer
from fleetward.api.guard import Guard
from fleetward.settings import Settings
from fleetward.storage import Storage

PREFIX = "/api/v1"

# Routes are tried in order, so the busiest come first.
_AT_ROOT = (influx, mqtt, downloads, health)
_AREAS = (
    ingest,
    series,
    metrics,
    history,
    imports,
    mappings,
    shadows,
    devices,
    groups,
    lists,
    selections,
    commands,
    gates,
    rollouts,
    artifacts,
    blocks,
    backtests,
    models,
    alarms,
    notifications,
    dashboards,
    sessions,
    oidc,
    keys,
    databases,
    credentials,
    backups,
    configuration,
    nodes,
)


def create_app(
    storage: Storage,
    settings: Settings,
    access: Access,
    build: Callable[[Callable[..., APIRouter]], APIRouter],
) -> FastAPI:
    """`build` calls a router's factory with the services that it asks for."""
    # FastAPI silences this while it builds a route on its first request, but not safely among threads.
    warnings.simplefilter("ignore", UnsupportedFieldAttributeWarning)
    app = FastAPI(title="Fleetward", version="1", openapi_url=None, redirect_slashes=False)
    app.state.storage, app.state.settings, app.state.access = storage, settings, access
    app.add_middleware(Guard)
    failures.install(app)
    for module in _AT_ROOT:
        app.include_router(build(module.router), include_in_schema=False)
    for module in _AREAS:
        app.include_router(build(module.router), prefix=PREFIX, tags=[module.__name__.rpartition(".")[2]])

    @app.get(f"{PREFIX}/openapi.json", include_in_schema=False)
    def description(_: Viewer) -> dict[str, object]:
        return app.openapi()

    return app
