"""Series queries: as JSON or a file, once or live."""

from typing import Literal

import msgspec
from fastapi import APIRouter, Request
from pydantic import Field
from starlette.responses import Response, StreamingResponse

from fleetward.api import series_live
from fleetward.api.auth import Viewer
from fleetward.api.parameters import Parameters
from fleetward.telemetry import (
    Format,
    Question,
    SeriesParameters,
    SeriesQuery,
    Telemetry,
    plain_answer,
)
from fleetward.values import Value

_MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.stream",
}
_Numbers = list[float | None] | None


class SeriesRequest(SeriesParameters):
    format: Literal["json", Format] = "json"


class Series(Value):
    """It has the lists that were asked for, each as long as `time`, and no others."""

    metric: str
    label: str | None = Field(description="Its device, or its value of `by`. Null for all devices together.")
    device: str | None = None
    group: str | None = None
    time: list[float] = Field(description="Epoch milliseconds of each reading, or of each bucket's start.")
    value: list[float | bool | str] | None = None
    digits: list[str | None] | None = Field(
        None, description="Whole numbers too big for a float, also as text."
    )
    count: list[int] | None = None
    sum: _Numbers = None
    avg: _Numbers = None
    min: _Numbers = None
    max: _Numbers = None
    first: _Numbers = None
    last: _Numbers = None
    increase: _Numbers = None


class SeriesAnswer(Value):
    """Buckets and series without readings are left out."""

    series: list[Series]
    every: str = Field(description="The step that was used.")
    start: int | None = Field(alias="from")
    end: int | None = Field(alias="to")


def download(telemetry: Telemetry, question: Question, format: Format) -> Response:
    return StreamingResponse(
        telemetry.exports.stream(question, format),
        media_type=_MEDIA_TYPES[format],
        headers={"Content-Disposition": f'attachment; filename="readings.{format}"'},
    )


def router(telemetry: Telemetry) -> APIRouter:
    routes, asked = APIRouter(), Parameters(SeriesRequest)

    def answer(query: SeriesParameters, format: Literal["json", Format]) -> Response:
        question = telemetry.series.resolve(query)
        if format != "json":
            return download(telemetry, question, format)
        found = plain_answer(question, telemetry.series.answer(question))
        return Response(msgspec.json.encode(found), media_type="application/json")

    @routes.get("/series", response_model=SeriesAnswer, openapi_extra=asked.described)
    def get_series(_: Viewer, request: Request) -> Response:
        """Readings or their aggregates, for some devices together or each apart."""
        query = asked.of(request)
        return answer(query, query.format)

    @routes.post("/series", response_model=SeriesAnswer)
    def query_series(_: Viewer, query: SeriesQuery, format: Literal["json", Format] = "json") -> Response:
        """The same, with room for a whole selection. It changes nothing."""
        return answer(query, format)

    routes.include_router(series_live.router(telemetry))
    return routes
