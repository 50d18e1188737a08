"""The routes. Clients take any status but 200 for an error, so feedback is answered with 200 too."""

from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from fleetward.access import Access, Principal
from fleetward.api.bodies import read_body
from fleetward.api.file_transfer import FileTransfer
from fleetward.errors import Forbidden, NotFound, Unauthenticated
from fleetward.fleet import Fleet, check_device_name
from fleetward.hawkbit import messages
from fleetward.hawkbit.controllers import Controllers
from fleetward.limits import Limit
from fleetward.rollouts import Rollouts
from fleetward.rollouts.artifacts import Artifact, Artifacts
from fleetward.settings import Settings
from fleetward.storage import Storage, Transaction

BODY_SIZE = Limit("hawkbit_body_size", 2**20, "bytes in a hawkBit device's request")
_ROOT = "/{tenant}/controller/v1/{device}"


async def _authenticate(request: Request, device: str) -> Principal:
    access: Access = request.app.state.access
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme not in ("TargetToken", "GatewayToken"):
        raise Unauthenticated(
            "send `Authorization: TargetToken ID:SECRET`, or a key as `GatewayToken ID:SECRET`"
        )
    principal = access.authenticate_token(token.strip())
    if not principal.may_act_for(device):
        raise Forbidden(f"{principal.name} may not act for {device}")
    check_device_name(device)
    return principal


Caller = Annotated[Principal, Depends(_authenticate)]
Action = Annotated[int, Path(ge=0, lt=2**63)]


def router(
    storage: Storage, settings: Settings, fleet: Fleet, artifacts: Artifacts, rollouts: Rollouts
) -> APIRouter:
    routes = APIRouter(prefix=_ROOT)
    controllers, write = Controllers(fleet, rollouts), storage.state.write
    minutes, seconds = divmod(round(settings.hawkbit_poll), 60)
    sleep = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"

    def link(request: Request, *parts: object) -> dict[str, str]:
        names = (request.path_params["tenant"], "controller", "v1", request.path_params["device"], *parts)
        path = "/".join(quote(str(name), safe=":") for name in names)
        return {"href": f"{artifacts.base_url(str(request.base_url))}/{path}"}

    @routes.get("")
    @routes.get("/")
    async def poll(caller: Caller, device: str, request: Request) -> Response:
        news = await write(lambda tx: controllers.poll(tx, device, caller.may_create_devices))
        links = {"configData": link(request, "configData")} if news.wants_attributes else {}
        if news.deploy:
            links["deploymentBase"] = link(request, "deploymentBase", news.deploy.id)
        elif news.cancel:
            links["cancelAction"] = link(request, "cancelAction", news.cancel.id)
        return JSONResponse({"config": {"polling": {"sleep": sleep}}, "_links": links})

    @routes.put("/configData")
    async def configure(caller: Caller, device: str, request: Request) -> Response:
        config = messages.read(messages.ConfigData, await read_body(request, BODY_SIZE))
        await write(lambda tx: controllers.configure(tx, device, config, caller.may_create_devices))
        return Response()

    @routes.get("/deploymentBase/{action}")
    async def deployment(_: Caller, device: str, action: Action, request: Request) -> Response:
        execution = await write(lambda tx: controllers.deployment(tx, device, action))
        artifact = artifacts.get(str(execution.artifact))
        token = rollouts.document(execution)["artifact"]["url"].split("/")[-2]
        file = link(request, "softwaremodules", action, "artifacts", artifact.filename)["href"]
        content, md5sum = {"href": f"{file}?link={token}"}, {"href": f"{file}.MD5SUM?link={token}"}
        # A client without TLS looks only for `download-http`; the others take whichever is there.
        suffix = "" if file.startswith("https:") else "-http"
        described: dict[str, Any] = artifact.model_dump(include={"filename", "size"}) | {
            "hashes": artifact.model_dump(include={"sha1", "md5", "sha256"}),
            "_links": {"download": content, f"download{suffix}": content, f"md5sum{suffix}": md5sum},
        }
        chunk = {
            "part": "os" if artifact.part == "firmware" else "bApp",
            "name": artifact.part,
            "version": artifact.version or artifact.sha256[:12],
            "artifacts": [described],
        }
        return JSONResponse(
            {"id": str(action), "deployment": {"download": "forced", "update": "forced", "chunks": [chunk]}}
        )

    @routes.post("/deploymentBase/{action}/feedback")
    async def feedback(_: Caller, device: str, action: Action, request: Request) -> Response:
        state = messages.read(messages.Feedback, await read_body(request, BODY_SIZE)).status
        await write(lambda tx: controllers.feedback(tx, device, action, state))
        return Response()

    @routes.get("/cancelAction/{action}")
    async def cancellation(_: Caller, device: str, action: Action) -> Response:
        await write(lambda tx: controllers.cancellation(tx, device, action))
        return JSONResponse({"id": str(action), "cancelAction": {"stopId": str(action)}})

    @routes.post("/cancelAction/{action}/feedback")
    async def cancel_feedback(_: Caller, device: str, action: Action, request: Request) -> Response:
        state = messages.read(messages.Feedback, await read_body(request, BODY_SIZE)).status
        await write(lambda tx: controllers.cancel_feedback(tx, device, action, state))
        return Response()

    @routes.api_route("/softwaremodules/{action}/artifacts/{filename}", methods=["GET", "HEAD"])
    async def download(
        device: str, action: Action, filename: str, request: Request, link: str = ""
    ) -> Response:
        """The device's credential outlasts the link, since clients resume with the old one."""
        claim = None if "authorization" in request.headers or not link else artifacts.unseal(link)
        if claim is None:
            await _authenticate(request, device)
        elif claim.device != fleet.names.id_of(device):
            raise Forbidden("this download link is for another device")

        def fetch(tx: Transaction) -> Artifact:
            execution = controllers.deployment(tx, device, action)
            artifact = artifacts.get(str(execution.artifact))
            if claim and claim.rollout != execution.rollout:
                raise Forbidden("this download link is for another update")
            if filename not in (artifact.filename, f"{artifact.filename}.MD5SUM"):
                raise NotFound(f"action {action} has no file {filename!r}")
            if filename == artifact.filename and request.method == "GET":
                controllers.download(tx, execution)
            return artifact

        artifact = await write(fetch)
        if filename != artifact.filename:
            return PlainTextResponse(f"{artifact.md5}  {artifact.filename}\n")
        return FileTransfer(request, artifacts, artifact)

    return routes
