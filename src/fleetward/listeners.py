"""Binds the server's ports, and serves HTTP on one of them."""

import asyncio
import json
import logging
import os
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from fleetward import defaults
from fleetward.api.sendfile import SendfileProtocol
from fleetward.errors import Unavailable
from fleetward.settings import Settings
from fleetward.storage.secrets import write_private

logger = logging.getLogger(__name__)

BACKLOG = 16_384
#: Bytes in one WebSocket message.
MESSAGE_SIZE = 2_000_000


@contextmanager
def bound(settings: Settings) -> Iterator[tuple[socket.socket, socket.socket, socket.socket | None]]:
    """The sockets for HTTP, MQTT and MQTT over TLS.

    `settings` then holds the ports that were really taken.
    """
    with ExitStack() as sockets:
        http = sockets.enter_context(_bind(settings, "http_port", settings.host))
        mqtt = sockets.enter_context(
            _bind(settings, "mqtt_port", settings.host if settings.serves_plain else defaults.HOST)
        )
        mqtts, optional = None, settings.on_loopback and "mqtts_port" not in settings.model_fields_set
        try:
            if settings.mqtts_port is not None:
                mqtts = sockets.enter_context(_bind(settings, "mqtts_port", settings.host))
        except Unavailable as error:
            if not optional:
                raise
            logger.warning("MQTT over TLS is off: %s", error.message)
            settings.mqtts_port = None
        yield http, mqtt, mqtts


@contextmanager
def advertised(settings: Settings) -> Iterator[None]:
    """Tells commands on this machine where the server is."""
    file = settings.data / defaults.ADDRESS_FILE
    ports = {"mqtt_port": settings.mqtt_port, "mqtts_port": settings.mqtts_port}
    with suppress(OSError):  # a server starts on a full disk too
        write_private(file, json.dumps({"url": settings.local_url, **ports}))
    try:
        yield
    finally:
        file.unlink(missing_ok=True)


def _bind(settings: Settings, setting: str, host: str) -> socket.socket:
    port, family = getattr(settings, setting), socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        option = setting.replace("_", "-")
        raise Unavailable(f"cannot listen on {host}:{port}: {cause}; change --{option} or --host") from None
    setattr(settings, setting, listener.getsockname()[1])
    return listener


class _WebSocket(WebSocketsSansIOProtocol):
    def shutdown(self) -> None:
        """uvicorn would fail to close one that its peer has just closed, and then leave the others open."""
        if not self.transport.is_closing():
            super().shutdown()


@asynccontextmanager
async def serving_http(
    app: ASGIApp, listener: socket.socket, tls: ssl.SSLContext | None
) -> AsyncIterator[None]:
    config = uvicorn.Config(
        app,
        http=SendfileProtocol,
        ws=_WebSocket,
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        backlog=BACKLOG,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=3,
        ws_max_size=MESSAGE_SIZE,
    )
    config.load()
    config.ssl = tls
    http = uvicorn.Server(config)
    http.lifespan = config.lifespan_class(config)
    await http.startup([listener])
    upkeep = asyncio.create_task(http.main_loop())
    try:
        yield
    finally:
        upkeep.cancel()
        await http.shutdown([listener])
