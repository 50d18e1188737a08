"""MQTT over WebSocket. The client authenticates in its CONNECT, as on a plain socket."""

from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from fleetward.mqtt import Gateway


def router(gateway: Gateway) -> APIRouter:
    routes = APIRouter()

    @routes.websocket("/mqtt")
    async def serve_mqtt(socket: WebSocket) -> None:
        async def incoming() -> AsyncIterator[bytes]:
            # Anything but binary data, be it text or the client's leaving, ends the connection.
            while (data := (await socket.receive()).get("bytes")) is not None:
                yield data

        offered = [name for name in socket.scope["subprotocols"] if name.startswith("mqtt")]
        await socket.accept(offered[0] if offered else None)
        await gateway.serve_stream(
            incoming(),
            socket.send_bytes,
            socket.client.host if socket.client else "",
            socket.url.hostname or "",
        )
        with suppress(RuntimeError, WebSocketDisconnect):  # the client may have closed first
            await socket.close()

    return routes
