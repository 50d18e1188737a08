"""Artifacts for devices. The link is the credential, so that the simplest HTTP client can follow it."""

from functools import partial

from fastapi import APIRouter, Request, Response

from fleetward.api.file_transfer import FileTransfer
from fleetward.errors import Forbidden, NotFound
from fleetward.fleet import Fleet
from fleetward.rollouts import Rollouts, Status
from fleetward.rollouts.artifacts import Artifact, Artifacts
from fleetward.rollouts.artifacts.links import Link
from fleetward.storage import Storage, Transaction

_WITHDRAWN = (Status.CANCELED, Status.REMOVED, Status.SKIPPED)


def router(storage: Storage, fleet: Fleet, artifacts: Artifacts, rollouts: Rollouts) -> APIRouter:
    routes = APIRouter()

    def offered(link: Link, tx: Transaction) -> Artifact | None:
        """The device may have been excluded, or the rollout halted, since the link was made."""
        try:
            execution = rollouts.fetch(tx, fleet.names.name_of(link.device) or "", link.rollout)
        except NotFound:
            return None
        return None if execution.status in _WITHDRAWN else artifacts.linked(link, tx)

    @routes.api_route("/downloads/{token}/{filename}", methods=["GET", "HEAD"])
    async def download(token: str, request: Request) -> Response:
        link = artifacts.unseal(token)
        if (artifact := await storage.state.write(partial(offered, link))) is None:
            raise Forbidden(f"rollout {link.rollout} does not offer this update to the device at present")
        return FileTransfer(request, artifacts, artifact)

    return routes
