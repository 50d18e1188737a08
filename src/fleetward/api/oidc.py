"""Signing in through an OpenID Connect provider."""

import json
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import quote

import httpx
from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import RedirectResponse, Response

from fleetward.access import Access, Principal, Role
from fleetward.access.users import NewUser
from fleetward.api.sessions import set_cookie, start_session
from fleetward.errors import AlreadyExists, FleetwardError, Forbidden, NotFound, Unauthenticated, Unavailable
from fleetward.settings import Settings
from fleetward.storage import Storage

#: Holds the state, nonce and code verifier between leaving for the provider and coming back.
ATTEMPT_COOKIE = "fleetward_attempt"
ATTEMPT_SECONDS = 600


def router(storage: Storage, access: Access, settings: Settings) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    @cache
    def provider() -> Any:
        if not settings.oidc_issuer:
            raise NotFound("this server has no FLEETWARD_OIDC_ISSUER")
        from authlib.integrations.starlette_client import OAuth

        secret = settings.oidc_client_secret
        return OAuth().register(
            "provider",
            client_id=settings.oidc_client_id,
            client_secret=secret.get_secret_value() if secret else None,
            server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"scope": "openid email", "code_challenge_method": "S256"},
        )

    async def identify(request: Request) -> str:
        from authlib.common.errors import AuthlibBaseError
        from joserfc.errors import JoseError

        request.scope["session"] = {}
        with suppress(FleetwardError):
            request.scope["session"] = json.loads(
                storage.secrets.decrypt(request.cookies.get(ATTEMPT_COOKIE, ""))
            )
        try:
            claims = (await provider().authorize_access_token(request)).get("userinfo", {})
        except (AuthlibBaseError, JoseError, httpx.HTTPError, ValueError) as error:
            raise Unauthenticated(f"the provider did not confirm who you are: {error}") from None
        if not claims.get("email") or claims.get("email_verified") not in (True, "true"):
            raise Forbidden("the provider gave no verified e-mail address")
        return str(claims["email"])

    def admit(email: str) -> Principal:
        with suppress(Unauthenticated):
            return access.users.holder(email).principal
        if settings.oidc_role is None:
            raise Forbidden(f"{email} is not a user of this server; an admin can add you")
        with suppress(AlreadyExists):
            access.users.create(NewUser.model_validate({"name": email, "role": Role(settings.oidc_role)}))
        return access.users.holder(email).principal

    @routes.get("/auth/oidc")
    async def leave(request: Request) -> Response:
        request.scope["session"] = {}
        base = (settings.public_url or str(request.base_url)).rstrip("/")
        try:
            response: Response = await provider().authorize_redirect(
                request, f"{base}/api/v1/auth/oidc/callback"
            )
        except httpx.HTTPError as error:
            raise Unavailable(f"cannot reach the OpenID provider: {error}") from None
        attempt = storage.secrets.encrypt(json.dumps(request.session))
        set_cookie(request, response, ATTEMPT_COOKIE, attempt, ATTEMPT_SECONDS, "lax")
        return response

    @routes.get("/auth/oidc/callback")
    async def come_back(request: Request) -> Response:
        response = RedirectResponse("/", 303)
        try:
            await start_session(request, response, await run_in_threadpool(admit, await identify(request)))
        except FleetwardError as error:
            response = RedirectResponse(f"/#error={quote(error.message)}", 303)
        response.delete_cookie(ATTEMPT_COOKIE, path="/api")
        return response

    return routes
