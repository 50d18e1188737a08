"""Signing a browser in and out."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from fleetward.access import Access, Principal, Role, audit
from fleetward.access.sessions import SESSION_LIFETIME
from fleetward.access.users import PREFIX
from fleetward.api.auth import COOKIE, Viewer, authenticate, check_origin
from fleetward.errors import Invalid
from fleetward.settings import Settings
from fleetward.storage import Storage, Transaction
from fleetward.times import SECOND
from fleetward.values import Value


class SignIn(Value):
    """Give a name and a password, or a key, or a link."""

    name: str | None = None
    password: str | None = None
    key: str | None = None
    link: str | None = None


class Session(Value):
    name: str
    role: Role
    is_user: bool


class SignInMethods(Value):
    openid_connect: bool


class SignInLink(Value):
    url: str


def set_cookie(
    request: Request,
    response: Response,
    name: str,
    value: str,
    seconds: int,
    same_site: Literal["lax", "strict"],
) -> None:
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(name, value, seconds, path="/api", secure=secure, httponly=True, samesite=same_site)


async def start_session(request: Request, response: Response, principal: Principal) -> None:
    principal.require(Role.VIEWER)

    def start(tx: Transaction) -> str:
        audit.record(tx, principal, request.client.host if request.client else "", "sign in", {})
        return str(request.app.state.access.sessions.open(tx, principal.credential))

    token = await request.app.state.storage.state.write(start)
    set_cookie(request, response, COOKIE, token, SESSION_LIFETIME // SECOND, "strict")


def router(storage: Storage, access: Access, settings: Settings) -> APIRouter:
    routes = APIRouter()

    def identify(given: SignIn) -> Principal:
        if link := given.link:
            return access.principal_of(storage.state.run(lambda tx: access.sessions.use_link(tx, link)))
        if given.key:
            return access.authenticate_token(given.key.strip())
        if given.name and given.password:
            return access.users.check_password(given.name.strip(), given.password)
        raise Invalid("give a name and a password, or a key")

    @routes.get("/auth/methods")
    async def list_sign_in_methods() -> SignInMethods:
        return SignInMethods(openid_connect=bool(settings.oidc_issuer))

    @routes.post("/auth/session")
    async def sign_in(given: SignIn, request: Request, response: Response) -> Session:
        check_origin(request)
        principal = await run_in_threadpool(identify, given)
        await start_session(request, response, principal)
        return _session(principal)

    @routes.get("/auth/session")
    async def read_session(request: Request) -> Session:
        return _session(authenticate(request))

    @routes.delete("/auth/session", status_code=204)
    async def sign_out(request: Request, response: Response) -> None:
        check_origin(request)
        await storage.state.write(lambda tx: access.sessions.close(tx, request.cookies.get(COOKIE, "")))
        response.delete_cookie(COOKIE, path="/api")

    @routes.post("/sign-in-links")
    async def make_sign_in_link(principal: Viewer, request: Request) -> SignInLink:
        """A link that opens the console as the caller, once, within an hour."""

        def make(tx: Transaction) -> str:
            return access.sessions.open(tx, principal.credential, is_link=True)

        base = (settings.public_url or str(request.base_url)).rstrip("/")
        return SignInLink(url=f"{base}/#link={await storage.state.write(make)}")

    return routes


def _session(principal: Principal) -> Session:
    return Session(name=principal.name, role=principal.role, is_user=principal.credential.startswith(PREFIX))
