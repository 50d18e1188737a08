"""Artifacts, and the keys that sign them."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

from anyio import CapacityLimiter, from_thread, to_thread
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field
from starlette.requests import ClientDisconnect

from fleetward.api.auth import Admin, Operator, Viewer
from fleetward.api.file_transfer import FileTransfer
from fleetward.errors import Invalid
from fleetward.rollouts.artifacts import Artifact, ArtifactDetails, ArtifactEdit, Artifacts, SigningKey
from fleetward.rollouts.artifacts.service import ARTIFACT_SIZE
from fleetward.rollouts.artifacts.values import Label
from fleetward.storage import Storage
from fleetward.values import Value

#: Uploads have threads of their own, so that slow ones cannot take all that other requests need.
UPLOADS_AT_ONCE = 8
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


class NewSigningKey(Value):
    name: Label
    public_key: str = Field(max_length=4096, description="An ECDSA P-256 key, as PEM.")


def router(storage: Storage, artifacts: Artifacts) -> APIRouter:
    routes = APIRouter()
    uploads = CapacityLimiter(UPLOADS_AT_ONCE)

    @routes.post("/artifacts", status_code=201, openapi_extra={"requestBody": {"content": _BYTES}})
    async def upload_artifact(
        _: Operator, details: Annotated[ArtifactDetails, Query()], request: Request
    ) -> Artifact:
        """The body is the file's bytes."""
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise Invalid("send the file's bytes as the whole body, not as a form: curl --data-binary @FILE")
        ARTIFACT_SIZE.check(int(request.headers.get("content-length", 0)))
        return await to_thread.run_sync(artifacts.add, _chunks(request), details, limiter=uploads)

    @routes.get("/artifacts")
    def list_artifacts(_: Viewer) -> list[Artifact]:
        """Newest first."""
        return artifacts.all()

    @routes.get("/artifacts/{reference}")
    def get_artifact(_: Viewer, reference: str) -> Artifact:
        """`reference` is a SHA-256 or its first 8 or more digits, `part:version`, or a file name."""
        return artifacts.get(reference)

    @routes.get(
        "/artifacts/{reference}/content", response_class=Response, responses={200: {"content": _BYTES}}
    )
    def download_artifact(_: Operator, reference: str, request: Request) -> Response:
        return FileTransfer(request, artifacts, artifacts.get(reference))

    @routes.patch("/artifacts/{reference}")
    def edit_artifact(_: Operator, reference: str, change: ArtifactEdit) -> Artifact:
        """Refused once a rollout has used the artifact."""
        return storage.state.run(partial(artifacts.edit, reference=reference, change=change))

    @routes.delete("/artifacts/{reference}", status_code=204)
    def delete_artifact(_: Operator, reference: str) -> None:
        artifacts.delete(reference)

    @routes.get("/signing-keys")
    def list_signing_keys(_: Viewer) -> list[SigningKey]:
        return artifacts.keys.all()

    @routes.post("/signing-keys", status_code=201)
    def trust_signing_key(_: Admin, key: NewSigningKey) -> SigningKey:
        """Accepts uploads that are signed by this key's private half, which stays with the operator."""
        return artifacts.keys.trust(key.name, key.public_key)

    @routes.delete("/signing-keys/{name}", status_code=204)
    def distrust_signing_key(_: Admin, name: str) -> None:
        artifacts.keys.distrust(name)

    return routes


def _chunks(request: Request) -> Iterator[bytes]:
    """The body, for a worker thread to read as it arrives."""
    stream = request.stream()

    async def more() -> bytes:
        return await anext(stream, b"")

    try:
        yield from iter(lambda: from_thread.run(more), b"")
    except ClientDisconnect:
        raise Invalid("the upload was cut short") from None
