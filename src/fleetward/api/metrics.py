"""The list of metrics, the latest readings, and events."""

from typing import Any, Literal

import msgspec
import numpy as np
from fastapi import APIRouter, Request
from pydantic import Field
from pyroaring import FrozenBitMap

from fleetward import times
from fleetward.api.auth import Operator, Viewer
from fleetward.api.parameters import Parameters
from fleetward.fleet import Fleet, page
from fleetward.readings import Readings
from fleetward.storage import Storage
from fleetward.telemetry import (
    Devices,
    Metric,
    MetricEdit,
    Scope,
    Several,
    Telemetry,
    digits_of,
    milliseconds,
    plain_values,
)
from fleetward.values import Value


class MetricsRequest(Devices):
    events: bool = Field(False, description="Lists the types of event instead.")
    search: str = Field("", description="Text in the name or label, in either case.")
    after: str = ""
    limit: int = Field(1000, ge=1, le=10_000)


class MetricPage(Value):
    metrics: list[Metric]
    next: str | None = Field(description="`after` for the next page.")


class LatestRequest(Devices):
    metric: Several = Field([], description="By default, all.")
    top: int | None = Field(None, ge=1, le=10_000, description="Keeps so many of the numbers, ranked.")
    order: Literal["highest", "lowest"] = "highest"
    after: int = Field(0, ge=0, lt=2**32)
    limit: int = Field(1000, ge=1, le=10_000, description="Devices on a page.")


class Reading(Value):
    device: str
    metric: str
    time: int | float = Field(description="Epoch milliseconds.")
    value: bool | int | float | str
    digits: str | None = Field(description="A whole number too big for a float, also as text.")


class LatestPage(Value):
    readings: list[Reading]
    next: int | None = Field(description="`after` for the next page.")


class EventsRequest(Scope):
    type: Several = Field([], description="By default, all.")
    limit: int = Field(
        100, ge=1, le=10_000, description="Events at one instant stay on one page, even beyond this."
    )


class Event(Value):
    device: str
    type: str
    time: int | float = Field(description="Epoch milliseconds.")
    data: dict[str, Any]


class EventPage(Value):
    events: list[Event]
    next: str | None = Field(description="`to` for the next, older page.")


_METRICS, _LATEST, _EVENTS = Parameters(MetricsRequest), Parameters(LatestRequest), Parameters(EventsRequest)


def router(telemetry: Telemetry, fleet: Fleet, storage: Storage) -> APIRouter:
    routes, metrics = APIRouter(), telemetry.metrics

    def rows(found: Readings) -> list[tuple[str, str, Any, Any]]:
        values = plain_values({"value": found.value, "kind": found.kind, "text": found.text}).tolist()
        columns = (
            fleet.names.names_of(found.device.tolist()),
            found.metric.tolist(),
            milliseconds(found.time),
            values,
        )
        return [
            (device, metrics.get(metric).name, time, value)
            for device, metric, time, value in zip(*columns, strict=True)
            if device
        ]

    @routes.get("/metrics", openapi_extra=_METRICS.described)
    def list_metrics(_: Viewer, request: Request) -> MetricPage:
        """All metrics by name, or those that some devices have."""
        asked = _METRICS.of(request)
        found = metrics.all()
        if asked.names_any:
            found = [
                metrics.get(id)
                for id in np.unique(telemetry.latest(telemetry.series.devices(asked)).metric).tolist()
            ]
        text = asked.search.casefold()
        found = [
            metric
            for metric in sorted(found, key=lambda metric: metric.name)
            if metric.is_event == asked.events
            and metric.name > asked.after
            and text in f"{metric.name}\n{metric.label or ''}".casefold()
        ]
        return MetricPage(
            metrics=found[: asked.limit],
            next=found[asked.limit - 1].name if found[asked.limit :] else None,
        )

    @routes.patch("/metrics/{name:path}")
    async def edit_metric(_: Operator, name: str, edit: MetricEdit) -> Metric:
        """Sets a metric's unit or label."""
        return await storage.state.write(lambda tx: metrics.edit(tx, name, edit))

    @routes.get("/latest", openapi_extra=_LATEST.described)
    def latest_readings(_: Viewer, request: Request) -> LatestPage:
        """The reading with the greatest time of each series."""
        asked = _LATEST.of(request)
        devices, ids, following = telemetry.series.devices(asked), metrics.named(asked.metric), None
        if asked.top:
            found = telemetry.latest(devices, ids)
            found = found[~np.isnan(found.value)]
            found = found[
                np.argsort(-found.value if asked.order == "highest" else found.value, kind="stable")[
                    : asked.top
                ]
            ]
        else:
            some = page(devices, asked.limit, after=asked.after)
            following = some[-1] if some and some[-1] != devices.max() else None
            found = telemetry.latest(FrozenBitMap(some), ids)
            found = found[np.argsort(found.device, kind="stable")]
        readings = [
            Reading(device=device, metric=metric, time=time, value=value, digits=digits_of(value))
            for device, metric, time, value in rows(found)
        ]
        return LatestPage(readings=readings, next=following)

    @routes.get("/events", openapi_extra=_EVENTS.described)
    def list_events(_: Viewer, request: Request) -> EventPage:
        """Events, newest first."""
        asked = _EVENTS.of(request)
        ids = filter(None, (metrics.id_of(name, True) for name in asked.type or list(metrics.event_ids)))
        found = telemetry.newest(
            telemetry.series.devices(asked), ids, *asked.range(storage.clock()), asked.limit
        )
        events = [
            Event(device=device, type=name, time=time, data=msgspec.json.decode(text))
            for device, name, time, text in rows(found)
        ]
        return EventPage(
            events=events,
            next=times.format_instant(int(found.time[-1])) if len(found) >= asked.limit else None,
        )

    return routes
