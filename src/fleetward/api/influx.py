"""InfluxDB's two write routes, with its ways of passing a token and its shapes of error."""

import base64

import numpy as np
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from fleetward.access import Access, Principal, Role
from fleetward.api.uploads import Uploads, sender_of
from fleetward.errors import FleetwardError, Invalid, Unauthenticated
from fleetward.ingest import Intake, Outcome
from fleetward.settings import Settings

_CAUSES_SHOWN = 10
_CODES = {401: "unauthorized", 403: "forbidden", 413: "request too large", 503: "unavailable"}
_HEADERS = {"X-Influxdb-Version": "1.8-compatible"}


def router(settings: Settings, access: Access, intake: Intake) -> APIRouter:
    routes, uploads = APIRouter(), Uploads()

    @routes.post("/write")
    @routes.post("/api/v2/write")
    async def write(request: Request) -> Response:
        try:
            principal = _authenticate(access, request)
            if principal.device is None:
                principal.require(Role.INGEST)
            precision = request.query_params.get("precision") or "ns"
            device_tag = request.query_params.get("device_tag") or settings.influx_device_tag
            async with uploads.body(request, principal) as body:
                outcome = await intake.post_lines(body, sender_of(principal), precision, device_tag)
            if outcome.refusals.count:
                raise _explain(outcome)
        except FleetwardError as error:
            answer = {
                "error": error.message,
                "code": _CODES.get(error.status, "invalid"),
                "message": error.message,
            }
            return JSONResponse(answer, error.status, _HEADERS)
        return Response(status_code=204, headers=_HEADERS)

    @routes.api_route("/ping", methods=["GET", "HEAD"])
    async def ping() -> Response:
        return Response(status_code=204, headers=_HEADERS)

    return routes


def _authenticate(access: Access, request: Request) -> Principal:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() in ("token", "bearer"):
        return access.authenticate_token(token.strip())
    if scheme.lower() == "basic":
        try:
            user, _, password = base64.b64decode(token).decode().partition(":")
        except ValueError:
            raise Unauthenticated("the Basic authorization is not base64 of ID:SECRET") from None
    elif "p" in request.query_params:
        user, password = request.query_params.get("u", ""), request.query_params["p"]
    else:
        raise Unauthenticated(
            "send a key as `Authorization: Token ID:SECRET`, or as a user name and password"
        )
    try:
        return access.authenticate(user, password)
    except Unauthenticated:
        return access.authenticate_token(password)  # InfluxDB 2 takes a whole token under any user name


def _explain(outcome: Outcome) -> FleetwardError:
    refusals = outcome.refusals
    lines = np.flatnonzero(refusals.refused)[:_CAUSES_SHOWN].tolist()
    causes = [cause for line in lines if (cause := refusals.cause(line))]
    text = "\n".join(cause.message for cause in causes)
    if not outcome.readings:
        return type(causes[0])(f"nothing was written: {text}")
    # InfluxDB's clients know these first words, and do not send the batch again.
    return Invalid(
        f"partial write: {refusals.count:,} of {len(refusals.refused):,} lines were refused: {text}"
    )
