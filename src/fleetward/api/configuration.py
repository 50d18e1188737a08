"""Reads the configuration, and plans changes to it. Clients make those through each area's own routes."""

from typing import Any

from fastapi import APIRouter

from fleetward.alarms import Alarms
from fleetward.api.auth import Viewer
from fleetward.dashboards import Dashboards
from fleetward.fleet import Fleet
from fleetward.ingest import Intake
from fleetward.monitoring import Monitoring
from fleetward.operations.configuration import Configuration, Stored, read, shown
from fleetward.operations.plans import ConfigurationChange, plan
from fleetward.storage import Storage


def router(
    storage: Storage, fleet: Fleet, intake: Intake, alarms: Alarms, monitoring: Monitoring
) -> APIRouter:
    routes = APIRouter(prefix="/configuration")
    dashboards = Dashboards(storage, fleet)

    def stored() -> Stored:
        return read(fleet, intake, alarms, monitoring, dashboards)

    @routes.get("")
    def export_configuration(_: Viewer) -> dict[str, dict[str, dict[str, Any]]]:
        """By section and name, without defaults, and without the URLs of notification routes."""
        return {
            section: {name: shown(things[name][0]) for name in sorted(things)}
            for section, things in stored().items()
        }

    @routes.post("/plan")
    def plan_configuration(
        _: Viewer, wanted: Configuration, prune: bool = False
    ) -> list[ConfigurationChange]:
        """Changes nothing. With `prune`, what a given section leaves out is to be deleted."""
        return plan(stored(), wanted, prune)

    return routes
