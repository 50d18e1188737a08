"""Signing a browser in and out."""

from fastapi import APIRouter, Request, Response

from fleetward.access import Access, Principal, Role
from fleetward.access.sessions import SESSION_LIFETIME
from fleetward.api.auth import COOKIE, Viewer, authenticate, check_origin
from fleetward.errors import Invalid
from fleetward.settings import Settings
from fleetward.storage import Storage, Transaction
from fleetward.times import SECOND
from fleetward.values import Value


class SignIn(Value):
    """Give one of the two."""

    key: str | None = None
    link: str | None = None


class Session(Value):
    name: str
    role: Role


class SignInLink(Value):
    url: str


def router(storage: Storage, access: Access, settings: Settings) -> APIRouter:
    routes = APIRouter()

    @routes.post("/auth/session")
    async def sign_in(given: SignIn, request: Request, response: Response) -> Session:
        check_origin(request)
        if link := given.link:
            credential = await storage.state.write(lambda tx: access.sessions.use_link(tx, link))
            principal = access.signing_secret(credential)[0]
        elif given.key:
            principal = access.authenticate_token(given.key.strip())
        else:
            raise Invalid("give a key or a link")
        principal.require(Role.VIEWER)
        token = await storage.state.write(lambda tx: access.sessions.open(tx, principal.credential))
        secure = request.url.scheme == "https"
        response.set_cookie(
            COOKIE,
            token,
            SESSION_LIFETIME // SECOND,
            path="/api",
            secure=secure,
            httponly=True,
            samesite="strict",
        )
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
    return Session(name=principal.name, role=principal.role)
