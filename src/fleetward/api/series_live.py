"""Live series over a WebSocket.

`{"id": ID, "query": {…}}` subscribes, in place of any earlier query with that id, and `{"id": ID}`
unsubscribes. Each message back has that `id` and a `type`: `answer` replaces all, `update` replaces or adds
the buckets that it holds, and `error` says why there is no answer for now.
"""

import asyncio
from contextlib import suppress

import msgspec
from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from pydantic import Field, ValidationError

from fleetward import telemetry as readings
from fleetward.api.auth import Viewer, authenticate
from fleetward.api.failures import describe
from fleetward.errors import FleetwardError, Invalid
from fleetward.limits import Limit
from fleetward.telemetry import SeriesQuery, Telemetry
from fleetward.values import Value

SUBSCRIPTIONS = Limit("live_subscriptions", 100, "live queries on one WebSocket")

_POLICY_VIOLATION = 1008


class Subscription(Value):
    id: str = Field(max_length=100)
    query: SeriesQuery | None = None


class _Named(msgspec.Struct):
    id: str


class _Connection:
    def __init__(self, socket: WebSocket, telemetry: Telemetry) -> None:
        self._socket, self._live = socket, telemetry.live
        self._viewers: dict[str, readings.Viewer] = {}
        self._ready, self._loop = asyncio.Event(), asyncio.get_running_loop()

    async def serve(self) -> None:
        sender = asyncio.create_task(self._send())
        try:
            while (message := await self._socket.receive())["type"] != "websocket.disconnect":
                await self._obey(message.get("text") or message.get("bytes") or "")
        finally:
            sender.cancel()
            for viewer in self._viewers.values():
                self._live.unsubscribe(viewer)

    async def _obey(self, text: str | bytes) -> None:
        name = None
        try:
            name = msgspec.json.decode(text, type=_Named).id
            if name in self._viewers:
                self._live.unsubscribe(self._viewers.pop(name))
            if query := Subscription.model_validate_json(text).query:
                SUBSCRIPTIONS.check(len(self._viewers) + 1)
                self._viewers[name] = self._live.subscribe(query, self._wake)
        except ValidationError as error:
            await self._refuse(name, describe(error))
        except (msgspec.DecodeError, RecursionError) as error:
            await self._refuse(name, Invalid(f'send {{"id": "…", "query": {{…}}}}: {error}'))
        except FleetwardError as error:
            await self._refuse(name, error)

    async def _refuse(self, name: str | None, error: FleetwardError) -> None:
        await self._socket.send_json(
            {"id": name, "type": "error", "error": {"code": error.code, "message": error.message}}
        )

    def _wake(self) -> None:
        self._loop.call_soon_threadsafe(self._ready.set)

    async def _send(self) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            while await self._ready.wait():
                self._ready.clear()
                try:
                    authenticate(self._socket)
                except FleetwardError as error:
                    await self._socket.close(_POLICY_VIOLATION, error.code)
                    return
                for name, viewer in list(self._viewers.items()):
                    for message in viewer.take():
                        if self._viewers.get(name) is viewer:
                            await self._socket.send_text(
                                (b'{"id":%s,%s' % (msgspec.json.encode(name), message[1:])).decode()
                            )


def router(telemetry: Telemetry) -> APIRouter:
    routes = APIRouter()

    @routes.websocket("/series/live")
    async def watch_series(_: Viewer, socket: WebSocket) -> None:
        await socket.accept()
        with suppress(WebSocketDisconnect):
            await _Connection(socket, telemetry).serve()

    return routes
