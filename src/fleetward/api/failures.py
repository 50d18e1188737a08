"""Every failure leaves the native API as `{"error": {"code", "message", "details"}}`."""

from fastapi import FastAPI
from fastapi.encoders import jsonable_encoder
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response

from fleetward.errors import FleetwardError, Invalid


def answer(error: FleetwardError, status: int | None = None) -> Response:
    body = {"code": error.code, "message": error.message, "details": jsonable_encoder(error.details)}
    return JSONResponse({"error": body}, status or error.status)


def describe(error: RequestValidationError | ValidationError) -> Invalid:
    """Names each field at fault, and never repeats its value, which may be a secret."""
    faults = []
    for fault in error.errors()[:20]:
        place = ".".join(str(part) for part in fault["loc"] if part != "body") or "the body"
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "json_invalid":
            place, message = "the body", f"not valid JSON ({fault['ctx']['error']})"
        faults.append(f"{place}: {message}")
    return Invalid("; ".join(faults))


async def _handle(_: HTTPConnection, error: Exception) -> Response:
    if isinstance(error, RequestValidationError | ValidationError):
        return answer(describe(error))
    if isinstance(error, HTTPException):
        code = {404: "not_found", 413: "limit_exceeded"}.get(error.status_code, "invalid")
        return JSONResponse(
            {"error": {"code": code, "message": error.detail, "details": {}}}, error.status_code
        )
    assert isinstance(error, FleetwardError)
    return answer(error)


def install(app: FastAPI) -> None:
    for kind in (FleetwardError, RequestValidationError, ValidationError, HTTPException):
        app.add_exception_handler(kind, _handle)
