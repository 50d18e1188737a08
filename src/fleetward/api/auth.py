"""The rules that routes name: who may call them. They work on WebSockets too."""

from collections.abc import Awaitable, Callable
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends
from starlette.requests import HTTPConnection

from fleetward.access import Access, Principal, Role
from fleetward.errors import Forbidden, Unauthenticated

COOKIE = "fleetward_session"
#: The key under which a request's scope says who is making which change.
AUDITED = "fleetward.audited"


def authenticate(connection: HTTPConnection) -> Principal:
    access: Access = connection.app.state.access
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return access.authenticate_token(token.strip())
    if COOKIE not in connection.cookies:
        raise Unauthenticated("send a key as `Authorization: Bearer ID:SECRET`")
    check_origin(connection)
    return access.authenticate_session(connection.cookies[COOKIE])


def check_origin(connection: HTTPConnection) -> None:
    """Refuses what another site's page makes a browser send. SameSite alone lets other ports through."""
    origin = connection.headers.get("origin")
    own = (connection.headers.get("host"), urlsplit(connection.app.state.settings.base_url).netloc)
    if origin is not None and origin.partition("://")[2] not in own:
        raise Forbidden(f"a page at {origin} may not use this session")


def _rule(role: Role, or_its_device: bool = False) -> Callable[[HTTPConnection], Awaitable[Principal]]:
    async def check(connection: HTTPConnection) -> Principal:
        principal = authenticate(connection)
        if or_its_device and principal.device == connection.path_params["device"]:
            return principal
        if not (role == Role.INGEST and principal.device):
            principal.require(role)
        if role not in (Role.VIEWER, Role.INGEST):
            connection.scope[AUDITED] = (principal, connection.scope.get("method"))
        return principal

    return check


Viewer = Annotated[Principal, Depends(_rule(Role.VIEWER))]
Operator = Annotated[Principal, Depends(_rule(Role.OPERATOR))]
Admin = Annotated[Principal, Depends(_rule(Role.ADMIN))]
Provisioner = Annotated[Principal, Depends(_rule(Role.PROVISION))]
#: Anyone who may send readings, a device too: the route must check `may_send_for`.
Sender = Annotated[Principal, Depends(_rule(Role.INGEST))]
#: For routes that a device may call for itself. Their paths name it as `{device}`.
DeviceOrViewer = Annotated[Principal, Depends(_rule(Role.VIEWER, or_its_device=True))]
DeviceOrOperator = Annotated[Principal, Depends(_rule(Role.OPERATOR, or_its_device=True))]
