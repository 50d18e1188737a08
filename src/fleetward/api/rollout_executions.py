"""Executions as operators see them, and as devices that speak plain HTTP work on them."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import Field

from fleetward.api.auth import DeviceOrOperator, Operator, Viewer
from fleetward.fleet import Selection
from fleetward.rollouts import Execution, Report, Rollouts, Status
from fleetward.rollouts.artifacts import Artifact
from fleetward.storage import Storage
from fleetward.values import Value

PageSize = Annotated[int, Query(ge=1, le=1000)]
Statuses = Annotated[list[Status] | None, Query()]
After = Annotated[int | None, Query(ge=0, lt=2**63)]


class ExecutionPage(Value):
    items: list[Execution]
    next: int | None = Field(description="Pass it as `after` for the next page.")


class ExecutionCancellation(Value):
    force: bool = Field(False, description="Cancel it although it is in progress.")


class Baseline(Value):
    artifact: str
    selection: Selection


class BaselineCount(Value):
    count: int = Field(description="The selected devices that the artifact fits.")


class Offer(Value):
    execution: Execution
    document: dict[str, Any]


def router(storage: Storage, rollouts: Rollouts) -> APIRouter:
    routes = APIRouter()

    @routes.get("/rollouts/{name}/executions")
    def list_rollout_executions(
        name: str, _: Viewer, status: Statuses = None, after: After = None, limit: PageSize = 100
    ) -> ExecutionPage:
        """Each device's latest, in the order of registration."""
        return _page(rollouts.reports.executions(name, status or (), after, limit + 1), limit)

    @routes.post("/rollouts/{name}/executions/{device}/cancel")
    def cancel_execution(
        name: str, device: str, _: Operator, body: ExecutionCancellation | None = None
    ) -> Execution:
        force = bool(body and body.force)
        return storage.state.run(lambda tx: rollouts.control.cancel_execution(tx, name, device, force))

    @routes.get("/devices/{device}/executions")
    def list_device_executions(
        device: str, _: Viewer, status: Statuses = None, after: After = None, limit: PageSize = 100
    ) -> ExecutionPage:
        """Every attempt, the newest first."""
        return _page(rollouts.reports.executions_of(device, status or (), after, limit + 1), limit)

    @routes.get("/devices/{device}/installed")
    def list_installed_artifacts(device: str, _: Viewer) -> list[Artifact]:
        """One for each part, as far as the server knows."""
        return rollouts.installed_on(device)

    @routes.post("/baselines")
    def set_baseline(baseline: Baseline, _: Operator) -> BaselineCount:
        """Records that devices run an artifact which no rollout gave them. Nothing is sent to them."""
        return BaselineCount(count=rollouts.set_baseline(baseline.artifact, baseline.selection))

    @routes.get("/devices/{device}/updates/next")
    def get_next_update(device: str, _: DeviceOrOperator, request: Request) -> Offer | None:
        """A device's check-in. It should report `in_progress` before it acts."""
        if execution := storage.state.run(lambda tx: rollouts.next(tx, device)):
            return Offer(execution=execution, document=rollouts.document(execution, str(request.base_url)))
        return None

    @routes.post("/devices/{device}/updates/{name}")
    async def report_update(device: str, name: str, report: Report, _: DeviceOrOperator) -> Execution:
        return await storage.state.write(lambda tx: rollouts.report(tx, device, name, report))

    return routes


def _page(found: list[Execution], limit: int) -> ExecutionPage:
    return ExecutionPage(items=found[:limit], next=found[limit - 1].id if len(found) > limit else None)
