"""History in bulk: loading, export, deletion and retention."""

import asyncio
from collections.abc import Iterator
from typing import Any

from anyio import from_thread
from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from fleetward.api.auth import Admin, Operator, Viewer
from fleetward.api.parameters import Parameters
from fleetward.api.series import download
from fleetward.errors import Invalid, NotFound
from fleetward.storage import Storage
from fleetward.telemetry import (
    Format,
    ReadingScope,
    Retention,
    SeriesParameters,
    Telemetry,
    TierUsage,
    Usage,
    read_stream,
)
from fleetward.values import Value

# Each holds two commits' worth of rows in memory. Others wait with their bodies unread.
_LOADS_AT_ONCE = 2
_BYTES_IN_A_HANDFUL = 2 << 20
_SECONDS_FOR_A_HANDFUL = 300
_ARROW_BODY = {"requestBody": {"required": True, "content": {"application/vnd.apache.arrow.stream": {}}}}


class Loaded(Value):
    readings: int


class ExportRequest(ReadingScope):
    format: Format = "csv"


def router(telemetry: Telemetry, storage: Storage) -> APIRouter:
    routes, turns = APIRouter(), asyncio.Semaphore(_LOADS_AT_ONCE)
    exported, deleted = Parameters(ExportRequest), Parameters(ReadingScope)

    @routes.post("/history", openapi_extra=_ARROW_BODY)
    async def load_history(_: Operator, request: Request, timezone: str | None = None) -> Loaded:
        """Stores an Arrow IPC stream: `device`, `time`, and a column a metric or `metric` and `value`."""
        async with turns:
            batches = read_stream(_chunks(request))
            return Loaded(readings=await run_in_threadpool(telemetry.load_arrow, batches, timezone=timezone))

    @routes.get("/history", response_class=Response, openapi_extra=exported.described)
    def export_history(_: Viewer, request: Request) -> Response:
        """Streams raw readings as a file that can be imported again."""
        asked = exported.of(request)
        raw: dict[str, Any] = {
            "metric": asked.metric or telemetry.metrics.untagged(),
            "every": "raw",
            "by": "device",
        }
        query = SeriesParameters.model_construct(**dict(asked) | raw)
        return download(telemetry, telemetry.series.resolve(query), asked.format)

    @routes.delete("/history", status_code=204, openapi_extra=deleted.described)
    def delete_history(_: Admin, request: Request) -> None:
        """Deletes a range for good. Without `metric`, events go too."""
        scope = deleted.of(request)
        if scope.start is None or scope.end is None:
            raise Invalid("say which range to delete, with both `from` and `to`")
        for name in scope.metric:
            if not telemetry.metrics.matching(name):
                raise NotFound(f"there is no metric {name!r}, so nothing was deleted")
        metrics = telemetry.metrics.named(scope.metric) if scope.metric else None
        telemetry.delete(telemetry.series.devices(scope), metrics, *scope.range(storage.clock()))

    @routes.get("/history/usage")
    def history_usage(_: Viewer) -> Usage:
        return telemetry.usage()

    @routes.get("/retention")
    def get_retention(_: Viewer) -> Retention:
        return telemetry.retention

    @routes.post("/retention/preview")
    def preview_retention(_: Viewer, retention: Retention) -> list[TierUsage]:
        """For each tier, at most how much it would delete now. Nothing is deleted."""
        return telemetry.expiring(retention)

    @routes.put("/retention")
    def set_retention(_: Admin, retention: Retention, was: str | None = None) -> Retention:
        """What is older is deleted for good, a whole day of UTC at a time.

        `was` is the retention that the caller read, as JSON. If it has changed since, nothing is set.
        """
        telemetry.set_retention(retention, None if was is None else Retention.model_validate_json(was))
        return retention

    return routes


def _chunks(request: Request) -> Iterator[bytes]:
    """The body, for a thread to read."""
    body = request.stream()

    async def some() -> list[bytes]:
        chunks, size = [], 0
        try:
            async with asyncio.timeout(_SECONDS_FOR_A_HANDFUL):
                while size < _BYTES_IN_A_HANDFUL and (chunk := await anext(body, b"")):
                    chunks.append(chunk)
                    size += len(chunk)
        except (TimeoutError, ClientDisconnect):
            raise Invalid("the body stopped arriving before its end") from None
        return chunks

    while chunks := from_thread.run(some):
        yield from chunks
