"""Serves the web console's bundle, which `npm run build` makes from `console/`."""

import gzip
import mimetypes
from functools import cache
from pathlib import Path

from fastapi import APIRouter, Request, Response

from fleetward.errors import NotFound

BUNDLE = Path(__file__).with_name("static")
#: The console's own paths, as in `console/src/shell/sections.ts`.
SECTIONS = ("dashboards", "devices", "models", "rollouts", "alarms", "settings", "access")
#: The component library sets its theme through style elements. Scripts come from the bundle alone.
POLICY = (
    "default-src 'self'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


@cache
def _compressed(content: bytes) -> bytes:
    return gzip.compress(content, 6, mtime=0)


def _send(request: Request, file: Path, caching: str) -> Response:
    if not file.is_file():
        raise NotFound(f"the console has no file {file.name}")
    content = file.read_bytes()
    headers = {
        "Cache-Control": caching,
        "Content-Security-Policy": POLICY,
        "Referrer-Policy": "same-origin",
        "Vary": "Accept-Encoding",
        "X-Content-Type-Options": "nosniff",
    }
    if file.suffix != ".woff2" and "gzip" in request.headers.get("accept-encoding", ""):
        content, headers["Content-Encoding"] = _compressed(content), "gzip"
    return Response(content, headers=headers, media_type=mimetypes.guess_type(file)[0])


def router() -> APIRouter:
    routes = APIRouter()

    def page(request: Request) -> Response:
        return _send(request, BUNDLE / "index.html", "no-cache")

    for path in ("/", *(f"/{section}{rest}" for section in SECTIONS for rest in ("", "/{rest:path}"))):
        routes.add_api_route(path, page, methods=["GET", "HEAD"])

    @routes.get("/assets/{name}")
    def asset(name: str, request: Request) -> Response:
        # An asset's name holds a hash of its content.
        return _send(request, BUNDLE / "assets" / name, "public, max-age=31536000, immutable")

    return routes
