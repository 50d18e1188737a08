"""History in bulk: loading, export, deletion and retention."""

import asyncio
from typing import Annotated

import numpy as np
import pyarrow as pa
from fastapi import APIRouter, Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from fleetward.api.auth import Admin, Operator, Viewer
from fleetward.api.series import download
from fleetward.errors import Invalid, NotFound
from fleetward.limits import Limit
from fleetward.storage import Storage
from fleetward.telemetry import Format, ReadingScope, Retention, SeriesParameters, Telemetry, Usage, read_stream
from fleetward.values import Value

LOAD_BYTES = Limit("load_size", 256 << 20, "bytes in one request of a bulk load; send it in several")

# Each holds its body and its sorted rows in memory. Others wait with their bodies unread.
_LOADS_AT_ONCE = 2
_SECONDS_TO_SEND = 600
_ARROW_BODY = {"requestBody": {"required": True, "content": {"application/vnd.apache.arrow.stream": {}}}}


class Loaded(Value):
    readings: int


class ExportRequest(ReadingScope):
    format: Format = "csv"


def router(telemetry: Telemetry, storage: Storage) -> APIRouter:
    routes, turns = APIRouter(), asyncio.Semaphore(_LOADS_AT_ONCE)

    @routes.post("/history", openapi_extra=_ARROW_BODY)
    async def load_history(_: Operator, request: Request, timezone: str | None = None) -> Loaded:
        """Stores an Arrow IPC stream with `device`, `time`, and a column for each metric or else `metric` and `value`."""
        LOAD_BYTES.check(int(request.headers.get("content-length", 0)))
        async with turns:
            batches = read_stream(await _body(request))
            return Loaded(readings=await run_in_threadpool(telemetry.load_arrow, batches, timezone=timezone))

    @routes.get("/history", response_class=Response)
    def export_history(_: Viewer, request: Annotated[ExportRequest, Query()]) -> Response:
        """Streams raw readings as a file that can be imported again."""
        names = dict.fromkeys(request.metric or [name.partition("{")[0] if name.endswith("}") else name for name in list(telemetry.metrics.ids)])
        query = SeriesParameters.model_construct(**dict(request) | {"metric": list(names), "every": "raw", "by": "device"})
        return download(telemetry, telemetry.series.resolve(query), request.format)

    @routes.delete("/history", status_code=204)
    def delete_history(_: Admin, scope: Annotated[ReadingScope, Query()]) -> None:
        """Deletes a range for good. Without `metric`, events go too."""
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

    @routes.put("/retention")
    def set_retention(_: Admin, retention: Retention) -> Retention:
        """What is older is deleted for good, a whole day of UTC at a time."""
        telemetry.set_retention(retention)
        return retention

    return routes


async def _body(request: Request) -> pa.Buffer:
    # Pages that are never written take no memory, and one buffer lets Arrow read the columns in place.
    body, size = memoryview(np.empty(LOAD_BYTES.value, np.uint8).data), 0
    try:
        async with asyncio.timeout(_SECONDS_TO_SEND):
            async for chunk in request.stream():
                LOAD_BYTES.check(size + len(chunk))
                body[size : size + len(chunk)] = chunk
                size += len(chunk)
    except TimeoutError:
        raise Invalid(f"the body took over {_SECONDS_TO_SEND} s to arrive; send it in smaller requests") from None
    return pa.py_buffer(body[:size])
