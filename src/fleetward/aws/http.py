"""Answers signed requests, by calling the handler method that is named after the operation.

A handler's parameters are the operation's members in snake case, and their annotations validate them.
It returns the answer's members, or bytes for an answer that is one payload.
"""

import asyncio
import inspect
import uuid
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, get_origin

import msgspec
from pydantic import ValidationError, create_model
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from fleetward.access import Access, Principal, Role
from fleetward.api.auth import AUDITED
from fleetward.api.bodies import read_body
from fleetward.api.failures import describe
from fleetward.aws import routes, sigv4
from fleetward.aws.errors import AwsError, translate
from fleetward.aws.routes import Route
from fleetward.aws.shapes import Caller, Json, Shape, compact
from fleetward.errors import FleetwardError, Forbidden, Invalid
from fleetward.limits import Limit
from fleetward.settings import Settings
from fleetward.storage import Storage

BODY_SIZE = Limit("aws_request_size", 2_000_000, "bytes in a request to the AWS API")

Handler = Callable[..., Any]

_READS = ("Describe", "Get", "List", "Search")
_CREDENTIALS = ("Certificate", "Principal", "Regist")


def find_handlers(owners: Iterable[object]) -> dict[Route, Handler]:
    """Each owner has a `service`, and a method for each of its operations."""
    return {
        route: getattr(owner, route.handler_name)
        for owner in owners
        for route in routes.ROUTES
        if route.service == getattr(owner, "service", routes.CONTROL) and hasattr(owner, route.handler_name)
    }


@cache
def request_shape(method: Handler) -> type[Shape]:
    fields: Json = {
        name: (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(method).parameters.items()
        if name not in ("self", "caller")
    }
    return create_model(method.__name__, __base__=Shape, **fields)


def authorize(route: Route, principal: Principal, thing: str | None) -> None:
    if route.service == routes.CONTROL and any(word in route.operation for word in _CREDENTIALS):
        principal.require(Role.ADMIN)
    elif route.service != routes.CONTROL and thing is not None and principal.device:
        if not principal.may_act_for(thing):
            raise Forbidden(f"this credential acts only for {principal.device!r}")
    elif route.operation.startswith(_READS) and route.service != routes.JOBS_DATA:
        principal.require(Role.VIEWER)
    elif route.operation != "Publish":  # the gateway's topic rules decide that
        principal.require(Role.OPERATOR)


class AwsApi:
    """Stands in front of the application, and takes the requests that are signed with SigV4."""

    def __init__(
        self, app: ASGIApp, owners: Iterable[object], storage: Storage, access: Access, settings: Settings
    ) -> None:
        self._app = app
        self._handlers = find_handlers(owners)
        self._storage = storage
        self._access = access
        self._settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            for name, value in scope["headers"]:
                if name == b"authorization" and value.startswith(sigv4.ALGORITHM.encode()):
                    response = await self._answer(Request(scope, receive))
                    response.headers["x-amzn-RequestId"] = str(uuid.uuid4())
                    return await response(scope, receive, send)
        return await self._app(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        service = routes.CONTROL
        try:
            signature = sigv4.parse(request)
            service = signature.service
            body = await read_body(request, BODY_SIZE)
            principal = sigv4.verify(request, body, signature, self._access, self._storage.clock())
            result = await self._call(request, service, body, principal)
        except FleetwardError as failure:
            error = translate(failure, service)
            content = msgspec.json.encode({"message": error.message, **error.details})
            return Response(content, error.http_status, {"x-amzn-ErrorType": error.name}, "application/json")
        content = result if isinstance(result, bytes) else msgspec.json.encode(compact(result or {}))
        return Response(content, media_type="application/json")

    async def _call(self, request: Request, service: str, body: bytes, principal: Principal) -> Any:
        path = request.scope["raw_path"].decode("latin-1")
        found = routes.find(service, request.method, path)
        if found is None or found[0] not in self._handlers:
            problem = f"Fleetward does not have the {service} operation {request.method} {path}"
            raise AwsError("UnknownOperationException", 400, f"{problem}; docs/aws.md lists those it has")
        route, labels = found
        authorize(route, principal, labels.get("thingName"))
        if not (
            principal.device
            or route.service == routes.JOBS_DATA
            or route.operation.startswith((*_READS, "Publish"))
        ):
            request.scope[AUDITED] = (principal, route.operation)
        handler = self._handlers[route]
        shape = request_shape(handler.__func__)  # type: ignore[attr-defined]
        try:
            arguments = dict(shape.model_validate(_members(request, body, shape) | labels))
        except ValidationError as error:
            message = describe(error).message
            raise Invalid(message.replace("Extra inputs are not permitted", "not supported")) from None
        if "caller" in handler.__annotations__:
            arguments["caller"] = Caller(principal, self._settings.public_url or str(request.base_url)[:-1])
        if asyncio.iscoroutinefunction(handler):
            return await handler(**arguments)
        return await run_in_threadpool(handler, **arguments)


def _members(request: Request, body: bytes, shape: type[Shape]) -> Json:
    members: Json = {"payload": body}
    if "payload" not in shape.model_fields:
        try:
            members = msgspec.json.decode(body or b"{}", type=Json)
        except (ValueError, RecursionError) as error:
            raise Invalid(f"the body is not a JSON object: {error}") from None
    lists = {field.alias for field in shape.model_fields.values() if get_origin(field.annotation) is list}
    for name, value in request.query_params.items():
        members[routes.QUERY_NAMES.get(name, name)] = (
            request.query_params.getlist(name) if name in lists else value
        )
    for header, name in routes.HEADER_NAMES.items():
        if header in request.headers:
            members[name] = request.headers[header]
    return members
