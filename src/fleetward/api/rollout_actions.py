"""What operators do to a rollout that is under way. Each call answers with the rollout as it then is."""

from collections.abc import Callable

from fastapi import APIRouter
from pydantic import Field

from fleetward.api.auth import Operator
from fleetward.rollouts import Note, Outcome, Progress, Rollout, Rollouts
from fleetward.storage import Storage, Transaction
from fleetward.values import Value


class RolloutPause(Value):
    reason: Note | None = None


class RolloutCancellation(RolloutPause):
    force: bool = Field(False, description="Also cancel executions that are in progress.")


class WaveDecision(Value):
    wave: int | None = Field(None, description="Refuse unless the open wave has this index.")


class RollBack(Value):
    fallback: str | None = Field(None, description="The artifact for devices whose last is unknown.")


class RolloutNames(Value):
    devices: list[str] = Field(min_length=1)


class Exclusion(Outcome):
    doubtful: bool = Field(description="Whether a name only nearly matches a device, which is not excluded.")


def router(storage: Storage, rollouts: Rollouts) -> APIRouter:
    routes, control, progress = (
        APIRouter(prefix="/rollouts/{name}"),
        rollouts.control,
        rollouts.reports.progress,
    )

    def act(work: Callable[[Transaction], Rollout]) -> Progress:
        return progress(rollouts.nudge(storage.state.run(work)))

    @routes.post("/pause")
    def pause_rollout(name: str, principal: Operator, body: RolloutPause | None = None) -> Progress:
        return act(lambda tx: control.pause(tx, name, body.reason if body else None, principal.name))

    @routes.post("/resume")
    def resume_rollout(name: str, principal: Operator) -> Progress:
        return act(lambda tx: control.resume(tx, name, principal.name))

    @routes.post("/cancel")
    def cancel_rollout(name: str, principal: Operator, body: RolloutCancellation | None = None) -> Progress:
        how = body or RolloutCancellation()
        return act(lambda tx: control.cancel(tx, name, how.reason, how.force, principal.name))

    @routes.post("/retry")
    def retry_rollout(name: str, principal: Operator) -> Progress:
        """Tries again on the devices that failed, rejected it or timed out."""
        return progress(rollouts.retry(name, principal.name))

    @routes.post("/approve")
    def approve_wave(name: str, principal: Operator, body: WaveDecision | None = None) -> Progress:
        return act(lambda tx: rollouts.approve(tx, name, body.wave if body else None, principal.name))

    @routes.post("/advance")
    def advance_wave(name: str, principal: Operator, body: WaveDecision | None = None) -> Progress:
        """Ends the open wave of a rollout without gates."""
        return act(lambda tx: rollouts.advance(tx, name, body.wave if body else None, principal.name))

    @routes.post("/roll-back", status_code=201)
    def roll_rollout_back(name: str, principal: Operator, body: RollBack | None = None) -> Progress:
        """Answers with the new rollout that undoes this one."""
        return act(lambda tx: rollouts.roll_back(tx, name, body.fallback if body else None, principal.name))

    @routes.post("/include")
    def include_in_rollout(name: str, body: RolloutNames, principal: Operator) -> Progress:
        return act(lambda tx: control.extend(tx, name, include=body.devices, actor=principal.name))

    @routes.post("/exclude")
    def exclude_from_rollout(name: str, body: RolloutNames, principal: Operator) -> Exclusion:
        """The names are excluded even if some are doubtful, since waiting would let devices start."""
        after = act(lambda tx: control.extend(tx, name, exclude=body.devices, actor=principal.name))
        warnings, doubtful = rollouts.review_exclusion(after, body.devices)
        return Exclusion(**dict(after), warnings=warnings, doubtful=doubtful)

    return routes
