"""FastAPI reads a body before it runs the route's rule, so sender and size are checked here first."""

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fleetward.access import Principal, Role
from fleetward.api import failures, json_text
from fleetward.api.auth import authenticate
from fleetward.errors import FleetwardError, Invalid
from fleetward.limits import Limit

PREFIX = "/api/v1/"
OPEN = f"{PREFIX}auth/"
#: These check their rule first, and then read the body as a stream under limits of their own.
STREAMED = {f"{PREFIX}{name}" for name in ("telemetry", "events", "history", "artifacts")}

OPEN_SIZE = Limit("sign_in_size", 16_384, "bytes in a request that needs no credential")
DEVICE_SIZE = Limit("device_request_size", 1_000_000, "bytes in a device's request, other than readings")
REQUEST_SIZE = Limit("request_size", 64_000_000, "bytes of JSON in a request")
UPLOAD_SIZE = Limit("upload_size", 2**31, "bytes in an uploaded file")


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].startswith(PREFIX) and scope["path"] not in STREAMED:
            try:
                receive = _admit(HTTPConnection(scope), receive)
            except FleetwardError as error:
                return await failures.answer(error)(scope, receive, send)
        return await self._app(scope, receive, send)


def _admit(request: HTTPConnection, receive: Receive) -> Receive:
    # PostgreSQL cannot hold or compare a NUL.
    if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
        raise Invalid("the address holds a NUL character")
    if request.scope["method"] == "GET":
        return receive
    limit = (
        OPEN_SIZE if request.scope["path"].startswith(OPEN) else _limit_for(request, authenticate(request))
    )
    limit.check(int(request.headers.get("content-length", 0)))
    size, chunks = 0, []
    is_json = "json" in request.headers.get("content-type", "json").partition(";")[0].lower()

    async def capped() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > limit.value:
            raise HTTPException(413, limit.exceeded().message)  # FastAPI lets no other error out of a body
        if is_json:
            chunks.append(message.get("body", b""))
            if not message.get("more_body"):
                await json_text.check(b"".join(chunks))
                chunks.clear()
        return message

    return capped


def _limit_for(request: HTTPConnection, principal: Principal) -> Limit:
    if principal.allows(Role.OPERATOR) and request.headers.get("content-type", "").startswith("multipart/"):
        return UPLOAD_SIZE
    return REQUEST_SIZE if principal.allows(Role.VIEWER) else DEVICE_SIZE
