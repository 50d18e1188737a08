"""Readings and events by HTTP, the time, and the state of ingest."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, Request

from fleetward import times
from fleetward.api import refused
from fleetward.api.auth import Sender, Viewer
from fleetward.api.uploads import Uploads, sender_of
from fleetward.ingest import Intake
from fleetward.mqtt import Gateway
from fleetward.settings import Settings
from fleetward.storage import Storage
from fleetward.values import Instant, Value


class Stored(Value):
    readings: int


class Time(Value):
    ts: int
    time: Instant


class IngestStatus(Value):
    """The counts are of all nodes, each since it started. A line of line protocol counts as a message."""

    readings: int
    messages: int
    refused: int
    connections: int
    mqtt_port: int


def _takes(example: dict[str, Any]) -> dict[str, Any]:
    schema = {"anyOf": [{"type": "object"}, {"type": "array", "items": {"type": "object"}}]}
    return {
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": schema, "example": example}},
        }
    }


def router(settings: Settings, storage: Storage, intake: Intake, gateway: Gateway) -> APIRouter:
    routes = APIRouter()
    routes.include_router(refused.router(intake))
    uploads = Uploads()
    counts = storage.remote(
        "ingest-counts", lambda: asdict(intake.counters) | {"connections": gateway.connection_count}
    )

    @routes.post(
        "/telemetry", openapi_extra=_takes({"device": "pump-1", "ts": 1780000000000, "rotations": 23.66})
    )
    async def post_telemetry(request: Request, principal: Sender) -> Stored:
        """Stores an object or an array of them. One bad row refuses them all."""
        async with uploads.body(request, principal) as body:
            return Stored(readings=await intake.post_json(body, sender_of(principal)))

    @routes.post("/events", openapi_extra=_takes({"device": "pump-1", "type": "door_opened"}))
    async def post_events(request: Request, principal: Sender) -> Stored:
        """Stores an event or an array of them. One bad row refuses them all."""
        async with uploads.body(request, principal) as body:
            return Stored(readings=await intake.post_json(body, sender_of(principal), events=True))

    @routes.get("/time")
    async def get_time(_: Sender) -> Time:
        """The server's time, for devices without a clock. `ts` is in epoch milliseconds."""
        now = storage.clock()
        return Time(ts=now // times.MILLISECOND, time=now)

    @routes.get("/ingest")
    def get_ingest_status(_: Viewer) -> IngestStatus:
        total = Counter[str]()
        for of_a_node in counts.everywhere():
            total.update(of_a_node)
        return IngestStatus(**total, mqtt_port=settings.mqtt_port)

    return routes
