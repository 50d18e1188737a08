"""The rules of routes that a device may call for itself. Their paths name it as `{device}`."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Request

from fleetward.access import Principal, Role
from fleetward.api.auth import AUDITED, authenticate


def _rule(role: Role) -> Callable[[Request], Awaitable[Principal]]:
    async def check(request: Request) -> Principal:
        principal = authenticate(request)
        if principal.device != request.path_params["device"]:
            principal.require(role)
            request.scope[AUDITED] = (principal, request.method)
        return principal

    return check


DeviceOrViewer = Annotated[Principal, Depends(_rule(Role.VIEWER))]
DeviceOrOperator = Annotated[Principal, Depends(_rule(Role.OPERATOR))]
