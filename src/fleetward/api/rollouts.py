from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from fleetward.api import rollout_actions, rollout_executions
from fleetward.api.auth import Operator, Viewer
from fleetward.rollouts import (
    Failure,
    Happening,
    Name,
    NewRollout,
    Outcome,
    Outlook,
    Plan,
    PlanChange,
    Progress,
    Rollouts,
    RolloutStatus,
    Template,
    Timeline,
)
from fleetward.storage import Storage
from fleetward.values import Value


class RolloutPage(Value):
    items: list[Progress] = Field(description="The newest first.")
    next: int | None = Field(description="Pass it as `after` for the next page.")


def router(storage: Storage, rollouts: Rollouts) -> APIRouter:
    routes, reports, run = APIRouter(), rollouts.reports, storage.state.run

    @routes.post("/rollouts", status_code=201)
    def create_rollout(new: NewRollout, principal: Operator) -> Outcome:
        rollout, warnings = rollouts.create(new, principal.name)
        return Outcome(**dict(reports.progress(rollout)), warnings=warnings)

    @routes.post("/rollouts/preview")
    def preview_rollout(
        new: NewRollout,
        _: Viewer,
        unsent: Annotated[bool, Query(description="The artifact is not uploaded yet.")] = False,
        device_type: Annotated[list[str] | None, Query(description="The types that it will fit.")] = None,
    ) -> Outlook:
        return rollouts.examine(new, (device_type or []) if unsent else None)[0]

    @routes.get("/rollouts")
    def list_rollouts(
        _: Viewer,
        status: Annotated[list[RolloutStatus] | None, Query()] = None,
        after: Annotated[int | None, Query(ge=0, lt=2**31)] = None,
        limit: rollout_executions.PageSize = 100,
    ) -> RolloutPage:
        found = reports.all(status or (), after, limit + 1)
        items = reports.progress_of(found[:limit])
        return RolloutPage(items=items, next=items[-1].id if len(found) > limit else None)

    @routes.get("/rollouts/{name}")
    def get_rollout(name: str, _: Viewer) -> Progress:
        return reports.progress(rollouts.get(name))

    @routes.patch("/rollouts/{name}")
    def change_rollout(name: str, change: PlanChange, principal: Operator) -> Progress:
        return reports.progress(run(lambda tx: rollouts.control.change(tx, name, change, principal.name)))

    @routes.delete("/rollouts/{name}", status_code=204)
    def delete_rollout(name: str, principal: Operator, force: bool = False) -> None:
        """A large one has the status `deleting` until its executions are gone."""
        run(lambda tx: rollouts.control.delete(tx, name, force, principal.name))

    @routes.get("/rollouts/{name}/timeline")
    def get_rollout_timeline(name: str, _: Viewer) -> Timeline:
        return reports.timeline(name)

    @routes.get("/rollouts/{name}/failures")
    def list_rollout_failures(name: str, _: Viewer) -> list[Failure]:
        return reports.failures(name)

    @routes.get("/rollouts/{name}/history")
    def get_rollout_history(name: str, _: Viewer) -> list[Happening]:
        return reports.history(name)

    @routes.get("/rollout-templates")
    def list_rollout_templates(_: Viewer) -> list[Template]:
        return rollouts.templates.all()

    @routes.get("/rollout-templates/{name}")
    def get_rollout_template(name: str, _: Viewer) -> Template:
        return rollouts.templates.get(name)

    @routes.put("/rollout-templates/{name}")
    def save_rollout_template(name: Name, plan: Plan, _: Operator) -> Template:
        return run(lambda tx: rollouts.templates.save(tx, name, plan))

    @routes.delete("/rollout-templates/{name}", status_code=204)
    def delete_rollout_template(name: str, _: Operator) -> None:
        run(lambda tx: rollouts.templates.delete(tx, name))

    routes.include_router(rollout_actions.router(storage, rollouts))
    routes.include_router(rollout_executions.router(storage, rollouts))
    return routes
