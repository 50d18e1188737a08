"""MQTT over WebSocket. The client authenticates in its CONNECT, as on a plain socket."""

from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial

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

        # AWS's SDKs sign the URL instead. The AWS adapter, which knows how to check that, sets the hook.
        check = getattr(socket.app.state, "authenticate_socket", None)
        signed = partial(check, socket) if check and "X-Amz-Signature" in socket.query_params else None
        offered = [name for name in socket.scope["subprotocols"] if name.startswith("mqtt")]
        await socket.accept(offered[0] if offered else None)
        await gateway.serve_stream(
            incoming(),
            socket.send_bytes,
            socket.client.host if socket.client else "",
            socket.url.hostname or "",
            signed,
        )
        with suppress(RuntimeError, WebSocketDisconnect):  # the client may have closed first
            await socket.close()

    return routes
