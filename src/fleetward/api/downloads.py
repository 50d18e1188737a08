"""Artifacts for devices. The link is the credential, so that the simplest HTTP client can follow it."""

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from fleetward.api.file_transfer import FileTransfer
from fleetward.errors import Forbidden, NotFound
from fleetward.fleet import Fleet
from fleetward.rollouts import Rollouts, Status
from fleetward.rollouts.artifacts import Artifacts
from fleetward.storage import Storage

_WITHDRAWN = (Status.CANCELED, Status.REMOVED, Status.SKIPPED)


def router(storage: Storage, fleet: Fleet, artifacts: Artifacts, rollouts: Rollouts) -> APIRouter:
    routes = APIRouter()

    @routes.api_route("/downloads/{token}/{filename}", methods=["GET", "HEAD"])
    async def download(token: str, request: Request) -> Response:
        link = artifacts.unseal(token)
        # The device may have been excluded, or the rollout halted, since the link was made.
        device = fleet.names.name_of(link.device) or ""
        try:
            execution = await storage.state.write(lambda tx: rollouts.fetch(tx, device, link.rollout))
        except NotFound:
            execution = None
        if execution is None or execution.status in _WITHDRAWN:
            raise Forbidden(f"rollout {link.rollout} does not offer this update to the device at present")
        return FileTransfer(request, artifacts, await run_in_threadpool(artifacts.linked, link))

    return routes
