"""What a rollout's gates say, and overriding them."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field, StringConstraints

from fleetward.api.auth import Operator, Viewer
from fleetward.errors import Conflict
from fleetward.rollouts import Rollouts
from fleetward.rollouts.gates import Comparison, GateReport, Gates, Watched, WatchedEdit
from fleetward.values import Value


class NewOverride(Value):
    reason: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000, pattern=r"^[^\x00]*$")
    ]
    wave: int | None = Field(None, description="Refuse unless the open wave has this index.")
    halted: bool | None = Field(None, description="Refuse unless the rollout is halted, or is not.")


def router(rollouts: Rollouts, gates: Gates) -> APIRouter:
    routes = APIRouter()

    @routes.get("/rollouts/{name}/gates")
    def get_gates(_: Viewer, name: str) -> GateReport:
        return gates.report(name)

    @routes.get("/rollouts/{name}/gates/series")
    def get_gate_series(
        _: Viewer,
        name: str,
        metric: Annotated[
            str | None, Query(description="Without it, the share of devices heard from.")
        ] = None,
        wave: Annotated[int | None, Query(description="By default the one that failed, or is open.")] = None,
    ) -> Comparison:
        """A wave's devices beside the others."""
        return gates.compare(name, metric, wave)

    @routes.post("/rollouts/{name}/gates/override")
    def override_gates(operator: Operator, name: str, override: NewOverride) -> GateReport:
        """After a halt, waives the gates that failed and resumes. Otherwise passes the open wave."""
        rollout = rollouts.get(name)
        if override.wave not in (None, rollout.wave_index) or override.halted not in (None, rollout.halted):
            state = "halted" if rollout.halted else rollout.status
            raise Conflict(f"{name} is now {state} in wave {rollout.wave_index + 1}; read its gates again")
        return gates.override(name, override.reason, operator.name)

    @routes.get("/watched-metrics")
    def list_watched_metrics(_: Viewer) -> list[Watched]:
        """The metrics that rollouts to each device type watch unasked."""
        return gates.watched()

    @routes.put("/watched-metrics")
    def set_watched_metrics(_: Operator, entry: WatchedEdit) -> Watched:
        gates.remember(entry)
        return Watched(device_type=entry.device_type, watch=entry.watch)

    return routes
